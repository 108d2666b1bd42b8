"""The one way in for every table: choose the format, then stream its rows."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from tokgraph.base.errors import TokgraphError
from tokgraph.tables.arrow import read_hub_dataset, read_parquet, read_saved_dataset
from tokgraph.tables.columns import choose_columns, fit, name_key, unique_names
from tokgraph.tables.decoding import read_lines
from tokgraph.tables.delimited import is_header, read_delimited
from tokgraph.tables.limits import MAX_COLUMNS
from tokgraph.tables.lines import is_json_object, json_keys, read_json_lines, read_plain
from tokgraph.tables.rows import read_rows
from tokgraph.tables.sheets import drop_other_names, is_sheet, unguarded
from tokgraph.tables.table import Grid, Request, Row, Table
from tokgraph.tables.workbook import read_workbook

__all__ = ["Row", "Table", "open_grid", "open_table"]


@contextmanager
def open_table(
    source: str | Path,
    *,
    text_column: str | None = None,
    label_column: str | None = None,
    labelled: bool | None = False,
    encoding: str | None = None,
) -> Iterator[Table]:
    """Open a file, a saved data set, `hf:OWNER/NAME[:SPLIT]`, or "-" for standard input.

    Rows have labels if `labelled` is set or `label_column` is given. With None, they have them if
    a column is called "label".
    """
    name = "standard input" if str(source) == "-" else str(source)
    request = Request(name, text_column, label_column, bool(labelled), encoding)
    request.labelled |= label_column is not None
    with open_grid(str(source), request) as grid:
        if sheet := is_sheet(grid.header):
            drop_other_names(grid.header, request)
        if labelled is None and not label_column:
            request.labelled = sum(fit(name, "label", None) == 3 for name in grid.header) == 1
        rows = read_rows(grid, *choose_columns(grid.header, request), request)
        if sheet and grid.delimiter:
            rows = map(unguarded, rows)
        yield Table(name, unique_names(grid.header), rows, request.notes, str(source), grid.schema)


@contextmanager
def open_grid(source: str, request: Request) -> Iterator[Grid]:
    with ExitStack() as stack:
        try:
            grid = _read(source, request, stack)
        except FileNotFoundError:
            raise TokgraphError(f"{request.name} does not exist. Check the path.") from None
        except OSError as error:
            raise TokgraphError(f"Cannot read {request.name}: {error.strerror}.") from error
        if len(grid.header) > MAX_COLUMNS:
            raise TokgraphError(
                f"{request.name} has more columns than the limit of {MAX_COLUMNS:,}. "
                "Expected one text per row."
            )
        yield grid


def _read(source: str, request: Request, stack: ExitStack) -> Grid:
    if source == "-":
        return _read_by_first_line(read_lines(sys.stdin.buffer, request), request)
    if source.startswith("hf:"):
        return read_hub_dataset(source.removeprefix("hf:"), request)
    path = Path(source)
    suffix = path.suffix.lower()
    if path.is_dir():
        return read_saved_dataset(path, request)
    if suffix in (".xlsx", ".xlsm"):
        return read_workbook(path, request, stack)
    if suffix in (".parquet", ".pq"):
        return read_parquet(path, request, stack)
    lines = read_lines(stack.enter_context(path.open("rb")), request)
    if suffix in (".csv", ".tsv"):
        return read_delimited(lines, request, "," if suffix == ".csv" else "\t")
    if suffix in (".jsonl", ".ndjson", ".json"):
        return read_json_lines(lines, request, _all_json_keys(path, request))
    return _read_by_first_line(lines, request, is_txt=suffix == ".txt")


def _all_json_keys(path: Path, request: Request) -> list[str]:
    """A key may first appear on the last line. A pipe cannot be read twice to find out."""
    if not path.is_file():
        return []
    with path.open("rb") as stream:
        return json_keys(read_lines(stream, replace(request, notes=[])), request)


def _read_by_first_line(lines: Iterator[str], request: Request, is_txt: bool = False) -> Grid:
    top = list(islice(lines, 1))
    if not top:
        return read_plain([])
    lines = chain(top, lines)
    if is_json_object(top[0]):
        return read_json_lines(lines, request)
    names_columns = request.labelled or request.text_column not in (None, "text")
    is_lone_header = not is_txt and name_key(top[0]).strip('"') == "text"
    if names_columns or is_lone_header or is_header(top[0], request):
        return read_delimited(lines, request)
    return read_plain(lines)
