"""Progress bars, on standard error and only for work that turns out to be long."""

import sys
from collections.abc import Iterable, Iterator, Sized
from itertools import islice
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(description: str, total: int | None = None, unit: str = "texts") -> Any:
    # A log file keeps every update, so it gets few of them.
    pause = 0.2 if sys.stderr.isatty() else 20.0
    return tqdm(
        desc=description,
        total=total,
        unit=f" {unit}",
        delay=max(2.0, pause),
        mininterval=pause,
        maxinterval=2 * pause,
        leave=False,
    )


def in_chunks(items: Iterable[T], description: str, size: int = 1024) -> Iterator[list[T]]:
    """The items, `size` at a time, behind a progress bar."""
    waiting = iter(items)
    with progress(description, len(items) if isinstance(items, Sized) else None) as bar:
        while chunk := list(islice(waiting, size)):
            yield chunk
            bar.update(len(chunk))
