"""Writing a table back out with columns added."""

import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from tokgraph.base.errors import TokgraphError
from tokgraph.base.files import atomic_file
from tokgraph.tables import sinks
from tokgraph.tables.columns import name_key
from tokgraph.tables.overwriting import check_output
from tokgraph.tables.table import Table


class Writer:
    def __init__(self, columns: list[str], sink: sinks.Write) -> None:
        self.columns = columns
        self._sink = sink

    def write(self, rows: Sequence[Sequence[Any]]) -> None:
        """Each row is the input's cells followed by the added values. None is an empty cell."""
        self._sink([[_without_numpy(cell) for cell in row] for row in rows])


@contextmanager
def open_writer(path: Path | None, table: Table, added: dict[str, type]) -> Iterator[Writer]:
    """Write to `path` in the format of its suffix, or CSV to standard output if it is None."""
    columns = _kept_columns(table, list(added)) + list(added)
    with ExitStack() as stack:
        if path is None:
            sink = sinks.delimited_sink(stack.enter_context(_utf8_stdout()), columns, ",", "\n")
        else:
            try:
                check_output(path, table.source, list(added))
                sink = _file_sink(path, columns, table, list(added.values()), stack)
            except OSError as error:
                raise TokgraphError(
                    f"Cannot write {path}: {error.strerror}. Choose another place."
                ) from error
        yield Writer(columns, sink)


def _file_sink(
    path: Path, columns: list[str], table: Table, types: list[type], stack: ExitStack
) -> sinks.Write:
    draft, suffix = stack.enter_context(atomic_file(path)), path.suffix.lower()
    if suffix == ".parquet":
        return stack.enter_context(sinks.parquet_sink(draft, columns, table.schema, types))
    if suffix == ".xlsx":
        return stack.enter_context(sinks.workbook_sink(draft, columns, str(path)))
    # Excel takes a CSV file for UTF-8 only if it starts with a byte-order mark.
    encoding = "utf-8-sig" if suffix == ".csv" else "utf-8"
    stream = stack.enter_context(draft.open("w", encoding=encoding, newline=""))
    if suffix == ".jsonl":
        return sinks.json_lines_sink(stream, columns)
    return sinks.delimited_sink(stream, columns, "," if suffix == ".csv" else "\t", "\n")


def _kept_columns(table: Table, added: list[str]) -> list[str]:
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
            table.notes.append(f'{table.name}: its column "{original}" is written as "{name}".')
        columns.append(name)
    return columns


@contextmanager
def _utf8_stdout() -> Iterator[IO[str]]:
    """The locale's encoding may lack characters of the texts, and Windows rewrites newlines."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    yield sys.stdout
    sys.stdout.flush()


def _without_numpy(cell: Any) -> Any:
    return cell.item() if type(cell).__module__ == "numpy" else cell
