"""CSV and TSV, as programs, spreadsheets and people write them."""

from collections.abc import Iterator
from itertools import chain, islice

from tokgraph.tables.columns import best_fit
from tokgraph.tables.header import Header, empty_file, find_header, grid_below
from tokgraph.tables.limits import MAX_TITLE_ROWS
from tokgraph.tables.splitting import NO_DELIMITER, RowSplitter
from tokgraph.tables.table import Grid, Request

_DELIMITERS = ",;\t|"
_SAMPLE_LINES = 200


def read_delimited(lines: Iterator[str], request: Request, usual: str = ",") -> Grid:
    """`usual` is the delimiter that the file's name suggests; it only breaks ties."""
    sample = list(islice(lines, _SAMPLE_LINES))
    delimiter, header = _find_layout(sample, request, usual)
    splitter = RowSplitter(chain(sample, lines), delimiter, request.name)
    for _ in range(header.position + 1):
        next(splitter)
    splitter.width = len(header.names)
    if splitter.width == 1:
        splitter.delimiter = NO_DELIMITER  # nobody quotes the commas in a list of texts
    splitter.padded = _is_padded(sample[header.position :], header, delimiter)
    splitter.trust_quotes |= _quotes_freely(sample[header.position :], header)
    grid = grid_below(header, enumerate(splitter, header.position + 2), request)
    grid.delimiter = delimiter
    return grid


def is_header(line: str, request: Request) -> bool:
    """Whether a line is clearly column names, and not a text such as "Question, please"."""
    for delimiter in _DELIMITERS:
        names = next(RowSplitter([line], delimiter, request.name))
        has_label = best_fit(names, "label", request.label_column)
        is_terse = not any(name.startswith(" ") or len(name.split()) > 3 for name in names)
        if len(names) > 1 and best_fit(names, "text", None) and (has_label or is_terse):
            return True
    return False


def _find_layout(sample: list[str], request: Request, usual: str) -> tuple[str, Header]:
    layouts = []
    for delimiter in dict.fromkeys(usual + _DELIMITERS):
        rows = list(islice(RowSplitter(sample, delimiter, request.name), MAX_TITLE_ROWS + 1))
        if header := find_header(rows, request):
            layouts.append((delimiter, header))
    if not layouts:
        raise empty_file(request)
    return max(layouts, key=lambda layout: layout[1].score)


def _is_padded(lines: list[str], header: Header, delimiter: str) -> bool:
    """True for files typed as `text, label`, all the way down."""
    return (
        len(header.names) > 1
        and all(name.startswith(" ") for name in header.names[1:])
        and all(f"{delimiter} " in line for line in lines if delimiter in line.rstrip()[:-1])
    )


def _quotes_freely(lines: list[str], header: Header) -> bool:
    """True for tab-separated files from R, which quotes all, and Excel, which quotes commas."""
    if any(f'"{name}"' in lines[0] for name in header.names):
        return True
    cells = [cell for line in lines for cell in line.rstrip("\r\n").split("\t")]
    marked = [cell for cell in cells if "," in cell or '"' in cell]
    is_wrapped = all(len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in marked)
    return is_wrapped and sum("," in cell for cell in marked) > 1
