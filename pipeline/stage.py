"""What all stages share: where their files are, and how they start and fail."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from tokgraph.base.process import VARIABLES, exit_on_mistake

ARTIFACTS = Path("artifacts")
SETTINGS = Path("artifacts/_settings")
CACHE = Path(os.environ.get("TOKGRAPH_CACHE") or "artifacts/_cache")
RESULTS = Path("results")
INPUTS = Path("results/inputs.json")


def run(main: Callable[..., None]) -> None:
    os.environ.update(VARIABLES | os.environ)
    with exit_on_mistake():
        main(*sys.argv[1:])
