"""The one way to a model, for the pipeline, the commands and the estimator."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import psutil
import torch

from tokgraph.base.errors import TokgraphError
from tokgraph.base.progress import in_chunks
from tokgraph.base.wording import count
from tokgraph.encoding.runtime import Runtime, device_memory, seeded
from tokgraph.encoding.stores import FeatureStore, stream_features
from tokgraph.graphs.dataset import TokenGraphs
from tokgraph.learning import held_out
from tokgraph.learning.crossfit import fit_crossfit
from tokgraph.learning.examples import Examples
from tokgraph.learning.holdout import fit_holdout
from tokgraph.learning.self_training import MIN_UNLABELLED
from tokgraph.learning.training import Fit
from tokgraph.model.record import Model, Provenance
from tokgraph.protocol.splits import draw_unlabelled, near_copy_groups, seeded_order
from tokgraph.recipes.settings import Recipe
from tokgraph.tables.labels import check_classes
from tokgraph.tokens.class_names import name_texts
from tokgraph.tokens.source import known_digest, resolve_encoder
from tokgraph.tokens.spec import EncoderSpec
from tokgraph.tokens.tokenizer import TokenCounts, shared_tokenizer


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
    picked: Container[int] = (),
) -> Trained:
    """Train on checked texts and cleaned labels. The rows in `picked` are no random sample."""
    if unlabelled and recipe.train.method != "crossfit":
        raise TokgraphError(f"The {recipe.preset} recipe cannot use unlabelled texts. Use default.")
    spec, n_hops = resolve_encoder(**recipe.encoder.model_dump()), recipe.graph.n_hops
    order, notes = _readable_rows(seeded_order(texts, labels, seed), texts, labels, spec)
    texts, labels = [texts[row] for row in order], [labels[row] for row in order]
    places = {label: n for n, label in enumerate(sorted(set(labels)))}
    classes, targets = list(places), Examples.task.targets([*map(places.get, labels)], len(places))

    features = [*chain(*stream_features(texts, spec, runtime, store))]
    examples = Examples(
        TokenGraphs.from_features(features, n_hops),
        targets,
        near_copy_groups(texts, labels),
        picked=[n for n, row in enumerate(order) if row in picked],
    )
    names = name_texts(classes) if recipe.train.class_names else []
    name_features = [*chain(*stream_features(names, spec, runtime, store))]

    pool = [unlabelled[n] for n in draw_unlabelled(unlabelled, texts, seed)]
    if unlabelled and len(pool) < MIN_UNLABELLED:
        pool = []
        notes.append(f"The unlabelled texts were not used: it takes {MIN_UNLABELLED} new ones.")
    train = recipe.train.model_copy(update={"unlabelled": bool(pool)})  # for the record
    recipe = recipe.model_copy(update={"train": train})
    chunks = stream_features(pool, spec, runtime, store)
    others = (TokenGraphs.from_features(chunk, n_hops) for chunk in chunks)

    model, fit = fit_model(examples, classes, spec, recipe, seed, runtime, name_features, others)
    model.about = model.about.model_copy(update={"encoder_digest": known_digest(spec)})
    assert model.calibration
    posterior = model.calibration.posterior(fit.logits, model.task)
    predicted, suspicion = model.task.suspicion(posterior, targets[fit.held_out], model.shares)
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
        calibration = held_out.calibrate(examples, fit, settings.balanced)
    about = Provenance(recipe=recipe, seed=seed, n_labelled=len(examples.graphs), estimate=None)
    weights = {name: tensor.cpu().numpy() for name, tensor in fit.network.state_dict().items()}
    model = Model(classes, encoder, about, weights, None, calibration, task)
    model.about = about.model_copy(update={"estimate": held_out.estimate(model, examples, fit)})
    model.trust_scale = held_out.trust_scale(model, examples, fit)
    return model, fit


def _readable_rows(
    rows: list[int], texts: Sequence[str], labels: Sequence[Any], spec: EncoderSpec
) -> tuple[list[int], list[str]]:
    """Those that have tokens, and notes. Raises if their features would not fit in memory."""
    counts, tokenizer = TokenCounts(), shared_tokenizer(spec)
    chunks = in_chunks([texts[row] for row in rows], "Tokenizing")
    sizes = [text.n_nodes for chunk in chunks for text in tokenizer(chunk, counts)]
    needed, memory = 2 * spec.width * sum(sizes), psutil.virtual_memory().total
    if needed > 0.8 * memory:
        raise TokgraphError(
            f"The texts' features take {needed / 1e9:.1f} GB, and this machine has "
            f"{memory / 1e9:.1f}. Lower --max-length, or use fewer rows or the fast recipe."
        )
    kept = [row for row, size in zip(rows, sizes, strict=True) if size]
    notes = replace(counts, empty=0).notes(spec)
    if counts.empty:
        left = [texts[row] for row in kept], [labels[row] for row in kept]
        check_classes(*left, "Without its empty texts, the training data")
        notes.append(f"Left out {count(counts.empty, 'text')} for being empty or having no tokens.")
    return kept, notes
