"""Probabilities that are true to the labelled shares, for decisions that keep small classes.

The networks learn with every class counting the same, which keeps small classes in their
decisions. A temperature and an offset per class then fit the probabilities to held-out texts.
Deciding by those would cost macro-F1, so a decision leans only a little to the larger classes.
"""

from dataclasses import dataclass

import numpy as np

from tokgraph.model.task import Task

LEANING = 0.35  # the power of the shares in a decision: more gains accuracy and loses macro-F1


@dataclass
class Calibration:
    scale: np.ndarray  # the inverse of the temperature, []
    offsets: np.ndarray  # [classes]
    shares: np.ndarray  # of the labelled texts, or equal for a balanced model; [classes]

    def fits(self, n_classes: int, size: int) -> bool:
        return (
            self.scale.shape == ()
            and self.offsets.shape == self.shares.shape == (n_classes,)
            and bool((self.shares > 0).all())
        )

    def posterior(self, logits: np.ndarray, task: Task) -> np.ndarray:
        return task.probabilities(self.scale * logits + self.offsets)

    def deciding_offsets(self, balanced: bool) -> np.ndarray:
        """With one label per text, the answer is the largest of these plus the scaled logits."""
        return self.offsets if balanced else LEANING * np.log(self.shares)

    def probabilities(self, logits: np.ndarray, task: Task, balanced: bool) -> np.ndarray:
        """A balanced model's offsets are fitted for equal shares, and so may decide."""
        posterior = self.posterior(logits, task)
        if balanced:
            return posterior
        leaning = self.scale * logits + self.deciding_offsets(balanced)
        return task.agreeing(posterior, task.decide(task.probabilities(leaning)))
