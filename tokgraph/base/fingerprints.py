"""The one way to know that code, an encoder or any other file has changed."""

import hashlib
from functools import lru_cache
from pathlib import Path

PACKAGE = Path(__file__).parent.parent


def fingerprint(*paths: Path) -> str:
    """A hash of these files' contents. A folder stands for all its files but the hidden ones."""
    digests = (
        _digest(file.resolve(), file.stat().st_mtime_ns, file.stat().st_ctime_ns)
        for path in paths
        for file in _files(path)
    )
    return hashlib.sha256(b"".join(digests)).hexdigest()


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    names = sorted(child.name for child in path.iterdir())
    shown = (name for name in names if not name.startswith((".", "__pycache__")))
    return [file for name in shown for file in _files(path / name)]


@lru_cache(maxsize=1024)
def _digest(file: Path, *times: int) -> bytes:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
