"""Abstaining, by how a text compares with the labelled ones in confidence and in nearness.

Both are ranked among labelled texts that were held out. The product of the two ranks, ranked in
turn, is the text's trust. About a share t of texts like the labelled ones has a trust below t.
"""

from dataclasses import dataclass

import numpy as np

MOST_POINTS = 500  # of a stored ranking
DEFAULT_THRESHOLD = 0.05
EMPTY, FAR, UNCERTAIN = "empty text", "far from every class", "uncertain"


@dataclass
class TrustScale:
    centres: np.ndarray  # each class's direction, [classes, hidden size]
    # Rankings, [2, points]: rising values, and the share of held-out texts below each.
    confidence: np.ndarray
    nearness: np.ndarray
    product: np.ndarray

    @classmethod
    def fit(
        cls,
        vectors: np.ndarray,
        targets: np.ndarray,
        groups: np.ndarray,
        rows: np.ndarray,
        sure: np.ndarray,
    ) -> "TrustScale":
        """`rows` are the held-out texts, and `sure` is the confidence that each got."""
        units = unit_rows(vectors)
        sums = targets.T @ units
        # A text is no evidence for itself: its classes' centres are taken without its copies.
        copies = _sums(targets, groups)[groups[rows]]  # [rows, classes]
        products, lengths = units[rows] @ sums.T, np.square(sums).sum(1)
        left = lengths - 2 * copies * products + copies**2
        cosines = np.where(left > 0.25, (products - copies) / np.sqrt(left.clip(min=0.25)), 0)
        near = cosines.max(1)
        confidence, nearness = _ranking(sure, lowest=0), _ranking(near, lowest=-1)
        product = np.interp(sure, *confidence) * np.interp(near, *nearness)
        return cls(unit_rows(sums), confidence, nearness, _ranking(product, lowest=0))

    def fits(self, n_classes: int, size: int) -> bool:
        rankings = self.confidence, self.nearness, self.product
        well_shaped = all(part.ndim == 2 and len(part) == 2 and part.size for part in rankings)
        return well_shaped and self.centres.shape == (n_classes, size)

    def assess(
        self, confidence: np.ndarray, vectors: np.ndarray, empty: np.ndarray, threshold: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each text's trust, and the reason to abstain on it or None."""
        sure = np.interp(confidence, *self.confidence)
        near = np.interp((unit_rows(vectors) @ self.centres.T).max(1), *self.nearness)
        trust = np.where(empty, 0, np.interp(sure * near, *self.product))
        # A text that is far away is often uncertain for that very reason.
        reasons = np.where(near <= np.maximum(sure, threshold), FAR, UNCERTAIN).astype(object)
        reasons[trust >= threshold] = None
        reasons[empty] = EMPTY
        return trust, reasons


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)


def _sums(vectors: np.ndarray, groups: np.ndarray) -> np.ndarray:
    sums = np.zeros((groups.max() + 1, vectors.shape[1]), vectors.dtype)
    np.add.at(sums, groups, vectors)
    return sums


def _ranking(values: np.ndarray, lowest: float) -> np.ndarray:
    """A new value falls below the k-th of n with a chance of k / (n + 1).

    Below the first, ranks fall off geometrically, so that they keep their order but hardly count.
    """
    ranks = np.unique(np.linspace(1, len(values), MOST_POINTS).round().astype(int))
    points = np.sort(values.astype(float)).clip(lowest, 1)[ranks - 1]
    shares = ranks / (len(values) + 1)
    halvings = np.arange(12, 0, -1)
    tail = (points[0] - halvings * max(points.std(), 1e-6) / 2).clip(min=lowest)
    kept = tail > lowest
    return np.array(
        [
            [lowest, *tail[kept], *points, 1 + 1e-9],
            [0, *(shares[0] / 2.0**halvings)[kept], *shares, 1],
        ]
    )
