"""Linear classifiers of text vectors, and the weights of the encoder's layers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from tokgraph.learning.examples import class_weights

PRIOR_TEXTS = 6000  # how many texts' worth of belief that the classes are round
NAME_TEXTS = 2  # how many texts a class's name counts as
WEIGHING_TEXTS = 400  # the layer weights cost the cube of this


class Linear(NamedTuple):
    weight: Tensor  # [width, classes]
    bias: Tensor  # [classes]

    def __call__(self, vectors: Tensor) -> Tensor:
        return vectors @ self.weight + self.bias


def summed(linears: Sequence[Linear], weights: Tensor) -> Linear:
    return Linear(*(torch.stack(parts, -1) @ weights for parts in zip(*linears, strict=True)))


def minimize(loss: Callable[[Tensor], Tensor], start: Tensor, steps: int) -> Tensor:
    values = start.clone().requires_grad_()
    optimizer = torch.optim.LBFGS(
        [values], max_iter=steps, history_size=10, line_search_fn="strong_wolfe"
    )

    def step() -> Tensor:
        optimizer.zero_grad()
        value = loss(values)
        value.backward()
        return value.detach()

    optimizer.step(step)
    return values.detach()


def layer_scales(vectors: Tensor, labels: Tensor, n_layers: int) -> Tensor:
    """A factor per feature, [width], that weights each layer by how well it explains the labels.

    The weights maximise a Gaussian process's marginal likelihood (Rasmussen and Williams 2006,
    chapter 5), under a prior that favours the last layer.
    """
    rows = _some_of_each_class(labels)
    parts = vectors[rows].unflatten(1, (n_layers, -1))
    kernels = torch.einsum("nld,mld->lnm", parts, parts).double()
    targets = one_hot(labels[rows].unique(return_inverse=True)[1]).double()
    targets = (targets - targets.mean(0)) / (targets - targets.mean(0)).std()
    n_classes = targets.shape[1]
    shares = 4.0 ** torch.arange(n_layers).double()
    prior = torch.cat([shares / shares.sum(), torch.tensor([0.5])]).log()  # the last is the noise

    def loss(logs: Tensor) -> Tensor:
        weights = logs.clamp(-12, 12).exp()
        noise = (weights[-1] + 1e-3 * weights.sum()) * torch.eye(len(rows))
        factor = torch.linalg.cholesky((weights[:-1, None, None] * kernels).sum(0) + noise)
        misfit = (targets * torch.cholesky_solve(targets, factor)).sum() / (2 * n_classes)
        drift = (logs - prior)[:-1]
        surprise = (drift - drift.mean()).square().sum() / 2
        return misfit + factor.diagonal().log().sum() + surprise / (n_classes - 1)

    weights = minimize(loss, prior, steps=10)[:-1].softmax(0).float()
    return weights.sqrt().repeat_interleave(parts.shape[2])


def fit_discriminant(vectors: Tensor, labels: Tensor, names: Tensor | None) -> Linear:
    """Linear discriminant analysis with equal class priors and a shrunken covariance.

    `names`, [classes, width], moves each class's mean toward the vector of its name.
    """
    members = one_hot(labels).float()
    sums, sizes = members.T @ vectors, members.sum(0)[:, None]
    residuals = vectors - (sums / sizes)[labels]
    means = sums / sizes if names is None else (sums + NAME_TEXTS * names) / (sizes + NAME_TEXTS)
    # With one text per class there is no spread to measure, so the floor stands in.
    variance = residuals.square().mean().clamp(min=0.01 / vectors.shape[1])
    scatter = residuals.T @ residuals
    scatter.diagonal().add_(PRIOR_TEXTS * variance)
    weight = torch.cholesky_solve(means.T, torch.linalg.cholesky(scatter))
    weight *= len(vectors) + PRIOR_TEXTS
    return Linear(weight, -(means * weight.T).sum(1) / 2)


def fit_logistic(
    inputs: Tensor, labels: Tensor, worth: Tensor | None = None, penalty: Tensor | float = 0.05
) -> Linear:
    """Logistic regression, with a weight per text and an L2 penalty for all or for each input."""
    if worth is None:
        worth = torch.from_numpy(class_weights(labels.numpy()))

    def loss(values: Tensor) -> Tensor:
        losses = cross_entropy(
            torch.addmm(values[-1], inputs, values[:-1]), labels, reduction="none"
        )
        return (
            (worth * losses).sum() + (penalty * values[:-1].square().sum(1)).sum()
        ) / worth.sum()

    values = minimize(loss, torch.zeros(inputs.shape[1] + 1, int(labels.max()) + 1), steps=25)
    return Linear(values[:-1], values[-1])


def _some_of_each_class(labels: Tensor) -> Tensor:
    """Equally many rows of each class, and of fewer classes rather than too few of each."""
    per_class = max(10, WEIGHING_TEXTS // (int(labels.max()) + 1))
    rows = [(labels == label).nonzero()[:per_class, 0] for label in labels.unique()]
    return torch.cat(rows)[:WEIGHING_TEXTS]
