"""Whole corpora in memory, from a table or from Python objects."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import Tally, shortened
from tokgraph.tables.labels import clean_labels
from tokgraph.tables.limits import check_text_length
from tokgraph.tables.lines import without_surrogates
from tokgraph.tables.reader import Table, open_table


@dataclass
class Corpus:
    texts: list[str]
    labels: list[Any]  # None where a row has a text but no label
    sources: list[str]  # the file that each text is in
    rows: list[int]  # and where
    notes: list[str]


def read_corpus(
    *sources: str | Path,
    text_column: str | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
) -> Corpus:
    """Read the rows that have a text, with one spelling per class over all the files."""
    corpus = Corpus([], [], [], [], [])
    options = {"text_column": text_column, "label_column": label_column, "encoding": encoding}
    for source in sources:
        with open_table(source, labelled=True, **options) as table:
            _add_rows(table, corpus)
    corpus.labels, merges = clean_labels(corpus.labels)
    corpus.notes += merges
    return corpus


def _add_rows(table: Table, corpus: Corpus) -> None:
    blank, unlabelled = Tally(), Tally()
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
    corpus.notes += [
        *table.notes,
        *blank.notes(table.name, "left out for having no text"),
        *unlabelled.notes(table.name, "left out of the labelled set for having no label"),
    ]


def read_texts(
    source: str | Path, *, text_column: str | None = None, encoding: str | None = None
) -> list[str]:
    """Read the texts that are not blank. To keep every row, use `open_table`."""
    with open_table(source, text_column=text_column, encoding=encoding) as table:
        return [row.text for row in table.rows if row.text.strip()]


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
        raise TokgraphError(
            f"{expected} and found shape {tuple(shape)}. Pass only the text column."
        )
    if hasattr(texts, "column_names"):  # from pyarrow or datasets
        return _as_column(texts[texts.column_names[0]], name)
    return texts.to_numpy()[:, 0] if hasattr(texts, "to_numpy") else texts[:, 0]


def _as_text(value: Any, name: str, row: int) -> str:
    if not isinstance(value, str):
        raise TokgraphError(
            f"{name}, row {row}: expected a string and found {shortened(repr(value))}. "
            "Remove the row or give it a text."
        )
    check_text_length(value, name, row)
    return without_surrogates(str(value))
