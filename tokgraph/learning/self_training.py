"""Learning from unlabelled texts: a linear student of the labelled model's smoothed answers.

Only the student's weights are kept, so the model needs no other text to classify a new one.
"""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from tokgraph.learning.linear import Linear, fit_logistic
from tokgraph.model.task import Task

MIN_UNLABELLED = 100  # fewer say too little about where texts lie
COMPONENTS = 256
NEIGHBOURS = 15
UNLABELLED_WEIGHT = 1500  # all the unlabelled texts together count as at most this many
LABELLED_WEIGHT = 3


class Pool:
    """The unlabelled texts' vectors, in their principal components, and who is near whom."""

    def __init__(self, vectors: Tensor) -> None:
        self.center = vectors.mean(0)
        scatter = vectors.T @ vectors - len(vectors) * self.center.outer(self.center)
        self.basis = torch.linalg.eigh(scatter).eigenvectors[:, -COMPONENTS:]
        self.points = vectors @ self.basis - self.center @ self.basis
        units = normalize(self.points)
        nearest = [(some @ units.T).topk(NEIGHBOURS + 1).indices for some in units.split(512)]
        self.neighbours = torch.cat(nearest)[:, 1:]  # the first is the text itself

    def agreement(self, logits: Tensor) -> float:
        """How far neighbours can be trusted, from 0.05 to 0.8, by how alike their logits are.

        It is low where texts are near by topic and the classes are about something else.
        """
        logits = logits - logits.mean(1, keepdim=True)
        misfit = (logits - self._around(logits)).square().mean() / (logits.var(0).mean() + 1e-12)
        return float((1 - 4 * misfit).clamp(0.05, 0.8))

    def student(
        self, teacher: Tensor, share: float, vectors: Tensor, targets: Tensor, task: Task
    ) -> Linear:
        """Logistic regression on the pool, whose logits are `teacher`, and the labelled `vectors`.

        `share` is the teacher's `agreement`.
        The teacher's answers keep whatever class shares they have: nothing makes them equal.
        """
        points = torch.cat([(vectors - self.center) @ self.basis, self.points])
        probabilities = task.probabilities(self._smoothed(teacher, share).numpy())
        pseudo_labels = torch.from_numpy(task.decide(probabilities))
        sample_weight = torch.cat(
            [
                LABELLED_WEIGHT * torch.from_numpy(task.sample_weight(targets)),
                torch.full((len(teacher),), min(0.5, UNLABELLED_WEIGHT / len(teacher))),
            ]
        )
        # Solved for components of like size, which takes far fewer steps.
        scale = (self.points.square().mean(0) + 1e-3).rsqrt()
        targets = torch.cat([targets, pseudo_labels])
        linear = fit_logistic(
            points * scale, targets, task, sample_weight, penalty=scale.square() / 6
        )
        weight = self.basis @ (linear.weight * scale[:, None])
        return Linear(weight, linear.bias - self.center @ weight)

    def _smoothed(self, logits: Tensor, share: float) -> Tensor:
        """Let each text's neighbours, and theirs, vote on its class."""
        result = logits
        for _ in range(3):
            result = (1 - share) * logits + share * self._around(result)
        return result

    def _around(self, values: Tensor) -> Tensor:
        return embedding_bag(self.neighbours, values, mode="mean")
