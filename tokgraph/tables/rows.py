"""Giving each record of a grid its text and its label."""

import math
from collections.abc import Iterator
from typing import Any

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import Tally
from tokgraph.tables.header import is_blank
from tokgraph.tables.limits import check_text_length
from tokgraph.tables.table import Grid, Label, Request, Row


def read_rows(grid: Grid, text_at: int, label_at: int | None, request: Request) -> Iterator[Row]:
    width = len(grid.header)
    unnamed = [at for at in range(text_at + 1, width) if is_blank(grid.header[at])]
    unnamed = [at for at in unnamed if at != label_at]
    spilled, joined, cut = Tally(), Tally(), Tally()
    for number, cells in grid.records:
        if not all(map(is_blank, cells[width:])):
            if grid.delimiter is None:
                cut.add(number)
            elif text_at == width - 1:
                cells[text_at] = grid.delimiter.join(cells[text_at:])
                joined.add(number)
            else:
                raise _too_many_cells(len(cells), width, number, request)
        cells = cells[:width] + [None] * (width - len(cells))
        if not all(is_blank(cells[at]) for at in unnamed):
            spilled.add(number)
        text = _text(cells[text_at], number, request)
        label = None if label_at is None else _label(cells[label_at], number, request)
        yield Row(number, cells, text, label)
    for tally, finding in (
        (spilled, "had cells in unnamed columns; those cells are not part of the text"),
        (joined, "had unquoted delimiters, which were read as part of the text"),
        (cut, "had cells to the right of the table; those cells were left out"),
    ):
        request.notes += tally.notes(request.name, finding)


def _too_many_cells(found: int, width: int, number: int, request: Request) -> TokgraphError:
    return TokgraphError(
        f"{request.name}, row {number}: found {found} cells under a header of {width}. "
        "Put quotes around a text that holds the delimiter."
    )


def _text(cell: Any, number: int, request: Request) -> str:
    value = _single_value(cell, "text", number, request)
    text = "" if value is None else str(value)
    check_text_length(text, request.name, number)
    return text


def _label(cell: Any, number: int, request: Request) -> Label | None:
    value = _single_value(cell, "label", number, request)
    return None if is_blank(value) else value


def _single_value(cell: Any, role: str, number: int, request: Request) -> Label | None:
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return None
    if isinstance(cell, list | dict | bytes):
        raise TokgraphError(
            f"{request.name}, row {number}: expected one {role} and found a value of type "
            f"{type(cell).__name__}. Choose another column with --{role}-column."
        )
    return cell if isinstance(cell, Label) else str(cell)
