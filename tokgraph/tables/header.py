"""Finding the header and the data in formats that people edit by hand."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import Tally, count, quoted
from tokgraph.tables.columns import best_fit
from tokgraph.tables.limits import MAX_COLUMNS
from tokgraph.tables.table import Grid, Record, Request


class Header(NamedTuple):
    score: tuple[int, int]  # compares the headers found with each delimiter, or on each sheet
    position: int
    names: list[str]


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def find_header(rows: Sequence[Sequence[Any]], request: Request) -> Header | None:
    """The row that holds the wanted names, or else the first that is as wide as most."""
    widths = [_width(row) for row in rows]
    common = Counter(filter(None, widths))
    if not common:
        return None
    usual = max(common, key=lambda width: (common[width], width))
    best, widest_above = None, 0
    for position, (row, width) in enumerate(zip(rows, widths, strict=True)):
        if not width:
            continue
        names = ["" if cell is None else str(cell) for cell in row[: MAX_COLUMNS + 1]]
        text = best_fit(names, "text", request.text_column)
        label = best_fit(names, "label", request.label_column)
        # Below a row as wide as itself, a lone "message" is more likely data than a name.
        is_certain = text >= 3 and bool(label or request.text_column)
        is_first_named = text and label and not (best and best.score[0])
        if width > widest_above or is_certain or is_first_named:
            rows_alike = common[width] if width > 1 else 0
            shape = 1 + rows_alike if width >= usual > widest_above else 0
            header = Header((text + label, shape), position, names)
            if best is None or header.score > best.score:
                best = header
        widest_above = max(widest_above, width)
    return best


def _width(row: Sequence[Any]) -> int:
    filled = sum(not is_blank(cell) for cell in row)
    # pandas and R leave the first name empty, above the row numbers.
    return filled + (filled > 1 and is_blank(row[0]))


def grid_below(header: Header, records: Iterator[Record], request: Request) -> Grid:
    """Make a grid of `records`, which start just below the header."""
    if header.position:
        request.notes.append(
            f"{request.name}: skipped {count(header.position, 'row')} above the header."
        )
    if len(header.names) > 1:
        return Grid(header.names, _filled_rows(records, header.names, request))
    if not header.score[0] and request.text_column is None:
        request.notes.append(
            f"{request.name}: took {quoted(header.names[0])} as the header. "
            'If it is a text, add a first row that says "text".'
        )
    return Grid(header.names, _without_trailing_gap(records))


def empty_file(request: Request) -> TokgraphError:
    return TokgraphError(f"{request.name} is empty. Expected one row per text.")


def _filled_rows(records: Iterator[Record], names: list[str], request: Request) -> Iterator[Record]:
    repeats = Tally()
    for number, cells in records:
        if cells == names:
            repeats.add(number)
        elif not all(map(is_blank, cells)):
            yield number, cells
    request.notes += repeats.notes(request.name, "skipped for repeating the header")


def _without_trailing_gap(records: Iterator[Record]) -> Iterator[Record]:
    """With one column, an empty row is the only way to write an empty text, so it stays."""
    gap = 0
    for number, cells in records:
        if all(cell is None for cell in cells):
            gap += 1
            continue
        yield from ((empty, [""]) for empty in range(number - gap, number))
        gap = 0
        yield number, cells
