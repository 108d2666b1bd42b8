"""Fitting the ensemble by cross-validation, so that every label both trains and validates.

Each fold trains a graph network and a linear classifier without its own texts. Their logits for
those texts then set the weight of each in the sum.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tokgraph.graphs.dataset import TokenGraphs
from tokgraph.graphs.networks import Ensemble
from tokgraph.learning import linear
from tokgraph.learning.examples import Examples, Fold
from tokgraph.learning.linear import Linear, summed
from tokgraph.learning.members import train_members
from tokgraph.learning.names import Prompts, name_classifier, name_vectors
from tokgraph.learning.self_training import MIN_UNLABELLED, Pool
from tokgraph.learning.training import Fit
from tokgraph.model.task import Task
from tokgraph.recipes.settings import TrainSettings

INPUT_SIZE = 0.35  # graph networks generalise better from small inputs
MANY_TEXTS = 1000  # from here on, logistic regression adds to discriminant analysis


class Crossfitted(NamedTuple):
    """One kind of linear classifier."""

    final: Linear
    by_fold: list[Linear]


class Folded(NamedTuple):
    """The labelled texts as the linear path sees them."""

    vectors: Tensor
    targets: Tensor
    folds: list[Fold]
    task: Task

    def crossfit(self, fit: Callable[[Tensor, Tensor], Linear]) -> Crossfitted:
        by_fold = [fit(self.vectors[fold.train], self.targets[fold.train]) for fold in self.folds]
        return Crossfitted(fit(self.vectors, self.targets), by_fold)

    def stack(
        self, by_member: Tensor, linears: list[Crossfitted], prior: list[float]
    ) -> tuple[Tensor, Tensor]:
        """Weights for the graph networks and each linear classifier, and the out-of-fold sum."""
        parts = []  # per fold, [classifiers, its validation texts, classes]
        for n, (_, rows) in enumerate(self.folds):
            own = [kind.by_fold[n](self.vectors[rows]) for kind in linears]
            parts.append(torch.stack([by_member[n, rows], *own]))
        logits = torch.cat(parts, dim=1)
        targets = torch.cat([self.targets[fold.validation] for fold in self.folds])
        weights = linear.stacking_weights(logits, targets, self.task, torch.tensor(prior))
        return weights, torch.einsum("p,pnc->nc", weights, logits)


def fit_crossfit(
    examples: Examples,
    n_layers: int,
    settings: TrainSettings,
    device: str,
    names: Sequence[np.ndarray],
    unlabelled: Iterable[TokenGraphs],
    prompts: Prompts = (),
) -> Fit:
    graphs, folds = examples.graphs, examples.folds(settings.folds)
    network = Ensemble(graphs.width, n_layers, examples.targets.shape[1], settings).to(device)

    # Scale the features, and weigh the encoder's layers.
    network.standardize(graphs)
    vectors = network.vectors(graphs)
    scales = linear.layer_scales(vectors, torch.from_numpy(examples.labels), n_layers)
    network.token_scale /= INPUT_SIZE * scales.to(device)
    data = Folded(vectors.mul_(scales), torch.from_numpy(examples.targets), folds, examples.task)

    # Fit each fold's classifiers, and weigh them by the texts that they did not see.
    curve = train_members(network, examples, folds, settings)
    by_member = network.all_parts([graphs])[1]
    others, others_by_member = network.all_parts(unlabelled)
    named = name_vectors(network, names) * scales if names else None
    linears = [data.crossfit(partial(linear.fit_discriminant, names=named))]
    if len(vectors) >= MANY_TEXTS:
        linears.append(data.crossfit(partial(linear.fit_logistic, task=data.task)))
    if prompts:
        weight, bias = name_classifier(network, prompts, torch.cat([vectors / scales, others]))
        by_name = Linear(weight / scales[:, None], bias)
        linears.append(Crossfitted(by_name, [by_name] * len(folds)))
    weights, logits = data.stack(by_member, linears, [1.0] * (1 + len(linears)))

    # Add a student of unlabelled texts. Its share comes out of the linear classifiers' alone.
    if len(others) >= MIN_UNLABELLED:
        student, share = _self_train(data, linears, weights, others.mul_(scales), others_by_member)
        prior = [1.0, *[1 - share] * len(linears), share * len(linears)]
        linears.append(student)
        weights, logits = data.stack(by_member, linears, prior)

    # Put the weighted sum into the network.
    final = summed([kind.final for kind in linears], weights[1:])
    network.linear.load_state_dict({"weight": final.weight.T * scales, "bias": final.bias})
    network.graph_weight.fill_(weights[0])
    rows = np.concatenate([fold.validation for fold in folds])
    unseen = np.concatenate([~np.isin(fold.validation, fold.train) for fold in folds])
    return Fit(network, curve, rows[unseen], logits.numpy()[unseen], logits.numpy()[unseen])


def _self_train(
    data: Folded, linears: list[Crossfitted], weights: Tensor, others: Tensor, by_member: Tensor
) -> tuple[Crossfitted, float]:
    """The student, and how far neighbours agree. Each fold teaches its own, to validate it."""
    pool, students, agreements = Pool(others), [], []
    for n, (rows, _) in enumerate(data.folds):
        own = summed([kind.by_fold[n] for kind in linears], weights[1:])
        teacher = weights[0] * by_member[n] + own(others)
        agreements.append(pool.agreement(teacher))
        labelled = data.vectors[rows], data.targets[rows]
        students.append(pool.student(teacher, agreements[-1], *labelled, data.task))
    mean = summed(students, torch.ones(len(students)) / len(students))
    return Crossfitted(mean, students), float(np.mean(agreements))
