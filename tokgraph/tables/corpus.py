"""Whole corpora in memory, from a table or from Python objects."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import Tally, shortened
from tokgraph.tables.labels import cell_labels, clean_labels, find_separator, label_key
from tokgraph.tables.limits import check_text_length
from tokgraph.tables.reader import open_table
from tokgraph.tables.sheets import is_sheet
from tokgraph.tables.streams import without_surrogates


@dataclass
class Corpus:
    texts: list[str]
    labels: list[Any]  # None where a row has no label, and a tuple where it has several
    sources: list[str]  # the file that each text is in
    rows: list[int]  # and where
    notes: list[str]
    sampled: list[bool] = field(default_factory=list)  # each text's `Row.sampled`
    text_columns: Sequence[str] = ()  # of the first file that is not a sheet from `suggest`


def read_corpus(*sources: str | Path, **options: Any) -> Corpus:
    """Read the rows that have a text, with one spelling per class over all the files.

    `sources` and `options` are as for `open_table`.
    """
    corpus = Corpus([], [], [], [], [])
    for source in sources:
        blank, unlabelled = Tally(), Tally()
        with open_table(source, labelled=True, **options) as table:
            for row in table.rows:
                if not row.text.strip():
                    blank.add(row.number)
                    continue
                if row.label is None:
                    unlabelled.add(row.number)
                corpus.texts.append(row.text)
                corpus.labels.append(row.label)
                corpus.sources.append(table.name)
                corpus.rows.append(row.number)
                corpus.sampled.append(row.sampled)
        corpus.notes += table.notes + blank.notes(table.name, "left out for having no text")
        corpus.notes += unlabelled.notes(table.name, "not trained on for having no label")
        if not corpus.text_columns and not is_sheet(table.columns):
            corpus.text_columns = table.text_columns
    _settle_labels(corpus, may_split=options.get("label_separator") is None)
    return corpus


def _settle_labels(corpus: Corpus, may_split: bool) -> None:
    """Split cells such as "a;b" if the parts of one also stand alone, then merge and trim."""
    cells = dict.fromkeys(label for label in corpus.labels if label is not None)
    alone = set(map(label_key, cells))
    parts: dict[Any, tuple[Any, ...]] = {cell: cell for cell in cells if isinstance(cell, tuple)}
    for mark in sorted({find_separator(cell, alone) for cell in cells if may_split} - {""}):
        corpus.notes.append(f'Took "{mark}" to join several labels in a cell.')
        split = {c: [p for p in cell_labels(c, mark) if p] for c in cells if isinstance(c, str)}
        parts = {cell: tuple(found) for cell, found in split.items() if found[1:]} | parts
    flat = [one for label in corpus.labels for one in parts.get(label) or [label]]
    cleaned, merges = clean_labels(flat)
    corpus.notes += merges
    trimmed = (label.strip() if isinstance(label, str) else label for label in cleaned)
    for row, label in enumerate(corpus.labels):
        found = sorted({next(trimmed) for _ in parts[label]}) if label in parts else [next(trimmed)]
        corpus.labels[row] = tuple(found) if found[1:] else found[0]


def read_texts(source: str | Path, notes: list[str] | None = None, **options: Any) -> list[str]:
    """Read the texts that are not blank, with `open_table`'s options. Its notes go to `notes`."""
    with open_table(source, **options) as table:
        texts = [row.text for row in table.rows if row.text.strip()]
    if notes is not None:
        notes += table.notes
    return texts


def as_texts(texts: Any, name: str = "texts") -> list[str]:
    """Check any one-column collection of strings and make it a list. Rows count from 0."""
    return [_as_text(value, name, row) for row, value in enumerate(_as_column(texts, name))]


def _as_column(texts: Any, name: str) -> Iterable[Any]:
    expected = f"Expected {name} to be a list of strings"
    if isinstance(texts, str | bytes):
        raise TokgraphError(f"{expected} and found a single string. For one text, pass [text].")
    shape = getattr(texts, "shape", (0,))
    is_sequence = isinstance(texts, Iterable) or hasattr(texts, "__getitem__")
    if isinstance(texts, Mapping | Set) or not is_sequence or not shape:
        raise TokgraphError(f"{expected} and found a value of type {type(texts).__name__}.")
    if len(shape) == 1:
        return texts.to_pylist() if hasattr(texts, "to_pylist") else texts
    if tuple(shape[1:]) != (1,):
        raise TokgraphError(f"{expected} and found shape {shape}. Pass only the text column.")
    if hasattr(texts, "column_names"):  # from pyarrow or datasets
        return _as_column(texts[texts.column_names[0]], name)
    return texts.to_numpy()[:, 0] if hasattr(texts, "to_numpy") else texts[:, 0]


def _as_text(value: Any, name: str, row: int) -> str:
    if not isinstance(value, str):
        problem = f"{name}, row {row}: expected a string and found {shortened(repr(value))}"
        raise TokgraphError(f"{problem}. Remove the row or give it a text.")
    check_text_length(value, name, row)
    return without_surrogates(str(value))
