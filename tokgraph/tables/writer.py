"""Writing a table back out with columns added, and never over someone's work."""

import datetime
import hashlib
import io
import itertools
import json
import math
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from decimal import Decimal
from pathlib import Path
from types import GenericAlias
from typing import IO, Any, NamedTuple

from platformdirs import user_state_path

from tokgraph.base.errors import TokgraphError
from tokgraph.base.files import atomic_file
from tokgraph.base.wording import printable, quoted
from tokgraph.tables import limits, sheets
from tokgraph.tables.columns import name_key
from tokgraph.tables.formulas import guard
from tokgraph.tables.labels import labels_cell
from tokgraph.tables.reader import open_table
from tokgraph.tables.table import Table, is_blank

Write = Callable[[Sequence[Sequence[Any]]], None]

SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx")
# What XML cannot hold or would change, and an underscore that looks like the escape for those.
_NOT_FOR_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


class Writer(NamedTuple):
    columns: list[str]
    write: Write  # takes rows of the input's cells and then the added ones; None is empty


@contextmanager
def open_writer(path: Path | None, table: Table, added: dict[str, type]) -> Iterator[Writer]:
    """Write a table that appears only once it is complete.

    Parameters
    ----------
    path : Its suffix gives the format. With None, CSV goes to standard output as it comes.
    table : The input, whose columns come first.
    added : The names and types of the columns after those.
    """
    columns = kept_columns(table, list(added)) + list(added)
    is_sheet = sheets.LABEL in added
    with ExitStack() as stack:
        if path is None:
            # The locale's encoding may lack the texts' characters, and Windows rewrites newlines.
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(encoding="utf-8", newline="")
            sink = delimited_sink(sys.stdout, columns, ",", "\n")
        else:
            try:
                check_output(path, table.source, is_sheet)
                draft = stack.enter_context(atomic_file(path))
                sink = _file_sink(draft, path, columns, table.schema, list(added.values()), stack)
            except OSError as error:
                problem = f"Cannot write {path}: {error.strerror}. Choose another place."
                raise TokgraphError(printable(problem)) from error
        yield Writer(columns, lambda rows: sink([list(map(_without_numpy, row)) for row in rows]))
        if path:
            check_output(path, table.source, is_sheet)  # someone may have saved it meanwhile
    if path:
        with suppress(OSError):  # then the next run refuses to replace it, which loses nothing
            _receipt(path).parent.mkdir(parents=True, exist_ok=True)
            _receipt(path).write_bytes(_digest(path))


def label_cells(
    path: Path | None, classes: Sequence[Any], several: bool, separator: str = ";"
) -> tuple[Any, Callable[[Any], Any]]:
    """The type of a column of answers in the output `path`, and what makes one of them a cell."""
    kinds = set(map(type, classes))
    kind = kinds.pop() if len(kinds) == 1 else str
    if not several:
        return kind, lambda label: None if label is None else kind(label)
    if path and path.suffix.lower() in (".jsonl", ".parquet"):
        return GenericAlias(list, kind), lambda own: None if own is None else list(map(kind, own))
    return str, lambda own: None if own is None else labels_cell(own, separator)


def check_output(path: Path, source: str, is_sheet: bool) -> None:
    """Raise unless a table made from `source` may be written to `path`."""
    if path.is_dir():
        problem = f"is a folder. Name a file, such as {path / 'output.csv'}"
    elif path.exists() and Path(source).exists() and path.samefile(source):
        problem = "is the input itself. Choose another name for the output"
    elif path.suffix.lower() not in SUFFIXES:
        problem = f"cannot be written: its name must end in {', '.join(SUFFIXES)}"
    elif path.exists() and not (path.is_file() and _is_untouched(path, is_sheet)):
        earlier = "a sheet that nobody has changed" if is_sheet else "an unchanged earlier output"
        problem = f"already holds something other than {earlier}. Choose another name, or delete it"
    else:
        return
    raise TokgraphError(printable(f"{path} {problem}."))


def _is_untouched(path: Path, is_sheet: bool) -> bool:
    if path.stat().st_size == 0:
        return True
    with suppress(OSError):  # no cell shows that a prediction or a note was changed
        if _receipt(path).read_bytes() == _digest(path):
            return True
    return is_sheet and _is_blank_sheet(path)


def _is_blank_sheet(path: Path) -> bool:
    with suppress(OSError, TokgraphError):
        with open_table(path.resolve()) as sheet:
            is_empty = all(is_blank(row.cells[-1]) for row in sheet.rows)
        # A note tells of a cell beside the table, or of a second sheet.
        return sheet.columns in sheets.HEADERS and is_empty and not sheet.notes
    return False


def _receipt(path: Path) -> Path:
    """Where the hash of what we last wrote to `path` is kept."""
    folder = Path(os.environ.get("TOKGRAPH_STATE") or user_state_path("tokgraph")) / "outputs"
    return folder / hashlib.sha256(os.fsencode(os.path.normcase(path.resolve()))).hexdigest()


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _file_sink(
    draft: Path, path: Path, columns: list[str], schema: Any, types: list[type], stack: ExitStack
) -> Write:
    if (suffix := path.suffix.lower()) == ".parquet":
        return stack.enter_context(_parquet_sink(draft, columns, schema, types))
    if suffix == ".xlsx":
        return stack.enter_context(_workbook_sink(draft, columns, printable(path)))
    # Excel takes a CSV file for UTF-8 only if it starts with a byte-order mark.
    encoding = "utf-8-sig" if suffix == ".csv" else "utf-8"
    stream = stack.enter_context(draft.open("w", encoding=encoding, newline=""))
    return text_sink(stream, suffix, columns)


def text_sink(stream: IO[str], suffix: str, columns: list[str]) -> Write:
    """What writes rows as ".csv", ".tsv" or ".jsonl", after the header if the format has one."""
    if suffix == ".jsonl":
        return lambda rows: stream.writelines(
            _as_json(dict(zip(columns, row, strict=True))) + "\n" for row in rows
        )
    return delimited_sink(stream, columns, "," if suffix == ".csv" else "\t", "\n")


def kept_columns(table: Table, added: list[str]) -> list[str]:
    """The added columns keep their names, which scripts rely on; the input's give way."""
    reserved = {name_key(name) for name in added}
    taken = reserved | {name_key(name) for name in table.columns}
    columns = []
    for original in table.columns:
        name = original
        if name_key(name) in reserved:
            while name_key(name) in taken:
                name = f"input_{name.strip()}"
            taken.add(name_key(name))
            table.notes.append(f"{table.name}: wrote column {quoted(original)} as {quoted(name)}.")
        columns.append(name)
    return columns


def delimited_sink(stream: IO[str], columns: list[str], delimiter: str, newline: str) -> Write:
    """Write the header, and return what writes rows, with no cell that would run as a formula."""
    # The csv module leaves a bare carriage return unquoted unless it ends the lines. Semicolons
    # and tabs are quoted in CSV since Excel may split there, and start a formula in mid-text.
    special = re.compile('["\r\n\t,;]' if delimiter == "," else '["\r\n\t]')

    def field(cell: Any) -> str:
        text = guard(_as_string(cell) or "")
        return '"' + text.replace('"', '""') + '"' if special.search(text) else text

    def write(rows: Sequence[Sequence[Any]]) -> None:
        stream.writelines(delimiter.join(map(field, row)) + newline for row in rows)
        stream.flush()

    write([columns])
    return write


@contextmanager
def _parquet_sink(path: Path, columns: list[str], known: Any, added: list[type]) -> Iterator[Write]:
    """`known` is the input's schema. Without one, later rows could break any type but string."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    kinds = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    kinds |= {list[kind]: pa.list_(item) for kind, item in kinds.items()}  # type: ignore[valid-type]
    types = [pa.string()] * (len(columns) - len(added)) if known is None else known.types
    schema = pa.schema(zip(columns, types + [kinds[kind] for kind in added], strict=True))

    def write(rows: Sequence[Sequence[Any]]) -> None:
        cells = [[row[n] for row in rows] for n in range(len(columns))]
        for n in (n for n, kind in enumerate(schema.types) if kind == pa.string()):
            cells[n] = list(map(_as_string, cells[n]))
        file.write_table(pa.table(cells, schema=schema))

    with pq.ParquetWriter(path, schema) as file:
        yield write


@contextmanager
def _workbook_sink(path: Path, columns: list[str], name: str) -> Iterator[Write]:
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.freeze_panes = "A2"
    numbers = itertools.count(1)

    def write(rows: Sequence[Sequence[Any]]) -> None:
        for row, number in zip(rows, numbers, strict=False):
            if number > limits.MAX_XLSX_ROWS:
                raise _too_large(f"{name} needs more than {limits.MAX_XLSX_ROWS:,} rows")
            sheet.append([_workbook_cell(sheet, cell, f"{name}, row {number}") for cell in row])

    try:
        write([columns])
        yield write
    except BaseException:
        sheet.close()  # or its half-written XML complains when it is collected
        raise
    book.save(path)


def _workbook_cell(sheet: Any, value: Any, where: str) -> Any:
    from openpyxl.cell import WriteOnlyCell

    # Excel keeps 15 digits, which would change a long id, and has no time zones.
    is_number = isinstance(value, int | float | Decimal) and math.isfinite(value)
    is_time = isinstance(value, datetime.date | datetime.time)
    if (is_number and abs(value) < 1e15) or (is_time and not getattr(value, "tzinfo", None)):
        return value
    if not (text := _as_string(value)):
        return None
    text = _NOT_FOR_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
    if len(text) > limits.MAX_XLSX_CELL_CHARS:
        raise _too_large(f"{where}: a cell has over {limits.MAX_XLSX_CELL_CHARS:,} characters")
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"  # never a formula or an error code
    cell.number_format = "@"  # nor after it is edited
    return cell


def _too_large(problem: str) -> TokgraphError:
    return TokgraphError(f"{problem}, which is Excel's limit. Write .csv or .parquet instead.")


def _as_string(cell: Any) -> str | None:
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return None
    return _as_json(cell) if isinstance(cell, list | dict) else str(cell)


def _as_json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    if "NaN" in text or "Infinity" in text:  # which are not JSON
        text = json.dumps(json.loads(text, parse_constant=lambda _: None), ensure_ascii=False)
    return text


def _without_numpy(cell: Any) -> Any:
    return cell.item() if type(cell).__module__ == "numpy" else cell
