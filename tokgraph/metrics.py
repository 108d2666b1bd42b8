"""Scores for predicted labels."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np


def classification_scores(
    actual: np.ndarray, predicted: np.ndarray, classes: Sequence[Any]
) -> dict[str, Any]:
    """Both arrays hold places in `classes`; -1 is no prediction, and so a wrong one.

    As in scikit-learn, macro-F1 averages over the classes that occur on either side.
    """
    size = len(classes)
    support = np.bincount(actual, minlength=size)
    claimed = np.bincount(predicted[predicted >= 0], minlength=size)
    right = np.bincount(actual[actual == predicted], minlength=size)
    per_class = {
        str(classes[n]): {
            "precision": float(right[n] / max(claimed[n], 1)),
            "recall": float(right[n] / max(support[n], 1)),
            "f1": float(2 * right[n] / (support[n] + claimed[n])),
            "n": int(support[n]),
        }
        for n in np.flatnonzero(support + claimed).tolist()
    }
    return {
        "accuracy": float(right.sum() / len(actual)),
        "macro_f1": float(np.mean([scores["f1"] for scores in per_class.values()])),
        "n": len(actual),
        "per_class": per_class,
    }


def calibration_error(confidence: np.ndarray, right: np.ndarray, n_bins: int = 15) -> float:
    """Expected calibration error over bins of equal width (Guo et al. 2017)."""
    bins = np.minimum((confidence * n_bins).astype(int), n_bins - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def wilson_interval(share: float, n: int, z: float = 1.96) -> tuple[float, float]:
    """A 95% interval for a share of `n` trials, which holds for small `n` too."""
    middle = share + z**2 / (2 * n)
    spread = z * math.sqrt(share * (1 - share) / n + z**2 / (4 * n**2))
    scale = 1 + z**2 / n
    # At a share of 0 or 1, rounding can leave an end just on the wrong side.
    low, high = np.clip(
        [(middle - spread) / scale, (middle + spread) / scale], [0, share], [share, 1]
    )
    return float(low), float(high)
