"""Scoring a model against a labelled table."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tokgraph.errors import TokgraphError
from tokgraph.metrics import classification_scores
from tokgraph.model import Model
from tokgraph.predictions import RowPredictor
from tokgraph.tables.labels import label_key
from tokgraph.tables.table import Row, Table
from tokgraph.tables.wording import Tally, listing, quoted


def evaluate_table(model: Model, table: Table) -> tuple[dict[str, Any], list[str]]:
    """The scores, and notes for the user. A label that the model never saw counts as wrong."""
    predictor, skipped = RowPredictor(model), Tally()
    classes = list(model.classes)
    places = {label_key(label): n for n, label in enumerate(classes)}

    def usable() -> Iterator[Row]:
        for row in table.rows:
            if row.label is None or not row.text.strip():
                skipped.add(row.number)
            else:
                yield row

    actual, predicted = [], []
    for rows, added in predictor.stream(usable()):
        for row, (guess, *_) in zip(rows, added, strict=True):
            actual.append(places.setdefault(label_key(row.label), len(classes)))
            if actual[-1] == len(classes):
                classes.append(row.label)
            predicted.append(-1 if guess is None else places[label_key(guess)])
    if not actual:
        raise TokgraphError(f"{table.name} has no rows with both a text and a label.")
    notes = skipped.notes(table.name, "left out for having no text or no label") + predictor.notes()
    if unseen := [quoted(label) for label in classes[len(model.classes) :]]:
        notes.append(f"Counted as wrong, since the model has no such class: {listing(unseen, 20)}.")
    return classification_scores(np.array(actual), np.array(predicted), classes), notes
