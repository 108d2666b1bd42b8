"""Training the ensemble's graph networks, each without the texts of its fold."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from math import ceil
from typing import Any

import numpy as np
import torch

from tokgraph.base.progress import progress
from tokgraph.graphs.dataset import TokenGraphs
from tokgraph.graphs.networks import Ensemble, predict_logits
from tokgraph.learning.examples import Examples, Fold
from tokgraph.learning.training import Curve, mean_curve, train_epochs, validate
from tokgraph.recipes.settings import TrainSettings

USUAL_TEXTS = (50, 1300)  # the numbers of training texts that `epochs` is meant for


def train_members(
    network: Ensemble, examples: Examples, folds: list[Fold], settings: TrainSettings
) -> Curve:
    """Returns the mean learning curve."""
    curves, n = [], len(folds[0].train)
    # More passes over a handful of texts, and fewer, with larger steps, over thousands.
    epochs = ceil(settings.epochs * np.clip(n, *USUAL_TEXTS) / n)
    changes = {"epochs": epochs, "batch_size": max(settings.batch_size, n // 64)}
    settings = settings.model_copy(update=changes)
    with progress("Training", epochs * len(folds), "epochs") as bar:
        for member, fold in zip(network.members, folds, strict=True):
            train, validation = (_scaled(network, examples.subset(rows)) for rows in fold)
            curve = []
            for epoch, loss in enumerate(train_epochs(member, train, settings), 1):
                if len(fold.validation):
                    scores = validate(predict_logits(member, validation.graphs), validation)
                    curve.append({"epoch": epoch, "train_loss": loss, **scores})
                bar.update()
            curves.append(curve)
    return mean_curve([curve for curve in curves if curve])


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


def _scaled(network: Ensemble, examples: Examples) -> Examples:
    graphs = TokenGraphs(_Scaled(network, examples.graphs.features), examples.graphs.edges)
    return replace(examples, graphs=graphs)
