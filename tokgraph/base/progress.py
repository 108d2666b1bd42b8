"""Progress bars, on standard error and only for work that turns out to be long."""

import sys
from typing import Any

from tqdm import tqdm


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
