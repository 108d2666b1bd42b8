"""Training the ensemble's graph networks, each without the texts of its fold."""

from math import ceil

import numpy as np
import torch

from tokgraph.learning.ensemble import Ensemble
from tokgraph.learning.examples import Examples
from tokgraph.learning.folds import Fold
from tokgraph.learning.graphs import TokenGraphs
from tokgraph.learning.training import mean_curve, predict_logits, train_epochs, validation_scores
from tokgraph.progress import progress
from tokgraph.settings import TrainSettings

USUAL_TEXTS = (50, 1300)  # the numbers of training texts that `epochs` is meant for


def train_members(
    network: Ensemble, examples: Examples, folds: list[Fold], settings: TrainSettings
) -> list[dict[str, float]]:
    """Returns the mean learning curve."""
    graphs, curves = _scaled(network, examples.graphs), []
    n = len(folds[0].train)
    # More passes over a handful of texts, and fewer, with larger steps, over thousands.
    epochs = ceil(settings.epochs * np.clip(n, *USUAL_TEXTS) / n)
    changes = {"epochs": epochs, "batch_size": max(settings.batch_size, n // 64)}
    settings = settings.model_copy(update=changes)
    with progress("Training", epochs * len(folds), "epochs") as bar:
        for member, fold in zip(network.members, folds, strict=True):
            held, curve = graphs.subset(fold.held), []
            train, labels = graphs.subset(fold.train), examples.labels[fold.train]
            for epoch, loss in enumerate(train_epochs(member, train, labels, settings), 1):
                if len(held):
                    logits = predict_logits(member, held)
                    scores = validation_scores(logits, examples.labels[fold.held])
                    curve.append({"epoch": epoch, "train_loss": loss, **scores})
                bar.update()
            curves += [curve] if curve else []
    return mean_curve(curves)


def _scaled(network: Ensemble, graphs: TokenGraphs) -> TokenGraphs:
    """Scaled once for all epochs."""
    mean, scale = network.token_mean.cpu(), network.token_scale.cpu()
    features = [((torch.from_numpy(x) - mean) / scale).half().numpy() for x in graphs.features]
    return TokenGraphs(features, graphs.edges)
