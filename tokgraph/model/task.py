"""What is asked of a model: how labels become targets, and logits become answers.

Targets are a 0/1 matrix, [texts, classes], in which a class may have no text. Losses take torch
tensors, through their methods alone; everything else takes arrays.
"""

from typing import Any

import numpy as np
from scipy.special import softmax

from tokgraph.protocol.metrics import balanced_weights


class SingleLabel:
    """Each text has exactly one class."""

    def targets(self, labels: Any, n_classes: int) -> np.ndarray:
        """From class numbers."""
        return np.equal.outer(labels, np.arange(n_classes)).astype(np.float32)

    def labels(self, targets: np.ndarray) -> np.ndarray:
        """The inverse of `targets`, with -1 for a text that has no class."""
        return np.where(targets.any(1), targets.argmax(1), -1)

    def sample_weight(self, targets: Any) -> np.ndarray:
        """Every class counts the same, so that a small one is still learned."""
        return balanced_weights(np.asarray(targets).argmax(1))

    def loss(self, logits: Any, targets: Any, smoothing: float = 0) -> Any:
        """Each text's cross-entropy."""
        if smoothing:
            targets = (1 - smoothing) * targets + smoothing / targets.shape[1]
        return -(targets * logits.log_softmax(1)).sum(1)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return softmax(logits, axis=1)

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """The targets that these logits or probabilities stand for."""
        return self.targets(scores.argmax(1), scores.shape[1])

    def agreeing(self, probabilities: np.ndarray, decisions: np.ndarray) -> np.ndarray:
        """The nearest probabilities that stand for these decisions.

        A decided class that is not the likeliest is pooled with those above it, and just leads.
        """
        own = (probabilities * decisions).sum(1, keepdims=True)
        others = -np.sort(-probabilities * (1 - decisions))[:, :-1]
        pooled = (own + others.cumsum(1)) / np.arange(2, probabilities.shape[1] + 1)
        level = np.maximum(own, pooled.max(1, keepdims=True))
        result = np.where(decisions, level, np.minimum(probabilities, 0.999 * level))
        return result / result.sum(1, keepdims=True)

    def is_right(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return (self.decide(scores) == targets).all(1)

    def confidence(self, probabilities: np.ndarray) -> np.ndarray:
        """The probability that the decision is right."""
        return probabilities.max(1)

    def margin(self, logits: np.ndarray) -> np.ndarray:
        """How far the logits are from another decision."""
        return np.diff(np.sort(logits)[:, -2:])[:, 0]

    def log_odds(self, probabilities: np.ndarray, label: int) -> np.ndarray:
        others = np.delete(probabilities, label, axis=1).sum(1)
        return np.log(probabilities[:, label].clip(min=1e-300)) - np.log(others.clip(min=1e-300))

    def suspicion(
        self, probabilities: np.ndarray, targets: np.ndarray, shares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest class, and the probability of the best other class minus the label's.

        A label is not doubted for being rare: its class counts as much as the largest.
        """
        fair = probabilities * np.where(targets, shares.max() / shares.clip(min=1e-12), 1)
        fair /= fair.sum(1, keepdims=True)
        return fair.argmax(1), (fair * (1 - targets)).max(1) - (fair * targets).sum(1)
