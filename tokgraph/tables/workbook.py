"""Excel workbooks."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from typing import Any

from tokgraph.base.errors import TokgraphError, first_line
from tokgraph.base.wording import quoted
from tokgraph.tables import limits
from tokgraph.tables.header import empty_file, find_header, grid_below
from tokgraph.tables.table import Grid, Request

# How a workbook spells control characters, and an underscore that would look like one.
_ESCAPE = re.compile("_x(00[01][0-9A-F]|005F|FFF[EF])_")
_SMALL_BYTES = 20_000_000


def read_workbook(path: Path, request: Request, stack: ExitStack) -> Grid:
    """Read the first of the visible sheets whose header fits best."""
    try:
        _check_unpacked_size(path, request)
        book = _load(path, stack, values=False)
    except (TokgraphError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:  # openpyxl lets many kinds through from zip and XML parsing
        raise _damaged(request, error) from error
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    found = []
    for sheet in sheets:
        top = list(islice(_rows(path, sheet, request, stack), limits.MAX_TITLE_ROWS + 1))
        if header := find_header(top, request):
            # Excel stores no empty cells, so a column without a name shows only further down.
            header.names.extend([""] * (max(map(len, top[header.position :])) - len(header.names)))
            found.append((sheet, header))
    if not found:
        raise empty_file(request)
    sheet, header = max(found, key=lambda pair: pair[1].score[0])
    if len(found) > 1:
        request.notes.append(f"{request.name}: read only the sheet {quoted(sheet.title)}.")
    records = enumerate(_rows(path, sheet, request, stack), 1)
    return grid_below(header, islice(records, header.position + 1, None), request)


def _check_unpacked_size(path: Path, request: Request) -> None:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    plausible = max(_SMALL_BYTES, limits.MAX_XLSX_PACKING_RATIO * path.stat().st_size)
    if unpacked > (limit := min(plausible, limits.MAX_UNPACKED_XLSX_BYTES)):
        raise TokgraphError(
            f"{request.name} unpacks to {unpacked / 1e6:,.0f} MB and the limit for a workbook of "
            f"its size is {limit / 1e6:,.0f} MB. Save the sheet as CSV."
        )


def _load(path: Path, stack: ExitStack, values: bool) -> Any:
    import openpyxl

    file = stack.enter_context(path.open("rb"))
    with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
        book = openpyxl.load_workbook(file, read_only=True, data_only=values, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs state too few rows
    return stack.enter_context(closing(book))


def _rows(path: Path, sheet: Any, request: Request, stack: ExitStack) -> Iterator[list[Any]]:
    results = _saved_results(path, sheet.title, stack)
    try:
        for number, row in enumerate(sheet.iter_rows()):
            if number >= limits.MAX_XLSX_ROWS:
                raise ValueError(f"more than {limits.MAX_XLSX_ROWS:,} rows")
            values = [cell.value for cell in row]
            if any(cell.data_type == "f" for cell in row):
                saved = next(cells for position, cells in results if position == number)
                values = [_result(*pair) for pair in zip(row, saved, strict=True)]
            while values and values[-1] is None:
                values.pop()
            yield [_unescape(value) if isinstance(value, str) else value for value in values]
    except Exception as error:
        raise _damaged(request, error) from error


def _saved_results(path: Path, title: str, stack: ExitStack) -> Iterator[tuple[int, Any]]:
    """openpyxl gives formulas or their results, so a sheet with formulas is opened again."""
    yield from enumerate(_load(path, stack, values=True)[title].iter_rows())


def _result(cell: Any, saved: Any) -> Any:
    # A formula with no result is a text like "=) thanks" that a script wrote without care.
    never_calculated = saved.value is None and saved.data_type == "n"
    return cell.value if never_calculated and isinstance(cell.value, str) else saved.value


def _unescape(text: str) -> str:
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)


def _damaged(request: Request, error: Exception) -> TokgraphError:
    return TokgraphError(
        f"{request.name} is not a readable .xlsx workbook ({first_line(error)}). "
        "Save it again as .xlsx without a password, or as CSV."
    )
