"""A model's scores on a labelled table, from its `Answers`."""

from collections import Counter
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from tokgraph.protocol.metrics import classification_scores, confusion_cells
from tokgraph.uses.answers import Answers
from tokgraph.uses.uncertainty import LEVEL, f1_intervals, paired_p, share_interval, trials

THRESHOLDS = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
N_CONFUSIONS = 10
FEW_PER_CLASS = 4  # texts; below this, macro-F1's interval misses too often


class Evaluation:
    """Scores `Answers` that have been read. A label that the model never saw counts as wrong."""

    def __init__(self, answers: Answers) -> None:
        self.answers, self.classes, self.sets = answers, answers.classes, sorted(answers.sets)
        # Numbered anew, so that the order of the rows does not change the bootstrap's draws.
        places = np.argsort([answers.sets[one] for one in self.sets])
        self.actual, self.predicted, self.by_other = (
            places[column] for column in (answers.actual, answers.predicted, answers.by_other)
        )
        self.keys = np.array(answers.keys)
        self.members = np.zeros((len(self.sets), len(self.classes)), bool)
        for row, one in zip(self.members, self.sets, strict=True):
            row[list(one)] = True

    def scores(self, threshold: float | None = None) -> dict[str, Any]:
        """As `tokgraph evaluate --json` prints them. With a `threshold`, also for abstaining."""
        scores = self._scores(self.predicted)
        commonest = np.bincount(self.actual).argmax()
        labels = [self.classes[place] for place in self.sets[commonest]]
        scores["n_distinct"] = len(np.unique(self.keys))
        scores["n_wrong"] = int((self.actual != self.predicted).sum())
        scores["baseline"] = float((self.actual == commonest).mean())
        scores["baseline_label"] = labels if self.answers.several else labels[0]
        scores["confusions"] = self._confusions()
        if threshold is not None:
            right, trust = self.actual == self.predicted, np.array(self.answers.trust)
            curve = {t: _covered(right, trust, t) for t in sorted({*THRESHOLDS, threshold})}
            scores["abstention"] = {**curve[threshold], "curve": list(curve.values())}
        if self.answers.other:
            scores["against"] = self._against()
        return scores

    def cautions(self) -> list[str]:
        """What a reader of the scores should know about this table."""
        n_distinct, notes = len(np.unique(self.keys)), []
        if n_copies := len(self.keys) - n_distinct:
            notes.append(
                f"Copies of another row: {n_copies:,}. They count in the scores, but are no more "
                "evidence for an interval or a test."
            )
        first = trials(self.keys, self.actual)[0]
        sizes = np.bincount(self.actual[first], minlength=len(self.sets)) @ self.members
        if sizes.any() and np.median(sizes[sizes > 0]) < FEW_PER_CLASS:
            notes.append("With so few texts per class, macro-F1 and its interval tend to be low.")
        return notes

    def matrix(self) -> list[tuple[int, int, int, float]]:
        """The cells of the confusion matrix, for one label per text."""
        return confusion_cells(self._labels(self.actual), self._labels(self.predicted))

    def _labels(self, numbers: np.ndarray) -> np.ndarray:
        return self.answers.predictor.model.task.labels(self.members)[numbers]

    def _scores(self, predicted: np.ndarray) -> dict[str, Any]:
        scores = classification_scores(
            self._labels(self.actual), self._labels(predicted), self.classes
        )
        first, sizes = trials(self.keys, self.actual, predicted)
        wanted, given = self.actual[first], predicted[first]
        kinds, counts = trials(wanted, given, sizes)
        members = sparse.csr_array(self.members, dtype=float)
        macro, micro = f1_intervals(
            members[wanted[kinds]], members[given[kinds]], sizes[kinds], counts
        )
        found = {"accuracy": share_interval(wanted == given, sizes), "macro_f1": macro}
        scores["intervals"] = found | ({"micro_f1": micro} if self.answers.several else {})
        for label, has in zip(self.classes, self.members.T, strict=True):
            if (own := has[wanted]).any():
                recall = share_interval(has[given[own]], sizes[own])
                scores["per_class"][str(label)]["recall_interval"] = recall
        return scores

    def _confusions(self) -> list[dict[str, Any]]:
        """A label that was missed with one that was given in its place, or with None."""
        pairs: Counter[tuple[int, int]] = Counter()
        for row, n in zip(*trials(self.actual, self.predicted), strict=True):
            wanted, given = ({*self.sets[column[row]]} for column in (self.actual, self.predicted))
            if wanted != given:
                missed, extra = wanted - given or {-1}, given - wanted or {-1}
                pairs.update(dict.fromkeys(product(missed, extra), int(n)))
        names = [*self.classes, None]
        return [
            {"label": names[missed], "prediction": names[extra], "n": pairs[missed, extra]}
            for missed, extra in sorted(pairs, key=lambda p: (-pairs[p], p))[:N_CONFUSIONS]
        ]

    def _against(self) -> dict[str, Any]:
        by_other, numbers = self.by_other, np.array(self.answers.numbers)
        gain = (by_other == self.actual).astype(int) - (self.predicted == self.actual)
        # Each text gets one vote, whatever its copies.
        votes = np.bincount(np.unique(self.keys, return_inverse=True)[1], gain)
        n_fixed, n_broken = int((votes > 0).sum()), int((votes < 0).sum())
        p = paired_p(n_fixed, n_broken)
        return self._scores(by_other) | {
            "fixed": numbers[gain > 0].tolist(),
            "broken": numbers[gain < 0].tolist(),
            "p": p,
            "verdict": "unclear" if p >= LEVEL else "better" if n_fixed > n_broken else "worse",
        }


def _covered(right: np.ndarray, trust: np.ndarray, threshold: float) -> dict[str, float | None]:
    """The share of texts that get an answer, and the accuracy on those."""
    answered = trust >= threshold
    accuracy = float(right[answered].mean()) if answered.any() else None
    return {"threshold": threshold, "coverage": float(answered.mean()), "accuracy": accuracy}
