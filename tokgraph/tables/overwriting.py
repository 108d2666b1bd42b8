"""Refusing an output path where writing would lose something."""

import re
from pathlib import Path

from tokgraph.base.errors import TokgraphError
from tokgraph.tables.header import is_blank
from tokgraph.tables.reader import open_grid
from tokgraph.tables.sheets import LABEL, ROW, TEXT
from tokgraph.tables.table import Request

SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx")


def check_output(path: Path, source: str, added: list[str]) -> None:
    if path.is_dir():
        raise TokgraphError(f"{path} is a folder. Name a file, such as {path / 'output.csv'}.")
    if path.exists() and Path(source).exists() and path.samefile(source):
        raise TokgraphError(f"{path} is the input itself. Choose another name for the output.")
    if path.suffix.lower() not in SUFFIXES:
        raise TokgraphError(f"Cannot write {path}: its name must end in {', '.join(SUFFIXES)}.")
    if path.exists() and not _is_replaceable(path, added):
        earlier = "a sheet with no labels in it" if added == [LABEL] else "an earlier output"
        raise TokgraphError(
            f"{path} already holds something other than {earlier}. "
            "Choose another name, or delete it first."
        )


def _is_replaceable(path: Path, added: list[str]) -> bool:
    if not path.is_file():
        return False
    if path.stat().st_size == 0:
        return True
    try:
        with open_grid(str(path.resolve()), Request(str(path))) as grid:
            if added == [LABEL]:  # a sheet, in which someone may have typed anywhere
                is_ours = grid.header == [ROW, TEXT, LABEL]
                return is_ours and all(all(map(is_blank, cells[2:])) for _, cells in grid.records)
            if not added or added[0] not in grid.header[1:]:
                return False
            return _stems(grid.header[grid.header.index(added[0]) :]) == _stems(added)
    except TokgraphError:
        return False


def _stems(names: list[str]) -> set[str]:
    """An output with more or fewer ranked columns, such as `prediction_2`, is still ours,
    and so is one made with or without `--abstain`."""
    names = names[:-2] if names[-2:] == ["trust", "reason"] else names
    return {re.sub(r"_\d+$", "", name) for name in names}
