"""The training loop that every recipe uses."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import dropout

from tokgraph.base.errors import TokgraphError
from tokgraph.learning.examples import Examples, Fold
from tokgraph.protocol.metrics import validation_scores
from tokgraph.recipes.settings import TrainSettings

Curve = list[dict[str, float]]  # per epoch: train_loss, validation_loss, validation_accuracy


@dataclass
class Fit:
    network: nn.Module
    curve: Curve
    held_out: np.ndarray  # the examples that were predicted without being trained on
    logits: np.ndarray  # theirs, [held out, classes], with no choice made on the same texts
    final_logits: np.ndarray  # theirs, as sure as the network that is kept


def out_of_fold(network: nn.Module, curve: Curve, folds: list[Fold], logits: Tensor) -> Fit:
    """From the logits of each fold's validation texts in turn."""
    rows = np.concatenate([fold.validation for fold in folds])
    unseen = np.concatenate([~np.isin(fold.validation, fold.train) for fold in folds])
    return Fit(network, curve, rows[unseen], logits.numpy()[unseen], logits.numpy()[unseen])


def train_epochs(network: nn.Module, train: Examples, settings: TrainSettings) -> Iterator[float]:
    """Train with Adam on shuffled batches, yielding the mean loss after each epoch."""
    device = next(network.parameters()).device
    targets = torch.from_numpy(train.targets).to(device)
    sample_weight = torch.from_numpy(train.task.sample_weight(train.targets)).to(device)
    optimizer = torch.optim.Adam(network.parameters(), settings.learning_rate, fused=True)
    for _ in range(settings.epochs):
        network.train()
        total = 0.0
        for rows in torch.randperm(len(targets)).split(settings.batch_size):
            batch = train.graphs.batch(rows.tolist(), device)
            if settings.input_dropout:  # whole features, which costs far less than single values
                batch.x.mul_(dropout(torch.ones_like(batch.x[:1]), settings.input_dropout))
            if settings.node_dropout:
                batch.x.mul_(torch.rand_like(batch.x[:, :1]) >= settings.node_dropout)
            loss = (train.task.loss(network(batch), targets[rows]) * sample_weight[rows]).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item() * len(rows)
        if not np.isfinite(total):
            raise TokgraphError("Training diverged. Lower train.learning_rate.")
        yield total / len(targets)


def validate(logits: Tensor, examples: Examples) -> dict[str, float]:
    """The examples' loss and accuracy, weighted as in training."""
    task, targets = examples.task, examples.targets
    losses = task.loss(logits, torch.from_numpy(targets)).numpy()
    right = (task.decide(task.probabilities(logits.numpy())) == targets).all(1)
    return validation_scores(losses, right, task.sample_weight(targets))


def mean_curve(curves: list[Curve]) -> Curve:
    return [
        {key: float(np.mean([point[key] for point in points])) for key in points[0]}
        for points in zip(*curves, strict=False)
    ]
