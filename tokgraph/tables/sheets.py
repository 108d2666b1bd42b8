"""The sheet that `suggest` writes for people to fill in, and that `train` reads back."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tokgraph.tables.table import Row, Table

ROW, TEXT, DRAWN, LABEL = "source_row", "text", "drawn", "label"
AT_RANDOM, AS_UNCERTAIN = "at random", "as uncertain"
HEADERS = [ROW, TEXT, DRAWN, LABEL], [ROW, TEXT, LABEL]


def is_sheet(header: Sequence[Any]) -> bool:
    return {ROW, TEXT, LABEL} <= {str(name).strip().lower() for name in header}


def sheet_table(table: Table) -> Table:
    """The sheet's columns before the empty one. They are the same for every input."""
    return replace(table, columns=[ROW, TEXT, DRAWN], schema=None)


def sheet_cells(row: Row, at_random: bool) -> list[Any]:
    """A sheet's row. Only those drawn `at_random` can tell how accurate a model is."""
    return [row.number, row.text, AT_RANDOM if at_random else AS_UNCERTAIN, None]
