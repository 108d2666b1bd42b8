"""Abstaining, by how a text compares with the labelled ones in confidence and in nearness.

Each is scored against labelled texts that were held out. The product of the two scores, ranked
among those texts, is the trust. About a share t of texts like them has a trust below t.
"""

from dataclasses import dataclass, field

import numpy as np

DEFAULT_THRESHOLD = 0.05
EMPTY, FAR, UNCERTAIN = "empty text", "far from every class", "uncertain"


@dataclass
class TrustScale:
    centres: np.ndarray  # each class's mean, whitened, [classes, hidden size]
    # Tables, [2, points]: rising values and their scores, which for low values are about shares.
    confidence: np.ndarray
    nearness: np.ndarray
    product: np.ndarray
    # The defaults, for format 2, leave the plain cosine.
    middle: np.ndarray = field(default_factory=lambda: np.zeros(()))  # of the texts, [hidden size]
    damping: np.ndarray = field(default_factory=lambda: np.zeros(0))  # [directions, hidden size]
    mix: np.ndarray = field(default_factory=lambda: np.array([0.0, 1.0]))  # of the two `measures`
    reach: np.ndarray = field(default_factory=lambda: np.array(-1.0))  # see `is_off_topic`

    def fits(self, n_classes: int, size: int) -> bool:
        tables = self.confidence, self.nearness, self.product
        return (
            all(part.ndim == 2 and len(part) == 2 and part.size for part in tables)
            and self.centres.shape == (n_classes, size)
            and self.middle.shape in ((), (size,))
            and (not self.damping.size or self.damping.shape[1:] == (size,))
            and (self.mix.shape, self.reach.shape) == ((2,), ())
        )

    def is_off_topic(self, vectors: np.ndarray) -> np.ndarray:
        """Far from the labelled texts as a whole, which a text between two classes is not."""
        return (unit_rows(vectors) * self.middle).sum(1) < self.reach

    def closeness(self, vectors: np.ndarray) -> np.ndarray:
        """Of each text to the nearest class, before it is scored."""
        return measures(whitened(vectors, self.middle, self.damping), self.centres) @ self.mix

    def assess(
        self, confidence: np.ndarray, vectors: np.ndarray, empty: np.ndarray, threshold: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each text's trust, and the reason to abstain on it or None."""
        sure = np.interp(confidence, *self.confidence)
        near = np.interp(self.closeness(vectors), *self.nearness)
        trust = np.where(empty, 0, np.interp(sure * near, *self.product))
        # A text that is far away is often uncertain for that very reason.
        reasons = np.where(near <= np.maximum(sure, threshold), FAR, UNCERTAIN).astype(object)
        reasons[trust >= threshold] = None
        reasons[empty] = EMPTY
        return trust, reasons


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)


def whitened(vectors: np.ndarray, middle: np.ndarray, damping: np.ndarray) -> np.ndarray:
    """With less weight on the directions in which the texts of one class differ anyway."""
    points, damping = unit_rows(vectors) - middle, damping.reshape(-1, vectors.shape[1])
    return points - points @ damping.T @ damping


def measures(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Minus the squared distance to the nearest class, and the largest cosine. [texts, 2]."""
    closest = (2 * points @ centres.T - np.square(centres).sum(1)).max(1) - np.square(points).sum(1)
    return np.stack([closest, (unit_rows(points) @ unit_rows(centres).T).max(1)], axis=1)
