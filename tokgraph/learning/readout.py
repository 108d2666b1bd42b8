"""Fitting a readout per class, which starts from the class's name. For several labels per text."""

from collections.abc import Sequence
from copy import deepcopy
from functools import lru_cache
from math import ceil

import numpy as np
import torch

from tokgraph.base.progress import progress
from tokgraph.graphs.networks import ClassReadout, predict_logits
from tokgraph.learning.examples import Examples
from tokgraph.learning.names import name_vectors
from tokgraph.learning.training import Fit
from tokgraph.recipes.settings import TrainSettings

NAME_WEIGHT = 6  # the length of a class's name in its token weights, which the labels can overrule
TOKEN_PENALTY, TEXT_PENALTY, BIAS_PENALTY = 0.03, 0.3, 1.0  # L2, against the summed loss
STEPS, LEAST_EPOCHS, BATCH_TOKENS, LEARNING_RATE = 60, 4, 8192, 0.05


def fit_readout(
    examples: Examples,
    n_layers: int,
    settings: TrainSettings,
    device: str,
    names: Sequence[np.ndarray],
) -> Fit:
    """The network learns from all the texts. One per fold gives the held-out logits."""
    start = ClassReadout(examples.graphs.width, n_layers, examples.targets.shape[1]).to(device)
    start.standardize(examples.graphs)
    if names:
        start.token_weight.data.copy_(NAME_WEIGHT * name_vectors(start, names))
    held_out, logits = [np.zeros(0, int)], [examples.targets[:0]]
    with progress("Training", settings.folds + 1, "fits") as bar:
        for train, validation in examples.folds(settings.folds):
            if len(unseen := np.setdiff1d(validation, train)):
                network = _trained(start, examples.subset(train))
                logits.append(predict_logits(network, examples.graphs.subset(unseen)).numpy())
                held_out.append(unseen)
            bar.update()
        network = _trained(start, examples)
    return Fit(network, [], np.concatenate(held_out), *[np.concatenate(logits)] * 2)


def _trained(start: ClassReadout, train: Examples) -> ClassReadout:
    network, device = deepcopy(start), start.bias.device
    n_batches = ceil(sum(map(len, train.graphs.features)) / BATCH_TOKENS)
    batches = np.array_split(np.arange(len(train.targets)), min(n_batches, len(train.targets)))
    inputs = lru_cache(8)(lambda n: network.inputs(train.graphs.batch(batches[n].tolist(), device)))
    targets = torch.from_numpy(train.targets).to(device)
    sample_weight = torch.from_numpy(train.task.sample_weight(train.targets)).to(device)

    with torch.no_grad():  # most classes are absent from most texts
        network.bias.fill_(-2 - network.read(*inputs(0)).mean())
    steps = max(STEPS, LEAST_EPOCHS * len(batches))
    optimizer = torch.optim.Adam(network.parameters(), LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.1, steps)
    for step in range(steps):
        rows = batches[n := step % len(batches)]
        losses = sample_weight[rows] * train.task.loss(network.read(*inputs(n)), targets[rows])
        penalty = (
            TOKEN_PENALTY * (network.token_weight - start.token_weight.data).square().sum()
            + TEXT_PENALTY * network.text_weight.square().sum()
            + BIAS_PENALTY * (network.bias - network.bias.mean()).square().sum()
        )
        optimizer.zero_grad()
        (len(targets) * losses.mean() + penalty).backward()
        optimizer.step()
        schedule.step()
    return network
