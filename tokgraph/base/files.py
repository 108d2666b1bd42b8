"""Writing files so that a failed or killed run leaves the old ones whole."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

_LOCK = ".tokgraph-lock"


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path`, with its mode, once the block has finished."""
    path = path.resolve()
    with scratch_folder(path.parent) as scratch:
        yield (draft := scratch / path.name)
        with suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        os.replace(draft, path)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A private folder in `parent`. Those that killed runs left there are deleted first."""
    from filelock import FileLock  # which is slow to import

    parent.mkdir(parents=True, exist_ok=True)
    for lock in parent.glob(f".partial-*/{_LOCK}"):
        # A run takes its lock before it writes, and keeps it for as long as it lives.
        with suppress(OSError):
            if any(path != lock for path in lock.parent.iterdir()):
                with FileLock(lock, blocking=False):
                    pass
                shutil.rmtree(lock.parent)
    with (
        tempfile.TemporaryDirectory(
            dir=parent, prefix=".partial-", ignore_cleanup_errors=True
        ) as name,
        FileLock(Path(name, _LOCK)),
    ):
        yield Path(name)


def write_json(path: Path, value: Any) -> None:
    """Write the same bytes for the same value on every platform, since DVC hashes them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(json.dumps(value, indent=2, ensure_ascii=False).encode() + b"\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
