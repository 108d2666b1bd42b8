"""What one method got wrong on one corpus, from its stored predictions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tokgraph.protocol.metrics import classification_scores
from tokgraph.report.grids import Grid

N_MISTAKES = 10
SHOWN_CHARACTERS = 300


@dataclass
class Details:
    classes: list[Any]
    confusion: list[tuple[int, int, int, float]]  # actual, predicted, count, share of the actual
    per_class: Grid
    mistakes: Grid


def read_details(runs: Path, seeds: list[int], texts: Path) -> Details | None:
    """Over all splits together. None if the files have not been pulled from the remote."""
    paths = [runs / f"seed-{seed}/predictions.parquet" for seed in seeds]
    if not all(path.exists() for path in [texts, *paths]):
        return None
    table = pa.concat_tables(map(pq.read_table, paths))
    classes = pc.unique(table["label"]).sort()
    actual, predicted = (
        pc.index_in(table[column], classes).fill_null(-1).to_numpy()
        for column in ("label", "prediction")
    )
    # A class can be predicted although a small sample has no text of it.
    named = predicted >= 0
    cells, counts = np.unique(actual[named] * len(classes) + predicted[named], return_counts=True)
    rows, columns = np.divmod(cells, len(classes))
    shares = counts / np.bincount(actual)[rows]
    scores = classification_scores(actual, predicted, classes.to_pylist())["per_class"]
    per_class = [
        [name, *(f"{row[key]:.3f}" for key in ("precision", "recall", "f1")), row["n"]]
        for name, row in scores.items()
    ]
    return Details(
        classes.to_pylist(),
        list(zip(rows.tolist(), columns.tolist(), counts.tolist(), shares.tolist(), strict=True)),
        Grid("Per class", ["Class", "Precision", "Recall", "F1", "Predictions scored"], per_class),
        _mistakes(table.filter(actual != predicted), texts),
    )


def _mistakes(wrong: pa.Table, texts: Path) -> Grid:
    worst: dict[int, dict[str, Any]] = {}
    ranked = wrong.sort_by([("confidence", "descending")])
    for row in (row for batch in ranked.to_batches(1024) for row in batch.to_pylist()):
        worst.setdefault(row["text_id"], row)
        if len(worst) == N_MISTAKES:
            break
    found = pq.read_table(texts, filters=[("id", "in", [-1, *worst])]).to_pydict()
    by_id = dict(zip(found["id"], found["text"], strict=True))
    rows = [
        [by_id[n][:SHOWN_CHARACTERS], row["label"], row["prediction"], f"{row['confidence']:.3f}"]
        + [row["row"]]
        for n, row in worst.items()
    ]
    header = ["Text", "Label", "Prediction", "Confidence", "Row"]
    return Grid("The most confident mistakes", header, rows)
