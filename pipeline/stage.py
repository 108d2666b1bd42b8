"""What all stages share: where their files are, and how they start and fail."""

import sys
from collections.abc import Callable
from pathlib import Path

from tokgraph.base.errors import exit_on_mistake

ARTIFACTS = Path("artifacts")
SETTINGS = Path("artifacts/_settings")
RESULTS = Path("results")


def run(main: Callable[..., None]) -> None:
    with exit_on_mistake():
        main(*sys.argv[1:])
