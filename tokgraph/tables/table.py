"""The shapes that every format is read into."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from queue import Empty, Queue
from threading import Thread
from time import monotonic
from typing import Any

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import Tally, printable

Label = str | int | bool | float
Record = tuple[int, list[Any]]  # a row's number and its cells


@dataclass(slots=True)
class Row:
    number: int  # as a spreadsheet or an editor shows it
    cells: list[Any]
    text: str
    label: Label | tuple[Label, ...] | None  # a tuple holds two or more
    at_random: bool | None = None  # in a sheet: drawn so, or picked for being hard


@dataclass
class Table:
    name: str
    columns: list[str]
    rows: Iterator[Row]
    notes: list[str]  # the guesses at first; complete once `rows` is exhausted
    source: str = "-"
    schema: Any = None  # the columns' Arrow types, where the format has them
    text_columns: Sequence[str] = ()
    live: bool = False  # a pipe, whose next row may be long in coming
    label_columns: Sequence[str] = ()

    def batches(self, size: int) -> Iterator[list[Row]]:
        """The rows in lists of `size`, or fewer when a pipe has no more within 0.1 seconds."""
        if not self.live:
            yield from iter(lambda: list(islice(self.rows, size)), [])
            return
        # A thread, because bytes on a pipe need not make a row, and Windows cannot poll pipes.
        ready: Queue[Any] = Queue(size)
        Thread(target=self._read_into, args=[ready], daemon=True).start()
        while isinstance(item := ready.get(), Row):
            batch, deadline = [item], monotonic() + 0.1
            with suppress(Empty):
                while len(batch) < size and isinstance(batch[-1], Row):
                    batch.append(ready.get(timeout=max(0, deadline - monotonic())))
            if not isinstance(batch[-1], Row):
                ready.put(batch.pop())
            yield batch
        if not isinstance(item, StopIteration):
            raise item

    def _read_into(self, ready: Queue[Any]) -> None:
        try:
            while True:
                ready.put(next(self.rows))
        except Exception as end:
            ready.put(end)


@dataclass
class Request:
    """The arguments of `open_table`, and the notes that go back to the user."""

    name: str
    wanted: dict[str, list[str]]  # the columns asked for as "text" and as "label"
    labelled: bool
    encoding: str | None
    label_separator: str | None
    no_header: bool
    remembered: Sequence[str]
    live: bool = False
    notes: list[str] = field(default_factory=list)
    tallies: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))  # by finding

    def note(self, finding: str) -> None:
        if (note := printable(f"{self.name}: {finding}")) not in self.notes:
            self.notes.append(note)

    def error(self, problem: str, row: int = 0, line: int = 0) -> TokgraphError:
        """An error that also gives the guesses so far, since one of them may be the cause."""
        where = f", row {row}:" if row else f", line {line}:" if line else ""
        guesses = " ".join(note.removeprefix(f"{self.name}: ") for note in self.notes)
        aside = f" (So far: {guesses})" if guesses else ""
        return TokgraphError(printable(f"{self.name}{where} {problem}{aside}"))


@dataclass
class RawTable:
    """What a format gives: cells under a header, before the text and label are chosen."""

    header: list[str]
    records: Iterator[Record]
    sample: Sequence[list[Any]] = ()  # the first records' cells
    headerless: bool = False  # the names are ours
    spreadsheet: bool = False  # so "#N/A" is no text
    delimiter: str | None = None
    schema: Any = None


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())
