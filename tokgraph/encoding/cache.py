"""Finished shards, kept outside DVC's outputs so that no text is encoded twice.

DVC deletes a stage's outputs before it runs. This cache is what lets a killed run resume and a
grown corpus reuse its old rows. Files appear in it by renaming, so runs can share it, and anything
in it may be deleted at any time.
"""

import hashlib
import json
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from platformdirs import user_cache_path

from tokgraph.base.errors import TokgraphError
from tokgraph.base.files import atomic_file
from tokgraph.encoding.shards import read_rows, shard_metadata
from tokgraph.encoding.spec import EncoderSpec


class FileCache:
    """A folder in the cache. All such folders share one limit."""

    def __init__(self, about: dict[str, Any]) -> None:
        """`about` holds all that decides what the folder's files hold."""
        self.root = Path(os.environ.get("TOKGRAPH_CACHE") or user_cache_path("tokgraph")) / "shards"
        with suppress(OSError):
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder = self.root / _name(json.dumps(about, sort_keys=True).encode())
        try:
            self.limit = float(os.environ.get("TOKGRAPH_CACHE_GB", "10")) * 1e9
        except ValueError:
            raise TokgraphError("TOKGRAPH_CACHE_GB must be a number of gigabytes.") from None

    def evict(self) -> set[Path]:
        """Delete the least recently used files, with those that killed runs left, to fit."""
        files, gone = [], set()
        for folder, _, names in os.walk(self.root):
            for path in (Path(folder, name) for name in names):
                with suppress(FileNotFoundError):
                    files.append((path.stat().st_mtime, path.stat().st_size, path))
        excess = sum(size for _, size, _ in files) - self.limit
        for modified, size, path in sorted(files):
            being_written = path.parent.parent != self.root and time.time() - modified < 3600
            if excess > 0 and not being_written:
                path.unlink(missing_ok=True)
                gone.add(path)
                excess -= size
        return gone


class ShardCache(FileCache):
    def __init__(self, about: dict[str, Any]) -> None:
        """`about` holds all that decides a text's features, apart from its tokens."""
        super().__init__(about)
        self._index: dict[bytes, tuple[Path, int]] = {}
        self.include(self.folder)

    def include(self, folder: Path, spec: EncoderSpec | None = None) -> None:
        """Also look in this folder's shards, or in those of them that `spec` made."""
        for path in sorted(folder.glob("*.parquet")):
            with suppress(OSError, pa.ArrowException):
                if not spec or EncoderSpec.from_dict(shard_metadata(path)["encoder"]) == spec:
                    file = pq.ParquetFile(path, page_checksum_verification=True)
                    keys = file.read(["key"]).column(0).to_pylist()
                    self._index.update((key, (path, row)) for row, key in enumerate(keys))

    def find(self, keys: Sequence[bytes]) -> dict[bytes, np.ndarray]:
        """The features of those texts that any cached shard holds."""
        wanted = defaultdict(list)
        for key in set(keys):
            if place := self._index.get(key):
                wanted[place[0]].append((place[1], key))
        found: dict[bytes, np.ndarray] = {}
        for path, places in wanted.items():
            rows, held = zip(*sorted(places), strict=True)
            with suppress(OSError, TokgraphError):  # evicted or damaged: encode those again
                found.update(zip(held, read_rows(path, "features", rows), strict=True))
                if path.parent == self.folder:
                    os.utime(path)
        return found

    def holds(self, keys: Sequence[bytes]) -> bool:
        return all(key in self._index for key in keys)

    def add(self, keys: Sequence[bytes], write: Callable[[Path], object]) -> None:
        """Keep the shard that `write` makes. If the cache cannot take it, work goes on."""
        path = self.folder / f"{_name(b''.join(keys))}.parquet"
        with suppress(OSError):
            if self.limit > 0:
                with atomic_file(path) as draft:
                    write(draft)
                self._index.update({key: (path, row) for row, key in enumerate(keys)})
            if gone := self.evict():  # or the index would grow with the corpus, not with the cache
                self._index = {k: at for k, at in self._index.copy().items() if at[0] not in gone}

    def add_copy(self, keys: Sequence[bytes], shard: Path) -> None:
        self.add(keys, partial(shutil.copyfile, shard))


def _name(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=16).hexdigest()
