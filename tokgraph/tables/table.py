"""The shapes that every format is read into."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

Label = str | int | bool | float
Record = tuple[int, list[Any]]  # a row's number and its cells


@dataclass(slots=True)
class Row:
    number: int  # as a spreadsheet or an editor shows it
    cells: list[Any]
    text: str
    label: Label | None


@dataclass
class Table:
    name: str
    columns: list[str]
    rows: Iterator[Row]
    notes: list[str]  # complete once `rows` is exhausted
    source: str = "-"
    schema: Any = None  # the columns' Arrow types, where the format has them


@dataclass
class Request:
    """What the caller asked for, and the notes that go back to the user."""

    name: str
    text_column: str | None = None
    label_column: str | None = None
    labelled: bool = False
    encoding: str | None = None
    notes: list[str] = field(default_factory=list)


@dataclass
class Grid:
    """What a format gives: cells under a header, before the text and label are chosen."""

    header: list[str]
    records: Iterator[Record]
    delimiter: str | None = None
    schema: Any = None
