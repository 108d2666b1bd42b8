"""A folder of bounded size, for work that must outlast DVC's deleting of a stage's outputs.

Files appear in it by renaming, so runs can share it, and it may be deleted at any time.
"""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tokgraph.base.errors import TokgraphError
from tokgraph.base.files import atomic_file

_HASH = "[0-9a-f]" * 32


class FileCache:
    def __init__(self, folder: Path, kind: str = "shards") -> None:
        self.root = folder / kind
        try:
            self.limit = float(os.environ.get("TOKGRAPH_CACHE_GB", "10")) * 1e9
        except ValueError:
            raise TokgraphError("TOKGRAPH_CACHE_GB must be a number of gigabytes.") from None

    def folder(self, key: str) -> Path:
        return self.root / _name(key.encode())

    def path(self, key: str, content: bytes, suffix: str) -> Path:
        """`key` and `content` together hold all that decides what is in the file."""
        return self.folder(key) / f"{_name(content)}{suffix}"

    def add(self, path: Path, write: Callable[[Path], object]) -> set[Path]:
        """Keep the file that `write` makes, if there is room. Returns those that made way."""
        with suppress(OSError):  # work goes on without the cache
            if self.limit > 0:
                self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
                with atomic_file(path) as draft:
                    write(draft)
                return self._evict()
        return set()

    def _evict(self) -> set[Path]:
        """Delete the least recently used of the files that are named as ours, to fit."""
        files, gone = [], set()
        for suffix in (".parquet", ".safetensors", ".graph"):
            for path in self.root.glob(f"{_HASH}/{_HASH}{suffix}"):
                with suppress(FileNotFoundError):
                    files.append((path.stat().st_mtime, path.stat().st_size, path))
        excess = sum(size for _, size, _ in files) - self.limit
        for _, size, path in sorted(files):
            if excess > 0:
                path.unlink(missing_ok=True)
                gone.add(path)
                excess -= size
        return gone


def _name(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=16).hexdigest()
