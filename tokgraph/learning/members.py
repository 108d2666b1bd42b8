"""Training the ensemble's graph networks, each without the texts of its fold."""

from collections.abc import Sequence
from functools import lru_cache
from math import ceil
from typing import Any

import numpy as np
import torch

from tokgraph.base.progress import progress
from tokgraph.learning.ensemble import Ensemble
from tokgraph.learning.examples import Examples
from tokgraph.learning.folds import Fold
from tokgraph.learning.graphs import TokenGraphs
from tokgraph.learning.training import mean_curve, predict_logits, train_epochs, validation_scores
from tokgraph.settings import TrainSettings

USUAL_TEXTS = (50, 1300)  # the numbers of training texts that `epochs` is meant for


def train_members(
    network: Ensemble, examples: Examples, folds: list[Fold], settings: TrainSettings
) -> list[dict[str, float]]:
    """Returns the mean learning curve."""
    curves = []
    n = len(folds[0].train)
    # More passes over a handful of texts, and fewer, with larger steps, over thousands.
    epochs = ceil(settings.epochs * np.clip(n, *USUAL_TEXTS) / n)
    changes = {"epochs": epochs, "batch_size": max(settings.batch_size, n // 64)}
    settings = settings.model_copy(update=changes)
    with progress("Training", epochs * len(folds), "epochs") as bar:
        for member, fold in zip(network.members, folds, strict=True):
            held, curve = _scaled(network, examples.graphs.subset(fold.held)), []
            train = _scaled(network, examples.graphs.subset(fold.train))
            labels = examples.labels[fold.train]
            for epoch, loss in enumerate(train_epochs(member, train, labels, settings), 1):
                if len(held):
                    logits = predict_logits(member, held)
                    scores = validation_scores(logits, examples.labels[fold.held])
                    curve.append({"epoch": epoch, "train_loss": loss, **scores})
                bar.update()
            curves += [curve] if curve else []
    return mean_curve(curves)


class _Scaled(Sequence[np.ndarray]):
    """Features that are scaled when asked for. A few texts are scaled once; many are not copied."""

    def __init__(self, network: Ensemble, features: Sequence[np.ndarray]) -> None:
        mean, scale = network.token_mean.cpu(), network.token_scale.cpu()

        @lru_cache(maxsize=USUAL_TEXTS[1])
        def scaled(n: int) -> np.ndarray:
            return ((torch.from_numpy(features[n]) - mean) / scale).half().numpy()

        self._scaled, self._length = scaled, len(features)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, n: Any) -> Any:
        return self._scaled(n)


def _scaled(network: Ensemble, graphs: TokenGraphs) -> TokenGraphs:
    return TokenGraphs(_Scaled(network, graphs.features), graphs.edges)
