"""Fitting the readout per class, which starts from the class's name."""

from collections.abc import Sequence
from functools import lru_cache
from math import ceil
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tokgraph.base.progress import progress
from tokgraph.graphs.dataset import GraphBatch
from tokgraph.graphs.networks import Ensemble, logsumexp_pool
from tokgraph.learning.examples import Examples, Fold
from tokgraph.learning.names import name_vectors
from tokgraph.learning.training import Fit, out_of_fold
from tokgraph.recipes.settings import TrainSettings

NAME_WEIGHT = 8  # the length of a class's name in its token weights, which the labels can overrule
SCALE = 0.5  # of the pooled scores; the less, the more a class's best token alone decides
TOKEN_PENALTY, TEXT_PENALTY, BIAS_PENALTY = 0.03, 0.3, 1.0  # L2, against the summed loss
STEPS, LEAST_EPOCHS, BATCH_TOKENS, LEARNING_RATE = 25, 3, 8192, 0.05


class Readouts(NamedTuple):
    """One without the texts of each fold, and a last one from all texts."""

    token_weight: Tensor  # [readouts, classes, width]
    text_weight: Tensor  # the same, for the mean token
    bias: Tensor  # [readouts, classes]

    def __call__(self, tokens: Tensor, vectors: Tensor, graph: Tensor) -> Tensor:
        """Logits, [readouts, graphs, classes]."""
        pooled = logsumexp_pool(tokens @ self.token_weight.flatten(0, 1).T, graph, len(vectors))
        logits = SCALE * pooled + vectors @ self.text_weight.flatten(0, 1).T + self.bias.flatten()
        return logits.unflatten(1, self.bias.shape).transpose(0, 1)

    def add_to(self, network: Ensemble, weight: Tensor | float) -> None:
        """Put in the last one. Its linear terms join the linear path."""
        network.token_weight.copy_(self.token_weight[-1])
        network.readout_weight.fill_(SCALE * weight)
        network.linear.weight.data += float(weight) * self.text_weight[-1]
        network.linear.bias.data += float(weight) * self.bias[-1]


def readout_inputs(network: Ensemble, scaled: GraphBatch) -> tuple[Tensor, Tensor, Tensor]:
    """Tokens and mean tokens with each layer at length 1, and each token's graph."""
    return network.unit_layers(scaled.x), network.text_vectors(scaled), scaled.graph


def train_readouts(
    network: Ensemble, examples: Examples, folds: list[Fold], names: Sequence[np.ndarray]
) -> Readouts:
    """All in one pass over the texts, each with the sample weights of its own."""
    graphs, task, device = examples.graphs, examples.task, network.token_mean.device
    targets, everything = torch.from_numpy(examples.targets).to(device), np.arange(len(graphs))
    sample_weight = torch.zeros(len(folds) + 1, len(graphs))
    for own, rows in zip(sample_weight, [*(fold.train for fold in folds), everything], strict=True):
        own[rows] = torch.from_numpy(task.sample_weight(examples.targets[rows]))
    sample_weight = sample_weight.to(device)
    n_batches = min(ceil(sum(map(len, graphs.features)) / BATCH_TOKENS), len(graphs))
    batches = np.array_split(everything, n_batches)

    @lru_cache(8)
    def inputs(n: int) -> tuple[Tensor, Tensor, Tensor]:
        return readout_inputs(network, network.scaled(graphs.batch(batches[n].tolist(), device)))

    zeros = torch.zeros(len(sample_weight), *network.token_weight.shape, device=device)
    named = zeros + NAME_WEIGHT * name_vectors(network, names).to(device) if names else zeros
    # Some names are near every token. And with several labels, most classes are absent.
    level = Readouts(named[:1], zeros[:1], zeros[:1, :, 0])(*inputs(0)).mean(1)
    start = Readouts(named, zeros, -2 - level.expand(len(zeros), -1))
    readouts = Readouts(*(part.clone().requires_grad_() for part in start))

    # With no other path beside it, it is worth fitting closer.
    steps = max(STEPS, LEAST_EPOCHS * n_batches) * (1 if network.members else 2)
    optimizer = torch.optim.Adam(readouts, LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.1, steps)
    with progress("Training", steps, "steps") as bar:
        for step in range(steps):
            rows = batches[n := step % n_batches]
            losses = torch.stack([task.loss(own, targets[rows]) for own in readouts(*inputs(n))])
            tokens, texts, bias = (now - then for now, then in zip(readouts, start, strict=True))
            penalty = (
                TOKEN_PENALTY * tokens.square().sum()
                + TEXT_PENALTY * texts.square().sum()
                + BIAS_PENALTY * (bias - bias.mean(1, keepdim=True)).square().sum()
            )
            optimizer.zero_grad()
            (n_batches * (sample_weight[:, rows] * losses).sum() + penalty).backward()
            optimizer.step()
            schedule.step()
            bar.update()
    return Readouts(*(part.detach() for part in readouts))


def fit_readout(
    examples: Examples,
    n_layers: int,
    settings: TrainSettings,
    device: str,
    names: Sequence[np.ndarray],
) -> Fit:
    """The readout alone, as for several labels per text."""
    graphs, folds = examples.graphs, examples.folds(settings.folds)
    network = Ensemble(graphs.width, n_layers, examples.targets.shape[1], settings).to(device)
    network.standardize([graphs])
    readouts = train_readouts(network, examples, folds, names)
    for values in network.linear.parameters():
        values.data.zero_()
    readouts.add_to(network, 1.0)
    parts = (readouts(*readout_inputs(network, network.scaled(b))) for b in graphs.batches(device))
    by_fold = torch.cat([part.cpu() for part in parts], dim=1)
    logits = torch.cat([by_fold[n, fold.validation] for n, fold in enumerate(folds)])
    return out_of_fold(network, [], folds, logits)
