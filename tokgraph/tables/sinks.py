"""One streaming writer per output format. Each yields a function that takes a batch of rows."""

import datetime
import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

from tokgraph.base.errors import TokgraphError
from tokgraph.tables import limits
from tokgraph.tables.formulas import guard

Write = Callable[[Sequence[Sequence[Any]]], None]

_ROW_GROUP_ROWS = 10_000
# What XML cannot hold or would change, and an underscore that looks like the escape for those.
_NOT_FOR_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def delimited_sink(stream: IO[str], columns: list[str], delimiter: str, newline: str) -> Write:
    # The csv module leaves a bare carriage return unquoted unless it ends the lines. Semicolons
    # and tabs are quoted in CSV since Excel may split there, and start a formula in mid-text.
    special = re.compile('["\r\n\t,;]' if delimiter == "," else '["\r\n\t]')

    def field(cell: Any) -> str:
        text = guard(_as_string(cell) or "")
        return '"' + text.replace('"', '""') + '"' if special.search(text) else text

    def write(rows: Sequence[Sequence[Any]]) -> None:
        stream.writelines(delimiter.join(map(field, row)) + newline for row in rows)

    write([columns])
    return write


def json_lines_sink(stream: IO[str], columns: list[str]) -> Write:
    def write(rows: Sequence[Sequence[Any]]) -> None:
        stream.writelines(_as_json(dict(zip(columns, row, strict=True))) + "\n" for row in rows)

    return write


@contextmanager
def parquet_sink(path: Path, columns: list[str], known: Any, added: list[type]) -> Iterator[Write]:
    """`known` is the input's schema. Without one, later rows could break any type but string."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    kinds = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    types = [pa.string()] * (len(columns) - len(added)) if known is None else known.types
    schema = pa.schema(zip(columns, types + [kinds[kind] for kind in added], strict=True))
    pending: list[Sequence[Any]] = []

    def flush() -> None:
        arrays = [
            pa.array(list(map(_as_string, cells)) if kind == pa.string() else cells, kind)
            for cells, kind in zip(zip(*pending, strict=True), schema.types, strict=True)
        ]
        file.write_table(pa.Table.from_arrays(arrays, schema=schema))
        pending.clear()

    def write(rows: Sequence[Sequence[Any]]) -> None:
        pending.extend(rows)
        if len(pending) >= _ROW_GROUP_ROWS:
            flush()

    with pq.ParquetWriter(path, schema) as file:
        yield write
        if pending:
            flush()


@contextmanager
def workbook_sink(path: Path, columns: list[str], name: str) -> Iterator[Write]:
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.freeze_panes = "A2"
    number = 0

    def write(rows: Sequence[Sequence[Any]]) -> None:
        nonlocal number
        for row in rows:
            number += 1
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
