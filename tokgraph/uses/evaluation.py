"""Scoring a model against a labelled table."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import Tally, listing, quoted
from tokgraph.model.predictor import Predictor
from tokgraph.protocol.metrics import classification_scores
from tokgraph.tables.labels import label_key
from tokgraph.tables.table import Table
from tokgraph.tokens.tokenizer import TokenCounts

THRESHOLDS = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)


def evaluate_table(
    predictor: Predictor, table: Table, threshold: float | None = None
) -> tuple[dict[str, Any], list[str]]:
    """The scores, and notes for the user. A label that the model never saw counts as wrong."""
    classes, skipped, counts = list(predictor.model.classes), Tally(), TokenCounts()
    places = {label_key(label): n for n, label in enumerate(classes)}
    actual, predicted, trusts = [], [], []

    def labelled_texts() -> Iterator[str]:
        for row in table.rows:
            if row.label is None or not row.text.strip():
                skipped.add(row.number)
                continue
            actual.append(places.setdefault(label_key(row.label), len(classes)))
            if actual[-1] == len(classes):
                classes.append(row.label)
            yield row.text

    for part in predictor.stream(labelled_texts()):
        predicted += part.labels.tolist()
        counts += part.counts
        if threshold is not None:  # an empty text is never answered
            trusts += np.where(part.empty, -1, predictor.assess(part)[0]).tolist()
    if not actual:
        raise TokgraphError(f"{table.name} has no rows with both a text and a label.")
    notes = skipped.notes(table.name, "left out for having no text or no label")
    notes += counts.notes(predictor.model.encoder)
    if unseen := [quoted(label) for label in classes[len(predictor.classes_) :]]:
        notes.append(f"Counted as wrong, since the model has no such class: {listing(unseen, 20)}.")
    scores = classification_scores(np.array(actual), np.array(predicted), classes)
    if threshold is not None:
        right, trust = np.equal(actual, predicted), np.array(trusts)
        curve = {t: _covered(right, trust, t) for t in sorted({*THRESHOLDS, threshold})}
        scores["abstention"] = {**curve[threshold], "curve": list(curve.values())}
    return scores, notes


def _covered(right: np.ndarray, trust: np.ndarray, threshold: float) -> dict[str, float | None]:
    """The share of texts that get an answer, and the accuracy on those."""
    answered = trust >= threshold
    accuracy = float(right[answered].mean()) if answered.any() else None
    return {"threshold": threshold, "coverage": float(answered.mean()), "accuracy": accuracy}
