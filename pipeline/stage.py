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
VIEWS = ("", "second")  # the subfolder for each of a recipe's encoders, in every output


def views(folder: Path) -> list[str]:
    """Those that `tokenize` wrote in a recipe's folder."""
    return list(VIEWS if (folder / VIEWS[1] / "tokens.parquet").exists() else VIEWS[:1])


def run(main: Callable[..., None]) -> None:
    os.environ.update(VARIABLES | os.environ)
    with exit_on_mistake():
        main(*sys.argv[1:])
