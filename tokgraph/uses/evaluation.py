"""Scoring a model against a labelled table."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import Tally, listing, quoted
from tokgraph.model.predictor import Predictor
from tokgraph.model.task import MultiLabel
from tokgraph.protocol.metrics import classification_scores, is_right
from tokgraph.tables.labels import NONE, SEPARATORS, find_separator, label_key, label_set
from tokgraph.tables.table import Table
from tokgraph.tokens.tokenizer import TokenCounts

THRESHOLDS = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)


def evaluate_table(
    predictor: Predictor, table: Table, threshold: float | None = None, may_split: bool = True
) -> tuple[dict[str, Any], list[str]]:
    """The scores, and notes for the user. A label that the model never saw counts as wrong."""
    classes, skipped, counts = list(predictor.model.classes), Tally(), TokenCounts()
    places = {label_key(label): n for n, label in enumerate(classes)}
    actual: list[Any] = []
    predicted, trusts, task = [], [], predictor.model.task
    several, known = isinstance(task, MultiLabel), set(places)

    def place(label: Any) -> int:
        if places.setdefault(label_key(label), len(classes)) == len(classes):
            classes.append(label)
        return places[label_key(label)]

    def labelled_texts() -> Iterator[str]:
        for row in table.rows:
            labels = _labels_in(row.label, known if may_split else set(), several)
            if row.label is None or not (labels or several) or not row.text.strip():
                skipped.add(row.number)
                continue
            if len(labels) > 1 and not several:
                raise TokgraphError(
                    f"{table.name}, row {row.number} has several labels, and the model gives one. "
                    "If they name one class, use --label-separator none."
                )
            actual.append(list(map(place, labels)) if several else place(labels[0]))
            yield row.text

    for part in predictor.stream(labelled_texts()):
        predicted.append(part.labels)
        counts += part.counts
        if threshold is not None:  # an empty text is never answered
            trusts += np.where(part.empty, -1, predictor.assess(part)[0]).tolist()
    if not actual:
        raise TokgraphError(f"{table.name} has no rows with both a text and a label.")
    notes = skipped.notes(table.name, "left out for having no text or no label")
    notes += counts.notes(predictor.model.encoder)
    if unseen := [quoted(label) for label in classes[len(predictor.classes_) :]]:
        notes.append(f"Counted as wrong, since the model has no such class: {listing(unseen, 20)}.")
    wanted, given = np.array([] if several else actual), np.concatenate(predicted)
    if several:  # with a column for each unseen class too
        wanted = task.labels(task.targets(actual, len(classes)))
        given = np.pad(given, [(0, 0), (0, len(classes) - given.shape[1])])
    scores = classification_scores(wanted, given, classes)
    if threshold is not None:
        right, trust = is_right(wanted, given), np.array(trusts)
        curve = {t: _covered(right, trust, t) for t in sorted({*THRESHOLDS, threshold})}
        scores["abstention"] = {**curve[threshold], "curve": list(curve.values())}
    return scores, notes


def _labels_in(cell: Any, known: set[str], several: bool) -> list[Any]:
    """A cell that is no class itself is split where that gives the model's classes."""
    labels = list(label_set(cell))
    if isinstance(cell, str) and label_key(cell) not in known:
        marks = [find_separator(cell, known)]
        if several:  # one known part is then enough
            marks += [m for m in SEPARATORS if known & set(map(label_key, cell.split(m)))]
        if mark := next(filter(None, marks), None):
            labels = [part.strip() for part in cell.split(mark) if part.strip()]
    return [label for label in labels if not several or label_key(label) != NONE]


def _covered(right: np.ndarray, trust: np.ndarray, threshold: float) -> dict[str, float | None]:
    """The share of texts that get an answer, and the accuracy on those."""
    answered = trust >= threshold
    accuracy = float(right[answered].mean()) if answered.any() else None
    return {"threshold": threshold, "coverage": float(answered.mean()), "accuracy": accuracy}
