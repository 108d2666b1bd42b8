"""A trained classifier: its network, and all that is needed to make its input."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from tokgraph.base.progress import progress
from tokgraph.encoding.spec import EncoderSpec
from tokgraph.learning.crossfit import fit_crossfit
from tokgraph.learning.ensemble import Ensemble
from tokgraph.learning.examples import Examples
from tokgraph.learning.gat import GraphNetwork
from tokgraph.learning.graphs import TokenGraphs
from tokgraph.learning.holdout import fit_holdout
from tokgraph.learning.training import Fit, predict_logits, seeded
from tokgraph.learning.trust import Trust, fit_trust
from tokgraph.learning.vectors import mean_vectors
from tokgraph.metrics import wilson_interval
from tokgraph.settings import Recipe, Seed, Settings, TrainSettings


class Estimate(Settings):
    """Accuracy on labelled texts that were held out, with its 95% interval."""

    accuracy: float
    low: float
    high: float
    n: int

    def __str__(self) -> str:
        return (
            f"{self.accuracy:.0%} (95% interval {self.low:.0%} to {self.high:.0%}, "
            f"from {self.n:,} held-out texts)"
        )


class Provenance(Settings):
    """How a model came to be."""

    recipe: Recipe
    seed: Seed
    n_labelled: int
    estimate: Estimate | None


@dataclass
class Model:
    classes: list[Any]
    encoder: EncoderSpec
    about: Provenance
    network: Any  # a GraphNetwork or an Ensemble
    trust: Trust | None  # None if no text could be held out

    @property
    def n_hops(self) -> int:
        return self.about.recipe.graph.n_hops

    def probabilities(self, graphs: TokenGraphs) -> np.ndarray:
        return torch.from_numpy(self.logits(graphs)).softmax(1).numpy()

    def logits(self, graphs: TokenGraphs) -> np.ndarray:
        """Shape [graphs, classes]. A text with no tokens favours no class."""
        logits = predict_logits(self.network, graphs).double()
        logits[[len(nodes) == 0 for nodes in graphs.features]] = 0
        return logits.numpy()


def build_network(encoder: EncoderSpec, n_classes: int, settings: TrainSettings) -> nn.Module:
    if settings.method == "crossfit":
        return Ensemble(encoder.width, len(encoder.layers), n_classes, settings)
    return GraphNetwork(encoder.width, n_classes, settings)


def fit_model(
    examples: Examples,
    classes: list[Any],
    encoder: EncoderSpec,
    recipe: Recipe,
    seed: int,
    names: Sequence[np.ndarray] = (),
    unlabelled: Iterable[TokenGraphs] = (),
) -> tuple[Model, Fit]:
    """The one way to a model, for the pipeline, the commands and the estimator.

    `names` holds the features of each class's name, or nothing.
    """
    with seeded(seed), torch.enable_grad():
        if recipe.train.method == "crossfit":
            fit = fit_crossfit(examples, len(encoder.layers), recipe.train, names, unlabelled)
        else:
            fit = fit_holdout(examples, recipe.train)
    about = Provenance(
        recipe=recipe,
        seed=seed,
        n_labelled=len(examples.labels),
        estimate=_estimate(fit, examples.labels),
    )
    model = Model(classes, encoder, about, fit.network, trust=None)
    if len(fit.checked):
        # The holdout's guesses are from other epochs than the one kept, and so less or more sure.
        crossfit, held = recipe.train.method == "crossfit", examples.graphs.subset(fit.checked)
        sure = (fit.guesses if crossfit else model.probabilities(held)).max(1)
        vectors = mean_vectors(examples.graphs.features, encoder)
        model.trust = fit_trust(examples, vectors, fit.checked, sure)
    return model, fit


def best_guesses(
    models: Sequence[Model], chunks: Iterable[TokenGraphs], n_texts: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each model's class numbers and confidences, from one pass over the texts."""
    predicted = np.zeros((len(models), n_texts), np.int16)
    confidence = np.zeros((len(models), n_texts), np.float32)
    start = 0
    with progress("Predicting", n_texts) as bar:
        for graphs in chunks:
            rows = slice(start, start := start + len(graphs))
            for n, model in enumerate(models):
                chances = model.probabilities(graphs)
                predicted[n, rows], confidence[n, rows] = chances.argmax(1), chances.max(1)
            bar.update(len(graphs))
    return list(zip(predicted, confidence, strict=True))


def _estimate(fit: Fit, labels: np.ndarray) -> Estimate | None:
    if not len(fit.checked):
        return None
    accuracy = float(np.mean(fit.guesses.argmax(1) == labels[fit.checked]))
    low, high = wilson_interval(accuracy, len(fit.checked))
    return Estimate(accuracy=accuracy, low=low, high=high, n=len(fit.checked))
