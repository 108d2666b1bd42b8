"""Scores for predicted labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

# scikit-learn and scipy.stats are imported where they are used: they take a second.


def classification_scores(
    actual: np.ndarray, predicted: np.ndarray, classes: Sequence[Any]
) -> dict[str, Any]:
    """Both arrays hold places in `classes`; -1 is no prediction, and so a wrong one.

    With several labels per text both are 0/1 matrices, and accuracy asks for all labels to be
    right. Macro-F1 averages over the classes that occur on either side.
    """
    from sklearn.metrics import f1_score, precision_recall_fscore_support

    if several := actual.ndim == 2:
        present = np.flatnonzero((actual | predicted).any(0))
    else:
        present = np.union1d(actual, predicted[predicted >= 0])
    columns = precision_recall_fscore_support(actual, predicted, labels=present, zero_division=0)
    per_class = {
        str(classes[place]): {"precision": precision, "recall": recall, "f1": f1, "n": int(n)}
        for place, (precision, recall, f1, n) in zip(
            present.tolist(), np.transpose(columns).tolist(), strict=True
        )
    }
    micro = {"micro_f1": float(f1_score(actual, predicted, average="micro"))} if several else {}
    return {
        "accuracy": float(is_right(actual, predicted).mean()),
        **micro,
        "macro_f1": float(columns[2].sum() / max(1, len(present))),
        "n": len(actual),
        "per_class": per_class,
    }


def is_right(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return np.equal(actual, predicted).reshape(len(actual), -1).all(1)


def confusion_cells(actual: np.ndarray, predicted: np.ndarray) -> list[tuple[int, int, int, float]]:
    """Each label and prediction that occur together, how often, and in what share of the label."""
    pairs = np.column_stack([actual, predicted])[predicted >= 0]
    cells, counts = np.unique(pairs, axis=0, return_counts=True)
    shares = counts / np.bincount(actual)[cells[:, 0]]
    return list(zip(*cells.T.tolist(), counts.tolist(), shares.tolist(), strict=True))


def calibration_error(confidence: np.ndarray, right: np.ndarray, n_bins: int = 15) -> float:
    """Expected calibration error over bins of equal width (Guo et al. 2017)."""
    bins = np.minimum((confidence * n_bins).astype(int), n_bins - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def wilson_interval(right: np.ndarray) -> tuple[float, float]:
    """A 95% interval for the share of trials that are `right`, which holds for a few too."""
    from scipy.stats import binomtest

    if not len(right):
        return 0.0, 1.0
    low, high = binomtest(int(right.sum()), len(right)).proportion_ci(method="wilson")
    return float(low), float(high)


def balanced_weights(labels: np.ndarray) -> np.ndarray:
    """A sample weight per text, with a mean of 1, under which every class counts the same."""
    weights = 1 / np.bincount(labels)[labels]
    return (weights / weights.mean()).astype(np.float32)


def validation_scores(
    losses: np.ndarray, right: np.ndarray, weights: Any = None
) -> dict[str, float]:
    """The means of each text's loss, and of whether it was classified rightly."""
    return {
        "validation_loss": float(np.average(losses, weights=weights)),
        # Rounded, so that the order of a sum cannot break a tie.
        "validation_accuracy": round(float(np.average(right.astype(float), weights=weights)), 6),
    }


class BestEpoch:
    """Higher accuracy wins, and ties go to the lower loss."""

    best = (-np.inf, -np.inf)

    def is_beaten(self, scores: dict[str, float]) -> bool:
        earlier = self.best
        self.best = max(earlier, (scores["validation_accuracy"], -scores["validation_loss"]))
        return self.best != earlier
