"""What one method got wrong on one corpus, from its stored predictions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tokgraph.protocol.metrics import classification_scores, confusion_cells, is_right
from tokgraph.report.grids import Grid
from tokgraph.tables.labels import NONE, labels_cell

N_MISTAKES = 10
SHOWN_CHARACTERS = 300


@dataclass
class Details:
    classes: list[Any]
    confusion: list[tuple[int, int, int, float]]  # none with several labels per text
    per_class: Grid
    mistakes: Grid


def read_details(runs: Path, seeds: list[int], texts: Path) -> Details | None:
    """Over all splits together. None if the files have not been pulled from the remote."""
    paths = [runs / f"seed-{seed}/predictions.parquet" for seed in seeds]
    if not all(path.exists() for path in [texts, *paths]):
        return None
    table = pa.concat_tables(map(pq.read_table, paths))
    several = pa.types.is_list(table["label"].type)
    columns = [table[name].combine_chunks() for name in ("label", "prediction")]
    flat = [column.flatten() if several else column for column in columns]
    # A class can be predicted although a small sample has no text of it.
    classes = pc.unique(pa.concat_arrays(flat)).drop_null().sort()
    actual, predicted = (_numbers(column, classes) for column in columns)
    scores = classification_scores(actual, predicted, classes.to_pylist())["per_class"]
    per_class = [
        [name, *(f"{row[key]:.3f}" for key in ("precision", "recall", "f1")), row["n"]]
        for name, row in scores.items()
    ]
    return Details(
        classes.to_pylist(),
        [] if several else confusion_cells(actual, predicted),
        Grid("Per class", ["Class", "Precision", "Recall", "F1", "Predictions scored"], per_class),
        _mistakes(table.filter(~is_right(actual, predicted)), texts),
    )


def _numbers(column: pa.Array, classes: pa.Array) -> np.ndarray:
    """As `classification_scores` takes them."""
    if not pa.types.is_list(column.type):
        return pc.index_in(column, classes).fill_null(-1).to_numpy()
    matrix = np.zeros((len(column), len(classes)), bool)
    matrix[pc.list_parent_indices(column).to_numpy(), _numbers(column.flatten(), classes)] = True
    return matrix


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
        [by_id[n][:SHOWN_CHARACTERS], _shown(row["label"]), _shown(row["prediction"])]
        + [f"{row['confidence']:.3f}", row["row"]]
        for n, row in worst.items()
    ]
    header = ["Text", "Label", "Prediction", "Confidence", "Row"]
    return Grid("The most confident mistakes", header, rows)


def _shown(answer: Any) -> Any:
    return (
        labels_cell(answer, "; ")
        if isinstance(answer, list)
        else NONE
        if answer is None
        else answer
    )
