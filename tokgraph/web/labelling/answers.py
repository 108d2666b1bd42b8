"""LABELS: a sheet with a row per answer, which is on disk before it counts as given."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tokgraph.base.errors import TokgraphError
from tokgraph.base.files import atomic_file
from tokgraph.tables import sheets
from tokgraph.tables.columns import name_key
from tokgraph.tables.corpus import read_corpus
from tokgraph.tables.labels import NONE, label_key, label_set
from tokgraph.tables.reader import open_table
from tokgraph.tables.table import Row
from tokgraph.tables.writer import text_sink
from tokgraph.web.labelling.pile import Pile

SUFFIXES = (".csv", ".tsv", ".jsonl")  # those that a row can be added to
Labels = tuple[str, ...] | None  # empty for "none of these", and None for a text that was skipped


@dataclass(frozen=True)
class Answer:
    key: str
    text: str
    cells: dict[str, Any]  # with any columns that someone added to the file
    labels: Labels = None
    at_random: bool = False

    def labelled(self, labels: Labels) -> "Answer":
        labels = labels and tuple(sorted(set(labels)))
        # A list, since "a;b" is read as two labels only if both also stand alone.
        cell = list(labels) if labels and labels[1:] else labels and labels[0]
        cells = self.cells | {sheets.LABEL: NONE if labels == () else cell}
        return replace(self, labels=labels, cells=cells)

    def drawn(self, how: str) -> "Answer":
        cells = self.cells | {sheets.DRAWN: how}
        return replace(self, at_random=how == sheets.AT_RANDOM, cells=cells)


@contextmanager
def claimed(path: Path, source: str) -> Iterator[None]:
    """Check that LABELS can be written, and keep other runs from it. A kill frees it too."""
    if path.is_dir() or path.suffix.lower() not in SUFFIXES:
        raise TokgraphError(
            f"{path} is saved at every answer, so its name must end in {', '.join(SUFFIXES)}."
        )
    if path.exists() and Path(source).exists() and path.samefile(source):
        raise TokgraphError(f"{path} is the input itself. Choose another name for the labels.")
    try:
        lock = FileLock(beside(path, "lock"), blocking=False).acquire()
    except Timeout:
        raise TokgraphError(
            f"Another run is labelling into {path}. Use its page, or stop it first."
        ) from None
    with lock:
        yield


def beside(path: Path, suffix: str) -> Path:
    """A hidden file that belongs to LABELS."""
    return path.resolve().with_name(f".{path.resolve().name}.{suffix}")


class Answers:
    """The file and what it holds. A write that fails changes neither.

    Attributes
    ----------
    rows : in the file's order
    by_key : those that have a text
    """

    def __init__(self, path: Path, pile: Pile) -> None:
        self.path, self.pile, self.columns = path, pile, pile.columns
        self._hold([])
        self._seen: tuple[int, ...] | None = None
        self._is_ours = False  # so that a row in our dialect can be added to it
        self.refresh()
        self.is_new = self._seen is None
        given = [row for row in pile.labelled if pile.key(row.text) not in self.by_key]
        if given or self.is_new:
            self.write([*self.rows, *(self._with_own_label(row) for row in given)])
        if given:
            self._read()  # which settles their spellings and separators, as `train` would

    def blank(self, row: Row) -> Answer:
        return Answer(self.pile.key(row.text), row.text, self.pile.cells(row))

    def refresh(self) -> bool:
        """Take in what another program has saved since. Returns whether there was any."""
        if (found := self._signature()) == self._seen:
            return False
        self._is_ours = False
        if not found or not self.path.stat().st_size:  # the next write brings it back
            return False
        self._read()
        return True

    def write(self, rows: list[Answer]) -> None:
        try:
            if self._is_ours and rows and rows[:-1] == self.rows:
                _append(self.path, self._rendered(rows[-1:])[len(self._rendered([])) :])
            else:
                write_durably(self.path, self._rendered(rows))
        except OSError as error:
            raise TokgraphError(f"Cannot write {self.path}: {error.strerror}.") from error
        self._seen, self._is_ours = self._signature(), True
        self._hold(rows)

    def _hold(self, rows: list[Answer]) -> None:
        self.rows = rows
        self.by_key = {row.key: row for row in rows if row.key}

    def _with_own_label(self, row: Row) -> Answer:
        return self.blank(row).labelled(tuple(map(str, label_set(row.label))))

    def _read(self) -> None:
        seen = self._signature()
        with open_table(self.path.resolve(), text_column="1") as table:
            own = {*sheets.HEADERS[0]}
            columns = [name_key(name) if name_key(name) in own else name for name in table.columns]
            if not sheets.is_sheet(columns):
                raise TokgraphError(
                    f"{self.path} holds something other than labels from `label` or `suggest`. "
                    "Choose another name."
                )
            cells = {row.number: dict(zip(columns, row.cells, strict=True)) for row in table.rows}
        corpus = read_corpus(self.path.resolve())
        rows = {number: Answer("", "", own) for number, own in cells.items()}  # those without text
        for number, text, label, at_random in zip(
            corpus.rows, corpus.texts, corpus.labels, corpus.at_random, strict=True
        ):
            key = self.pile.key(text)
            rows[number] = Answer(key, text, cells[number], _as_labels(label), bool(at_random))
        self.columns, self._seen = list(dict.fromkeys(columns + self.pile.columns)), seen
        self._hold(list(rows.values()))

    def _rendered(self, rows: list[Answer]) -> bytes:
        stream, suffix = io.StringIO(newline=""), self.path.suffix.lower()
        cells = [[row.cells.get(name) for name in self.columns] for row in rows]
        text_sink(stream, suffix, self.columns)(cells)
        return stream.getvalue().encode("utf-8-sig" if suffix == ".csv" else "utf-8")

    def _signature(self) -> tuple[int, ...] | None:
        try:
            found = self.path.stat()
        except FileNotFoundError:
            return None
        return found.st_ino, found.st_mtime_ns, found.st_size


def write_durably(path: Path, content: bytes) -> None:
    """Replace the file so that it outlasts a power cut, whole."""
    with atomic_file(path) as draft:
        _append(draft, content)
    if hasattr(os, "O_DIRECTORY"):  # the new name is the folder's to keep
        folder = os.open(path.resolve().parent, os.O_DIRECTORY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _append(path: Path, content: bytes) -> None:
    with path.open("ab", buffering=0) as file:
        size, rest = file.seek(0, os.SEEK_END), memoryview(content)
        try:
            while rest:
                rest = rest[file.write(rest) :]
            os.fsync(file.fileno())
        except OSError:
            file.truncate(size)  # half a row could be read as another label
            raise


def _as_labels(label: Any) -> Labels:
    names = sorted(str(one) for one in label_set(label) if label_key(one) != NONE)
    return None if label is None else tuple(names)
