"""Scoring a model against a labelled table."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import Tally, listing, quoted
from tokgraph.metrics import classification_scores
from tokgraph.model import Model
from tokgraph.predictions import RowPredictor
from tokgraph.tables.labels import label_key
from tokgraph.tables.table import Row, Table
from tokgraph.trust.assessment import Assessor

THRESHOLDS = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)


def evaluate_table(
    model: Model, table: Table, assessor: Assessor | None = None
) -> tuple[dict[str, Any], list[str]]:
    """The scores, and notes for the user. A label that the model never saw counts as wrong."""
    predictor, skipped = RowPredictor(model, assessor=assessor), Tally()
    classes = list(model.classes)
    places = {label_key(label): n for n, label in enumerate(classes)}

    def usable() -> Iterator[Row]:
        for row in table.rows:
            if row.label is None or not row.text.strip():
                skipped.add(row.number)
            else:
                yield row

    actual, predicted, trusts = [], [], []
    for rows, added in predictor.guesses(usable()):
        for row, (guess, _, *judged) in zip(rows, added, strict=True):
            actual.append(places.setdefault(label_key(row.label), len(classes)))
            if actual[-1] == len(classes):
                classes.append(row.label)
            predicted.append(-1 if guess is None else places[label_key(guess)])
            trusts += judged[:1]
    if not actual:
        raise TokgraphError(f"{table.name} has no rows with both a text and a label.")
    notes = skipped.notes(table.name, "left out for having no text or no label") + predictor.notes()
    if unseen := [quoted(label) for label in classes[len(model.classes) :]]:
        notes.append(f"Counted as wrong, since the model has no such class: {listing(unseen, 20)}.")
    scores = classification_scores(np.array(actual), np.array(predicted), classes)
    if assessor:
        trust = np.where(np.array(predicted) < 0, -1, trusts)  # an empty text is never answered
        right, chosen = np.equal(actual, predicted), assessor.threshold
        curve = {t: _covered(right, trust, t) for t in sorted({*THRESHOLDS, chosen})}
        scores["abstention"] = {**curve[chosen], "curve": list(curve.values())}
    return scores, notes


def _covered(right: np.ndarray, trust: np.ndarray, threshold: float) -> dict[str, float | None]:
    """The share of texts that get an answer, and the accuracy on those."""
    answered = trust >= threshold
    accuracy = float(right[answered].mean()) if answered.any() else None
    return {"threshold": threshold, "coverage": float(answered.mean()), "accuracy": accuracy}
