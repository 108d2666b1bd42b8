"""Labels as Python programs give them: a column, a list per text, or a 0/1 matrix."""

from collections.abc import Iterable, Set
from typing import Any

import numpy as np

from tokgraph.base.errors import TokgraphError


def as_labels(labels: Any, classes: Iterable[Any] | None) -> tuple[list[Any], list[Any] | None]:
    """One label or a tuple of labels per text, and a matrix's classes in its columns' order.

    Those are `classes`, or a data frame's column names, or else the columns' numbers.
    """
    names = getattr(labels, "columns", None)
    labels = labels.toarray() if hasattr(labels, "toarray") else labels
    if isinstance(labels, str | bytes) or not np.iterable(labels):
        raise TokgraphError(f"Expected one label per text and found {type(labels).__name__}.")
    if len(getattr(labels, "shape", ())) == 2:
        labels = np.asarray(labels, dtype=object)
        labels = labels[:, 0] if labels.shape[1] == 1 else labels
    # A `datasets` ClassLabel column marks a missing label with -1. Its numbers stay numbers,
    # because scikit-learn's scorers compare predictions with that same column.
    if getattr(getattr(labels, "features", None), "names", None):
        return [None if number == -1 else number for number in labels], None
    rows = [tuple(row) if _is_list(row) else row for row in labels]
    widths = {len(row) if isinstance(row, tuple) else 0 for row in rows}
    if len(widths) != 1 or (width := widths.pop()) < 2 or not all({*row} <= {0, 1} for row in rows):
        return rows, None
    columns = list(names if names is not None else range(width) if classes is None else classes)
    if len(columns) != width:
        raise TokgraphError(f"The labels have {width} columns, and classes has {len(columns)}.")
    return [tuple(c for c, has in zip(columns, row, strict=True) if has) for row in rows], columns


def _is_list(row: Any) -> bool:
    return isinstance(row, list | tuple | Set) or getattr(row, "ndim", 0) == 1
