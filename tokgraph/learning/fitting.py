"""The one way to a model, for the pipeline, the commands and the estimator."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch

from tokgraph.base.errors import TokgraphError
from tokgraph.encoding.encoder import mean_vectors
from tokgraph.encoding.runtime import Runtime, device_memory, seeded
from tokgraph.encoding.stores import FeatureStore, stream_features
from tokgraph.graphs.dataset import TokenGraphs
from tokgraph.learning.crossfit import fit_crossfit
from tokgraph.learning.examples import Examples
from tokgraph.learning.holdout import fit_holdout
from tokgraph.learning.self_training import MIN_UNLABELLED
from tokgraph.learning.training import Fit
from tokgraph.model.abstention import TrustScale
from tokgraph.model.record import Estimate, Model, Provenance
from tokgraph.protocol.metrics import wilson_interval
from tokgraph.protocol.splits import copy_groups, draw_unlabelled, seeded_order
from tokgraph.recipes.settings import Recipe
from tokgraph.tokens.class_names import name_texts
from tokgraph.tokens.source import resolve_encoder
from tokgraph.tokens.spec import EncoderSpec
from tokgraph.tokens.tokenizer import TokenCounts


class Suspect(NamedTuple):
    """A labelled text, as seen by the part of the model that did not learn from it."""

    row: int  # its place among the texts given
    label: Any
    prediction: Any
    suspicion: float  # the probability of the best other class minus the label's, from -1 to 1


class Trained(NamedTuple):
    model: Model
    suspects: list[Suspect]  # all held-out texts, the most likely mislabelled first
    notes: list[str]  # for the user


def fit_texts(
    texts: Sequence[str],
    labels: Sequence[Any],
    recipe: Recipe,
    seed: int,
    runtime: Runtime,
    store: FeatureStore,
    unlabelled: Sequence[str] = (),
) -> Trained:
    """Train on checked texts and cleaned labels."""
    if unlabelled and recipe.train.method != "crossfit":
        raise TokgraphError(f"The {recipe.preset} recipe cannot use unlabelled texts. Use default.")
    spec, counts = resolve_encoder(**recipe.encoder.model_dump()), TokenCounts()
    order, n_hops = seeded_order(texts, labels, seed), recipe.graph.n_hops
    texts, labels = [texts[row] for row in order], [labels[row] for row in order]
    places = {label: n for n, label in enumerate(sorted(set(labels)))}
    classes, targets = list(places), Examples.task.targets([*map(places.get, labels)], len(places))

    features = [*chain(*stream_features(texts, spec, runtime, store, counts))]
    examples = Examples(TokenGraphs.from_features(features, n_hops), targets, copy_groups(texts))
    names = name_texts(classes) if recipe.train.class_names else []
    name_features = [*chain(*stream_features(names, spec, runtime, store))]
    notes = counts.notes(spec)

    pool = [unlabelled[n] for n in draw_unlabelled(unlabelled, texts, seed)]
    if unlabelled and len(pool) < MIN_UNLABELLED:
        pool = []
        notes.append(f"The unlabelled texts were not used: it takes {MIN_UNLABELLED} new ones.")
    train = recipe.train.model_copy(update={"unlabelled": bool(pool)})  # for the record
    recipe = recipe.model_copy(update={"train": train})
    chunks = stream_features(pool, spec, runtime, store)
    others = (TokenGraphs.from_features(chunk, n_hops) for chunk in chunks)

    model, fit = fit_model(examples, classes, spec, recipe, seed, runtime, name_features, others)
    predicted = model.task.labels(model.task.decide(fit.logits))
    suspicion = model.task.suspicion(model.task.probabilities(fit.logits), targets[fit.held_out])
    suspects = [
        Suspect(order[n], labels[n], classes[label], float(value))
        for n, label, value in zip(fit.held_out, predicted, suspicion, strict=True)
    ]
    return Trained(model, sorted(suspects, key=lambda one: (-one.suspicion, one.row)), notes)


@device_memory()
def fit_model(
    examples: Examples,
    classes: list[Any],
    encoder: EncoderSpec,
    recipe: Recipe,
    seed: int,
    runtime: Runtime,
    names: Sequence[np.ndarray] = (),
    unlabelled: Iterable[TokenGraphs] = (),
) -> tuple[Model, Fit]:
    """Train on graphs. `names` holds the features of each class's name, or nothing."""
    task, settings, device = examples.task, recipe.train, runtime.device
    with seeded(seed, device), torch.enable_grad():
        if settings.method == "crossfit":
            fit = fit_crossfit(examples, len(encoder.layers), settings, device, names, unlabelled)
        else:
            fit = fit_holdout(examples, settings, device)
    estimate = scale = None
    if n := len(fit.held_out):
        right = int(task.is_right(fit.logits, examples.targets[fit.held_out]).sum())
        low, high = wilson_interval(right, n)
        estimate = Estimate(accuracy=right / n, low=low, high=high, n=n)
        vectors = mean_vectors(examples.graphs.features, encoder)
        sure = task.confidence(task.probabilities(fit.final_logits.astype(float)))
        scale = TrustScale.fit(vectors, examples.targets, examples.groups, fit.held_out, sure)
    about = Provenance(recipe=recipe, seed=seed, n_labelled=len(examples.graphs), estimate=estimate)
    weights = {name: tensor.cpu().numpy() for name, tensor in fit.network.state_dict().items()}
    return Model(classes, encoder, about, weights, scale, task), fit
