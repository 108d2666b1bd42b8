"""Whole corpora in memory, from a table or from Python objects."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import Tally, shortened
from tokgraph.tables.labels import (
    NONE,
    cell_labels,
    clean_label_sets,
    find_separator,
    has_several,
    label_key,
    label_set,
)
from tokgraph.tables.limits import check_text_length
from tokgraph.tables.reader import open_table
from tokgraph.tables.sheets import is_sheet
from tokgraph.tables.streams import without_surrogates


@dataclass
class Corpus:
    texts: list[str]
    labels: list[Any]  # None where a row has no label, and a tuple for several labels or for none
    sources: list[str]  # the file that each text is in
    rows: list[int]  # and where
    notes: list[str]
    at_random: list[bool | None] = field(default_factory=list)  # each text's `Row.at_random`
    text_columns: Sequence[str] = ()  # of the first file that is not a sheet


def read_corpus(*sources: str | Path, **options: Any) -> Corpus:
    """Read the rows that have a text, with one spelling per class over all the files.

    A later file's label for a text overrules an earlier file's. `sources` and `options` are as
    for `open_table`.
    """
    corpus, empty_lists = Corpus([], [], [], [], []), defaultdict[str, Tally](Tally)
    starts = []
    for source in sources:
        starts.append(len(corpus.texts))
        blank, unlabelled = Tally(), Tally()
        with open_table(source, labelled=True, **options) as table:
            for row in table.rows:
                if not row.text.strip():
                    blank.add(row.number)
                    continue
                if row.label is None:
                    unlabelled.add(row.number)
                elif row.label == ():
                    empty_lists[table.name].add(row.number)
                corpus.texts.append(row.text)
                corpus.labels.append(row.label)
                corpus.sources.append(table.name)
                corpus.rows.append(row.number)
                corpus.at_random.append(row.at_random)
        corpus.notes += table.notes + blank.notes(table.name, "left out for having no text")
        corpus.notes += unlabelled.notes(table.name, "not trained on for having no label")
        if not corpus.text_columns and not is_sheet(table.columns):
            corpus.text_columns = table.text_columns
    _settle_labels(corpus, may_split=options.get("label_separator") is None)
    if len(sources) > 1:
        _overrule(corpus, starts)
    finding = "not trained on for having no label"
    if has_several(corpus.labels):
        finding = "taken to have none of the classes. Remove any that are not labelled yet"
    corpus.notes += [
        note for name, rows in empty_lists.items() for note in rows.notes(name, finding)
    ]
    return corpus


def _settle_labels(corpus: Corpus, may_split: bool) -> None:
    """Split cells such as "a;b" if the parts of one also stand alone, then merge and trim."""
    cells = dict.fromkeys(label for label in corpus.labels if label is not None)
    alone = {label_key(one) for cell in cells for one in label_set(cell)}
    parts: dict[Any, tuple[Any, ...]] = {cell: cell for cell in cells if isinstance(cell, tuple)}
    for mark in sorted({find_separator(cell, alone) for cell in cells if may_split} - {""}):
        corpus.notes.append(f'Took "{mark}" to join several labels in a cell.')
        split = {c: [p for p in cell_labels(c, mark) if p] for c in cells if isinstance(c, str)}
        parts = {cell: tuple(found) for cell, found in split.items() if found[1:]} | parts
    cleaned, merges = clean_label_sets([parts.get(label, label) for label in corpus.labels])
    corpus.notes += merges
    sets = {label: tuple(map(_trimmed, label_set(label))) for label in set(cleaned)}
    several = any(len(found) > 1 for found in sets.values())
    settled = {}
    for label, found in sets.items():
        if several and label is not None:
            found = tuple(one for one in found if label_key(one) != NONE)
            settled[label] = found[0] if len(found) == 1 else found
        else:  # an empty list is then a text that is not labelled yet
            settled[label] = found[0] if found else None
    corpus.labels = [settled[label] for label in cleaned]


def _overrule(corpus: Corpus, starts: list[int]) -> None:
    """Keep a labelled text's rows from the last file that labels it. Files begin at `starts`."""
    earlier: dict[str, list[int]] = {}
    dropped: set[int] = set()
    for start, end in pairwise([*starts, len(corpus.texts)]):
        own, changed, repeated = defaultdict(list), Tally(), Tally()
        for n in range(start, end):
            if corpus.labels[n] is None:
                continue
            own[key := " ".join(corpus.texts[n].split())].append(n)
            if before := earlier.get(key):
                is_same = all(corpus.labels[m] == corpus.labels[n] for m in before)
                (repeated if is_same else changed).add(corpus.rows[n])
                # A corrected row still belongs to its sample. Without it, the estimate would rise.
                corpus.at_random[n] = corpus.at_random[before[0]]
                dropped.update(before)
        earlier |= own
        if own:
            name = corpus.sources[start]
            corpus.notes += changed.notes(name, "overruled the label in an earlier file")
            corpus.notes += repeated.notes(name, "repeated an earlier file's, and counted once")
    columns: list[Any] = [corpus.texts, corpus.labels, corpus.sources, corpus.rows]
    for column in (*columns, corpus.at_random):
        column[:] = [value for n, value in enumerate(column) if n not in dropped]


def _trimmed(label: Any) -> Any:
    return label.strip() if isinstance(label, str) else label


def read_classes(source: str | Path, encoding: str | None = None) -> dict[Any, str]:
    """Each class's description or "", from a table with a column "label", or one name a line."""
    for column in ("label", None):
        try:
            with open_table(source, text_column=column, encoding=encoding) as table:
                rows = [row for row in table.rows if row.text.strip()]
            break
        except TokgraphError:
            if not column:
                raise
    keys = list(map(label_key, table.columns))
    if not column and len(keys) > 1:
        raise TokgraphError(f'{table.name} should have a column "label", or one name a line.')
    at = keys.index("description") if "description" in keys else None
    return {row.text.strip(): "" if at is None else str(row.cells[at] or "") for row in rows}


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
