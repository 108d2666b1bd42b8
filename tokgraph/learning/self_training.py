"""Learning from unlabelled texts: a linear student of the labelled model's smoothed answers.

Only the student's weights are kept, so the model needs no other text to classify a new one.
"""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from tokgraph.learning.examples import class_weights
from tokgraph.learning.linear import Linear, minimize

COMPONENTS = 256
NEIGHBOURS = 15
NEIGHBOUR_SHARE = 0.6
UNLABELLED_WORTH = 1500  # all the unlabelled texts together count as at most this many
LABELLED_WORTH = 3


class Pool:
    """The unlabelled texts' vectors, in their principal components, and who is near whom."""

    def __init__(self, vectors: Tensor) -> None:
        self.center = vectors.mean(0)
        centred = vectors - self.center
        self.basis = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -COMPONENTS:]
        self.points = centred @ self.basis
        units, k = normalize(self.points), min(NEIGHBOURS + 1, len(vectors))
        self.neighbours = torch.cat([(u @ units.T).topk(k).indices for u in units.split(512)])

    def smoothed(self, logits: Tensor, share: float = NEIGHBOUR_SHARE) -> Tensor:
        """Let each text's neighbours, and theirs, vote on its class."""
        result = logits
        for _ in range(3):
            around = torch.nn.functional.embedding_bag(self.neighbours, result, mode="mean")
            result = (1 - share) * logits + share * around
        return result

    def student(self, answers: Tensor, vectors: Tensor, labels: Tensor) -> Linear:
        """Logistic regression on the pool with its `answers`, and on the labelled `vectors`.

        The answers keep whatever class shares they have: nothing forces them to be equal.
        """
        points = torch.cat([(vectors - self.center) @ self.basis, self.points])
        targets = torch.cat([labels, answers])
        worth = torch.cat(
            [
                LABELLED_WORTH * torch.from_numpy(class_weights(labels.numpy())),
                torch.full((len(answers),), min(0.5, UNLABELLED_WORTH / len(answers))),
            ]
        )
        # Solved for components of like size, which takes far fewer steps.
        scale = (self.points.square().mean(0) + 1e-3).rsqrt()
        inputs = torch.cat([points * scale, torch.ones(len(points), 1)], dim=1)

        def loss(weights: Tensor) -> Tensor:
            losses = cross_entropy(inputs @ weights, targets, reduction="none")
            penalty = (weights[:-1] * scale[:, None]).square().sum() / 6
            return ((worth * losses).sum() + penalty) / worth.sum()

        weights = minimize(loss, torch.zeros(inputs.shape[1], int(labels.max()) + 1), steps=25)
        weight = self.basis @ (weights[:-1] * scale[:, None])
        return Linear(weight, weights[-1] - self.center @ weight)
