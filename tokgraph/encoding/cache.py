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
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from platformdirs import user_cache_path

from tokgraph.encoding.shards import read_rows
from tokgraph.errors import TokgraphError
from tokgraph.files import atomic_file


class ShardCache:
    def __init__(self, about: dict[str, Any]) -> None:
        """`about` holds all that decides a text's features, apart from its tokens."""
        self.root = Path(os.environ.get("TOKGRAPH_CACHE") or user_cache_path("tokgraph")) / "shards"
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder = self.root / _name(json.dumps(about, sort_keys=True).encode())
        try:
            self.limit = float(os.environ.get("TOKGRAPH_CACHE_GB", "10")) * 1e9
        except ValueError:
            raise TokgraphError("TOKGRAPH_CACHE_GB must be a number of gigabytes.") from None
        self._index = self._read_index()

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
                os.utime(path)
        return found

    def add(self, shard: Path, keys: Sequence[bytes]) -> None:
        path = self.folder / f"{_name(b''.join(keys))}.parquet"
        with atomic_file(path) as draft:
            shutil.copyfile(shard, draft)
        self._index.update((key, (path, row)) for row, key in enumerate(keys))
        self._evict()

    def _read_index(self) -> dict[bytes, tuple[Path, int]]:
        index: dict[bytes, tuple[Path, int]] = {}
        for path in sorted(self.folder.glob("*.parquet")):
            with suppress(OSError, pa.ArrowException):
                file = pq.ParquetFile(path, page_checksum_verification=True)
                keys = file.read(["key"]).column(0).to_pylist()
                index.update((key, (path, row)) for row, key in enumerate(keys))
        return index

    def _evict(self) -> None:
        """Delete the least recently used files, with those that killed runs left, to fit."""
        files = []
        for folder, _, names in os.walk(self.root):
            for path in (Path(folder, name) for name in names):
                with suppress(FileNotFoundError):
                    files.append((path.stat().st_mtime, path.stat().st_size, path))
        excess = sum(size for _, size, _ in files) - self.limit
        for modified, size, path in sorted(files):
            being_written = path.parent.parent != self.root and time.time() - modified < 3600
            if excess > 0 and not being_written:
                path.unlink(missing_ok=True)
                excess -= size


def _name(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=16).hexdigest()
