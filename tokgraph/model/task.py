"""What is asked of a model: how labels become targets, and logits become answers.

Targets are a 0/1 matrix, [texts, classes], in which a class may have no text. Losses take torch
tensors, through their methods alone; everything else takes arrays.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tokgraph.protocol.metrics import balanced_weights


class SingleLabel:
    """Each text has exactly one class."""

    def numbers(self, labels: Sequence[Any], classes: Sequence[Any]) -> list[Any]:
        """The labels with each class replaced by its place in `classes`."""
        return list(map({label: n for n, label in enumerate(classes)}.get, labels))

    def targets(self, labels: Any, n_classes: int) -> np.ndarray:
        """From class numbers."""
        return np.equal.outer(labels, np.arange(n_classes)).astype(np.float32)

    def labels(self, targets: np.ndarray) -> np.ndarray:
        """As scikit-learn's metrics take them: class numbers, with -1 for no class."""
        return np.where(targets.any(1), targets.argmax(1), -1)

    def answers(self, labels: np.ndarray, classes: Sequence[Any]) -> np.ndarray:
        """As users give them: the classes themselves, as objects."""
        return np.array([*classes, None], object)[labels]

    def strata(self, targets: np.ndarray) -> np.ndarray:
        """What the folds should each have their share of."""
        return targets.argmax(1)

    def sample_weight(self, targets: Any) -> np.ndarray:
        """Every class counts the same, so that a small one is still learned."""
        return balanced_weights(np.asarray(targets).argmax(1))

    def loss(self, logits: Any, targets: Any, smoothing: float = 0) -> Any:
        """Each text's cross-entropy."""
        if smoothing:
            targets = (1 - smoothing) * targets + smoothing / targets.shape[1]
        return -(targets * logits.log_softmax(1)).sum(1)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        odds = np.exp(logits - logits.max(1, keepdims=True))
        return odds / odds.sum(1, keepdims=True)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """The targets that these stand for."""
        return self.targets(probabilities.argmax(1), probabilities.shape[1])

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

    def confidence(self, probabilities: np.ndarray) -> np.ndarray:
        """The probability that the decision is right."""
        return probabilities.max(1)

    def margin(self, logits: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """How far a text is from another decision."""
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


@dataclass(frozen=True)
class MultiLabel:
    """Each text has any number of classes, or none. The methods are `SingleLabel`'s."""

    threshold: float = 0.5  # the probability from which a class is given
    positive_weight: float = 5  # in the loss, since most classes are absent from most texts

    def numbers(self, labels: Sequence[Any], classes: Sequence[Any]) -> list[Any]:
        places = {label: n for n, label in enumerate(classes)}
        return [[places[label] for label in several] for several in labels]

    def targets(self, labels: Any, n_classes: int) -> np.ndarray:
        """From a list of class numbers per text."""
        targets = np.zeros((len(labels), n_classes), np.float32)
        for row, numbers in zip(targets, labels, strict=True):
            row[list(numbers)] = 1
        return targets

    def labels(self, targets: np.ndarray) -> np.ndarray:
        return targets.astype(bool)

    def answers(self, labels: np.ndarray, classes: Sequence[Any]) -> np.ndarray:
        lists = ([classes[n] for n in np.flatnonzero(row).tolist()] for row in labels)
        return np.fromiter(lists, object, len(labels))

    def strata(self, targets: np.ndarray) -> np.ndarray:
        return np.zeros(len(targets), int)

    def sample_weight(self, targets: Any) -> np.ndarray:
        return np.ones(len(targets), np.float32)

    def loss(self, logits: Any, targets: Any, smoothing: float = 0) -> Any:
        """Each text's binary cross-entropy, summed over the classes."""
        targets = (1 - smoothing) * targets + smoothing / 2
        if_absent = logits.logaddexp(logits.new_zeros(()))
        if_present = self.positive_weight * (if_absent - logits)
        return (targets * if_present + (1 - targets) * if_absent).sum(1)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -logits))

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        return (probabilities >= self.threshold).astype(np.float32)

    def agreeing(self, probabilities: np.ndarray, decisions: np.ndarray) -> np.ndarray:
        """The threshold is chosen for the calibrated probabilities, so they decide."""
        return probabilities

    def confidence(self, probabilities: np.ndarray) -> np.ndarray:
        return np.where(self.decide(probabilities), probabilities, 1 - probabilities).prod(1)

    def margin(self, logits: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        return abs(_logit(probabilities) - _logit(self.threshold)).min(1)

    def log_odds(self, probabilities: np.ndarray, label: int) -> np.ndarray:
        return _logit(probabilities[:, label].clip(1e-300, 1 - 1e-16))

    def suspicion(
        self, probabilities: np.ndarray, targets: np.ndarray, shares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """By the class that is most surely missing, or most surely wrong for how common it is."""
        expected = np.minimum(0.5, 2 * shares)  # a label is not doubted for being rare
        doubt = np.where(targets, 1 - probabilities / expected, 2 * probabilities - 1)
        return self.labels(self.decide(probabilities)), doubt.max(1).clip(min=-1)


Task = SingleLabel | MultiLabel


def _logit(probabilities: Any) -> np.ndarray:
    """Not scipy's, which would add half to the runtime's size."""
    with np.errstate(divide="ignore"):
        return np.log(probabilities) - np.log1p(-probabilities)
