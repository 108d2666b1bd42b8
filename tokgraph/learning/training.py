"""The training loop that every recipe uses."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, dropout

from tokgraph.base.errors import TokgraphError
from tokgraph.encoding.device import best_device
from tokgraph.learning.examples import class_weights
from tokgraph.learning.graphs import TokenGraphs
from tokgraph.settings import TrainSettings

Curve = list[dict[str, float]]  # per epoch: train_loss, validation_loss, validation_accuracy


@dataclass
class Fit:
    network: nn.Module
    curve: Curve
    checked: np.ndarray  # the examples that were predicted without being trained on
    guesses: np.ndarray  # the probabilities that they got, [checked, classes]


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Draw from `seed` inside the block, and leave the caller's generator as it was."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


def train_epochs(
    network: nn.Module, graphs: TokenGraphs, labels: np.ndarray, settings: TrainSettings
) -> Iterator[float]:
    """Train with Adam on shuffled batches, yielding the mean loss after each epoch."""
    device = best_device()
    targets = torch.from_numpy(labels).to(device)
    weights = torch.from_numpy(class_weights(labels)).to(device)
    optimizer = torch.optim.Adam(network.parameters(), settings.learning_rate, fused=True)
    for _ in range(settings.epochs):
        network.train()
        total = 0.0
        for rows in torch.randperm(len(labels)).split(settings.batch_size):
            batch = graphs.batch(rows.tolist(), device)
            if settings.input_dropout:  # whole features, which costs far less than single values
                batch.x.mul_(dropout(torch.ones_like(batch.x[:1]), settings.input_dropout))
            if settings.node_dropout:
                batch.x.mul_(torch.rand_like(batch.x[:, :1]) >= settings.node_dropout)
            logits = network(batch)
            loss = (cross_entropy(logits, targets[rows], reduction="none") * weights[rows]).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item() * len(rows)
        if not np.isfinite(total):
            raise TokgraphError("Training diverged. Lower train.learning_rate.")
        yield total / len(labels)


@torch.no_grad()
def predict_logits(network: nn.Module, graphs: TokenGraphs) -> Tensor:
    """Shape [graphs, classes], on the CPU."""
    network.eval()
    device = next(network.parameters()).device
    return torch.cat([network(batch) for batch in graphs.batches(device)]).cpu()


def validation_scores(logits: Tensor, labels: np.ndarray) -> dict[str, float]:
    """Accuracy and loss, with every class counting the same."""
    weights, targets = class_weights(labels), torch.from_numpy(labels)
    losses = cross_entropy(logits, targets, reduction="none").numpy()
    right = (logits.argmax(1) == targets).numpy()
    return {
        "validation_loss": float(np.average(losses, weights=weights)),
        # Rounded, so that the order of a sum cannot break a tie.
        "validation_accuracy": round(float(np.average(right, weights=weights.astype(float))), 6),
    }


class BestEpoch:
    """Higher accuracy wins, and ties go to the lower loss."""

    best = (-np.inf, -np.inf)

    def is_beaten(self, scores: dict[str, float]) -> bool:
        earlier = self.best
        self.best = max(earlier, (scores["validation_accuracy"], -scores["validation_loss"]))
        return self.best != earlier


def mean_curve(curves: list[Curve]) -> Curve:
    return [
        {key: float(np.mean([point[key] for point in points])) for key in points[0]}
        for points in zip(*curves, strict=False)
    ]
