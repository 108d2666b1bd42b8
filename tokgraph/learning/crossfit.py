"""Fitting the ensemble by cross-validation, so that every label both trains and judges.

Each fold trains one graph network and one linear classifier without its own texts. Their logits
for those texts then set the weight of each path and calibrate the sum.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
import torch
from torch import Tensor

from tokgraph.encoding.device import best_device
from tokgraph.learning.ensemble import Ensemble
from tokgraph.learning.examples import Examples
from tokgraph.learning.graphs import TokenGraphs
from tokgraph.learning.linear import Linear, fit_discriminant, layer_scales
from tokgraph.learning.self_training import Pool
from tokgraph.learning.stacking import stack_weights
from tokgraph.learning.training import (
    Fit,
    mean_curve,
    predict_logits,
    train_epochs,
    validation_scores,
)
from tokgraph.progress import progress
from tokgraph.settings import TrainSettings

USUAL_TEXTS = (50, 1300)  # the numbers of training texts that `epochs` is meant for
MIN_UNLABELLED = 100  # fewer say too little about where texts lie


@dataclass
class Fold:
    train: np.ndarray
    held: np.ndarray


def fit_crossfit(
    examples: Examples,
    n_layers: int,
    settings: TrainSettings,
    names: Sequence[np.ndarray],
    unlabelled: Iterable[TokenGraphs],
) -> Fit:
    graphs, labels = examples.graphs, torch.from_numpy(examples.labels)
    network = Ensemble(graphs.width, n_layers, examples.n_classes, settings)
    _set_scaling(network, graphs)
    network.to(best_device())
    folds = _folds(examples, settings.folds)
    held = np.concatenate([fold.held for fold in folds])
    curve = _train_members(network, examples, folds, settings)

    vectors, by_member = _parts(network, [graphs])
    scales = layer_scales(vectors, labels, n_layers)
    vectors *= scales
    named = _name_vectors(network, names) * scales if names else None
    by_fold = [fit_discriminant(vectors[f.train], labels[f.train], named) for f in folds]
    linears = [fit_discriminant(vectors, labels, named)]
    out_of_fold = [
        torch.cat([logits[fold.held] for logits, fold in zip(by_member, folds, strict=True)]),
        _out_of_fold(by_fold, folds, vectors),
    ]
    weights = stack_weights(torch.stack(out_of_fold), labels[held])

    others, others_by_member = _parts(network, unlabelled)
    if len(others) >= MIN_UNLABELLED:
        pool, students = Pool(others.mul_(scales)), []
        for fold, linear, logits in zip(folds, by_fold, others_by_member, strict=True):
            answers = pool.smoothed(weights[0] * logits + weights[1] * linear(others)).argmax(1)
            students.append(pool.student(answers, vectors[fold.train], labels[fold.train]))
        linears.append(_summed(students, [1 / len(students)] * len(students)))
        out_of_fold.append(_out_of_fold(students, folds, vectors))
        weights = stack_weights(torch.stack(out_of_fold), labels[held])

    linear = _summed(linears, weights[1:].tolist())
    network.linear.load_state_dict({"weight": linear.weight.T * scales, "bias": linear.bias})
    network.graph_weight.fill_(weights[0])
    guesses = torch.einsum("e,enc->nc", weights, torch.stack(out_of_fold)).softmax(1).numpy()
    honest = not np.isin(folds[0].held, folds[0].train).any()
    return Fit(network, curve, held if honest else held[:0], guesses if honest else guesses[:0])


def _folds(examples: Examples, n_folds: int) -> list[Fold]:
    numbers = examples.folds(n_folds)
    # A class that lies in one fold is never held out: nothing would be left to learn it from.
    for label in range(examples.n_classes):
        if len(set(numbers[examples.labels == label])) == 1:
            numbers[examples.labels == label] = -1
    if numbers.max() < 0:
        return [Fold(np.arange(len(numbers)), np.arange(len(numbers)))] * n_folds
    return [
        Fold(np.flatnonzero(numbers != n), np.flatnonzero(numbers == n)) for n in range(n_folds)
    ]


def _set_scaling(network: Ensemble, graphs: TokenGraphs) -> None:
    """Standardise the features, with every text counting the same, however long."""
    moments = torch.zeros(2, graphs.width, dtype=torch.float64)
    texts = [rows for rows in graphs.features if len(rows)]
    for rows in texts:
        x = torch.from_numpy(rows).double()
        moments += torch.stack([x.mean(0), x.square().mean(0)]) / len(texts)
    deviation = (moments[1] - moments[0].square()).clamp(min=0).sqrt().view(network.n_layers, -1)
    # Some encoders have nearly constant features, whose rounding noise must not be blown up.
    floor = 0.1 * deviation.mean(1, keepdim=True) + 1e-6
    network.token_mean.copy_(moments[0])
    network.token_scale.copy_((deviation + floor).flatten())


def _train_members(
    network: Ensemble, examples: Examples, folds: list[Fold], settings: TrainSettings
) -> list[dict[str, float]]:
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


@torch.no_grad()
def _parts(network: Ensemble, chunks: Iterable[TokenGraphs]) -> tuple[Tensor, Tensor]:
    network.eval()
    parts = [network.parts(b) for graphs in chunks for b in graphs.batches(best_device())]
    if not parts:
        return torch.empty(0), torch.empty(0)
    vectors, logits = zip(*parts, strict=True)
    return torch.cat(vectors).cpu(), torch.cat(logits, dim=1).cpu()


def _name_vectors(network: Ensemble, names: Sequence[np.ndarray]) -> Tensor:
    """Only how the names differ says something; all of them differ from texts in the same way."""
    vectors, _ = _parts(network, [TokenGraphs.from_features(names, 0)])
    return network.unit_layers(vectors - vectors.mean(0))


def _out_of_fold(linears: list[Linear], folds: list[Fold], vectors: Tensor) -> Tensor:
    return torch.cat([linear(vectors[f.held]) for linear, f in zip(linears, folds, strict=True)])


def _summed(linears: list[Linear], weights: list[float]) -> Linear:
    factors = torch.tensor(weights)
    return Linear(*(torch.stack(parts, -1) @ factors for parts in zip(*linears, strict=True)))
