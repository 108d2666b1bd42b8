"""Linear classifiers of text vectors, and weights for the encoder's layers and for classifiers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from tokgraph.model.task import Task

SHRINKAGE = 6000  # pseudo-count that pulls the covariance toward a sphere
NAME_WEIGHT = 2  # pseudo-count of a class's name in its mean
DENOISING = 0.5  # the share of the sampling noise that is taken out of the classes' means
KERNEL_TEXTS = 400  # the layer weights cost the cube of this
STACKING_SPREAD = 1.0  # prior deviation of the log weights: few labels cannot single one out


class Linear(NamedTuple):
    weight: Tensor  # [width, classes]
    bias: Tensor  # [classes]

    def __call__(self, vectors: Tensor) -> Tensor:
        return vectors @ self.weight + self.bias


class Stacked(NamedTuple):
    weights: Tensor  # [classifiers]
    logits: Tensor  # their weighted sum, [texts, classes]
    loss: float  # summed over the texts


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
        prior_penalty = (drift - drift.mean()).square().sum() / 2
        return misfit + factor.diagonal().log().sum() + prior_penalty / (n_classes - 1)

    weights = minimize(loss, prior, steps=10)[:-1].softmax(0).float()
    return weights.sqrt().repeat_interleave(parts.shape[2])


def within_variance(vectors: Tensor, targets: Tensor) -> float:
    """Of a feature within a class. With one text per class there is none, and a floor stands in."""
    residuals = vectors - targets @ (targets.T @ vectors / targets.sum(0)[:, None].clamp(min=1))
    degrees = max(1, len(vectors) - int(targets.any(0).sum()))
    return max(float(residuals.square().sum()) / degrees, 0.01) / vectors.shape[1]


def fit_discriminant(
    vectors: Tensor, targets: Tensor, variance: float, names: Tensor | None = None
) -> tuple[Linear, Linear]:
    """Linear discriminant analysis with equal class priors and a shrunken covariance.

    `variance` is the same for all folds, so that their logits are as large as the final ones.
    `names`, [classes, width], moves each class's mean toward the vector of its name.
    The second classifier has all means equally far out, which is better for many close classes.
    """
    sums, sizes = targets.T @ vectors, targets.sum(0)[:, None]
    means = sums / sizes.clamp(min=1)
    residuals = vectors - targets @ means
    mixing = _denoising(means, variance * vectors.shape[1] / float(sizes.mean()))
    if names is not None:
        means = (sums + NAME_WEIGHT * names) / (sizes + NAME_WEIGHT)
    scatter = residuals.T @ residuals
    scatter.diagonal().add_(SHRINKAGE * variance)
    weight = torch.cholesky_solve(means.T, torch.linalg.cholesky(scatter))
    weight *= len(vectors) + SHRINKAGE
    lengths = (means * weight.T).sum(1).clamp(min=1e-12)  # squared, by Mahalanobis
    even = Linear(weight * (lengths.mean() / lengths).sqrt(), torch.zeros_like(lengths))
    weight = weight @ mixing
    return Linear(weight, -(mixing @ means * weight.T).sum(1) / 2), even


def _denoising(means: Tensor, noise: float) -> Tensor:
    """[classes, classes]: shrinks the directions in which the means differ by little but noise.

    As in Efron and Morris (1972). Ordered classes, for one, truly differ along about one line.
    """
    centred = means - means.mean(0)
    spreads, directions = torch.linalg.eigh(centred @ centred.T)
    kept = (1 - DENOISING * noise / spreads.clamp(min=1e-6)).clamp(min=0.05)
    return directions * kept @ directions.T


def fit_logistic(
    inputs: Tensor,
    targets: Tensor,
    task: Task,
    sample_weight: Tensor | None = None,
    penalty: Tensor | float = 0.05,
) -> Linear:
    """Logistic regression, with an L2 penalty for all inputs or for each."""
    if sample_weight is None:
        sample_weight = torch.from_numpy(task.sample_weight(targets))

    def loss(values: Tensor) -> Tensor:
        losses = task.loss(torch.addmm(values[-1], inputs, values[:-1]), targets)
        total = (sample_weight * losses).sum() + (penalty * values[:-1].square().sum(1)).sum()
        return total / sample_weight.sum()

    values = minimize(loss, torch.zeros(inputs.shape[1] + 1, targets.shape[1]), steps=25)
    return Linear(values[:-1], values[-1])


def stack(logits: Tensor, targets: Tensor, task: Task, prior: Tensor) -> Stacked:
    """A positive weight for each classifier in `logits`, [classifiers, texts, classes].

    Fitted on out-of-fold logits, the weights also calibrate their sum. `prior` is how they would
    compare if the targets said nothing.
    """
    spread = (logits - logits.mean(2, keepdim=True)).square().mean((1, 2)).sqrt().clamp(min=1e-4)
    unit = prior / prior.mean() / spread
    sample_weight = torch.from_numpy(task.sample_weight(targets))
    # Without smoothing, a few texts that are all right would make every answer certain.
    smoothing = 1 / (len(targets) + 1)

    def loss(logs: Tensor) -> Tensor:
        total = torch.einsum("e,enc->nc", logs.clamp(-12, 6).exp() * unit, logits)
        losses = sample_weight * task.loss(total, targets, smoothing)
        prior_penalty = (logs - logs.mean()).square().sum() / (2 * STACKING_SPREAD**2)
        # A weak pull on the overall scale keeps unlucky folds from flattening every answer.
        return (losses.sum() + prior_penalty + logs.mean().square() / 8) / len(targets)

    weights = minimize(loss, torch.zeros(len(logits)), steps=50).clamp(-12, 6).exp() * unit
    total = torch.einsum("e,enc->nc", weights, logits)
    return Stacked(weights, total, float(sample_weight @ task.loss(total, targets)))


def _some_of_each_class(labels: Tensor) -> Tensor:
    """Equally many rows of each class, and of fewer classes rather than too few of each."""
    per_class = max(10, KERNEL_TEXTS // (int(labels.max()) + 1))
    rows = [(labels == label).nonzero()[:per_class, 0] for label in labels.unique()]
    return torch.cat(rows)[:KERNEL_TEXTS]
