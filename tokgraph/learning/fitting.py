"""The one way to a model, for the pipeline, the commands and the estimator."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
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
from tokgraph.learning.names import Prompts, fit_names, with_stand_ins
from tokgraph.learning.readout import fit_readout
from tokgraph.learning.self_training import MIN_UNLABELLED
from tokgraph.learning.training import Fit
from tokgraph.model.record import Model, Provenance
from tokgraph.model.task import MultiLabel, SingleLabel, Task
from tokgraph.protocol.splits import draw_unlabelled, near_copy_groups, seeded_order, text_rank
from tokgraph.recipes.settings import Recipe
from tokgraph.tables.labels import check_classes, has_several, label_set
from tokgraph.tokens.class_names import TEMPLATES, class_prompts, name_texts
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
    at_random: Sequence[bool | None] = (),
    descriptions: Mapping[Any, str] | None = None,
) -> Trained:
    """Train on checked texts and cleaned labels, with a tuple for several labels or for none.

    `at_random` says how `suggest` came by each text, or None. `descriptions` has every class, if
    they were listed.
    """
    task: Task = MultiLabel() if has_several(labels) else SingleLabel()
    if isinstance(task, MultiLabel):
        labels = [label if label is None else label_set(label) for label in labels]
    spec, n_hops = resolve_encoder(**recipe.encoder.model_dump()), recipe.graph.n_hops
    order, notes = _readable_rows(
        seeded_order(texts, labels, seed), texts, labels, spec, descriptions
    )
    texts, labels = [texts[row] for row in order], [labels[row] for row in order]
    classes = sorted(descriptions or {one for label in labels for one in label_set(label)})
    pool = [unlabelled[n] for n in draw_unlabelled(unlabelled, texts, seed)]
    if not texts:  # the first chunk then sets the features' scale, so it must be a sample
        pool.sort(key=lambda text: text_rank(text, seed))
    recipe = _recipe_as_used(recipe, task, len(texts), len(pool), bool(descriptions))
    if unlabelled and not recipe.train.unlabelled:
        why = f"it takes {MIN_UNLABELLED} new ones, and one label per text"
        notes.append(f"The unlabelled texts were not used: {why}.")

    def encoded(some: Sequence[str]) -> list[np.ndarray]:
        return [*chain(*stream_features(some, spec, runtime, store))]

    graphs = TokenGraphs.from_features(encoded(texts), n_hops)
    targets = task.targets(task.numbers(labels, classes), len(classes))
    origins = enumerate(at_random[row] for row in order) if at_random else ()
    suggested = {n: bool(drawn) for n, drawn in origins if drawn is not None}
    examples = Examples(graphs, targets, near_copy_groups(texts, labels), task, suggested)

    # Codes with no description say nothing, which matters only to a class that has no example.
    needed = isinstance(task, SingleLabel) and not targets.any(0).all()
    if descriptions and (needed or name_texts(classes) or any(descriptions.values())):
        names, prompts = _described({label: descriptions[label] for label in classes}, encoded)
    else:
        names, prompts = encoded(name_texts(classes) if recipe.train.class_names else []), []
    chunks = stream_features(pool if recipe.train.unlabelled else [], spec, runtime, store)
    others = (TokenGraphs.from_features(chunk, n_hops) for chunk in chunks)

    model, fit = fit_model(examples, classes, spec, recipe, seed, runtime, names, others, prompts)
    model.about = model.about.model_copy(update={"encoder_digest": known_digest(spec)})
    return Trained(model, _suspects(model, examples, fit, order), notes)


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
    prompts: Prompts = (),
) -> tuple[Model, Fit]:
    """Train on graphs. `names` holds the features of each class's name, or nothing."""
    task, settings, device = examples.task, recipe.train, runtime.device
    n_layers = len(encoder.layers)
    about = Provenance(recipe=recipe, seed=seed, n_labelled=len(examples.graphs), estimate=None)
    with seeded(seed, device), torch.enable_grad():
        if not about.n_labelled:
            fit = fit_names(prompts, n_layers, unlabelled)
        elif settings.method == "readout":
            fit = fit_readout(examples, n_layers, settings, device, names)
        elif settings.method == "crossfit":
            examples = with_stand_ins(examples, prompts, recipe.graph.n_hops)
            fit = fit_crossfit(examples, n_layers, settings, device, names, unlabelled, prompts)
        else:
            fit = fit_holdout(examples, settings, device)
        if isinstance(task, MultiLabel):
            calibration, task = held_out.calibrate_several(examples, fit)
        else:
            calibration = held_out.calibrate(examples, fit, settings.balanced)
    weights = {name: tensor.cpu().numpy() for name, tensor in fit.network.state_dict().items()}
    model = Model(classes, encoder, about, weights, None, calibration, task)
    model.about = about.model_copy(update={"estimate": held_out.estimate(model, examples, fit)})
    model.trust_scale = held_out.trust_scale(model, examples, fit)
    return model, fit


def _described(
    descriptions: Mapping[Any, str], encoded: Callable[[list[str]], list[np.ndarray]]
) -> tuple[list[np.ndarray], Prompts]:
    """The features of each class's name and description together, and those of its prompts."""
    worded = class_prompts(descriptions)
    features = iter(encoded([*chain(*worded)]))
    prompts = [[rows for rows in islice(features, len(own)) if len(rows)] for own in worded]
    return [np.concatenate([own[0], *own[len(TEMPLATES) :][:1]]) for own in prompts], prompts


def _recipe_as_used(
    recipe: Recipe, task: Task, n_texts: int, n_others: int, listed: bool
) -> Recipe:
    """The data decides the method, and whether unlabelled texts are used. Both are recorded."""
    method, several = recipe.train.method, isinstance(task, MultiLabel)
    if method == "holdout" and (n_others or listed):
        what = "unlabelled texts" if n_others else "a list of classes"
        raise TokgraphError(f"The {recipe.preset} recipe cannot use {what}. Use default.")
    if several and recipe.train.balanced:
        raise TokgraphError("--balanced (class_weight) is for one label per text.")
    if method == "crossfit" and (several or not n_texts):
        method = "readout"
    usable = n_others >= MIN_UNLABELLED and (method == "crossfit" or not n_texts)
    changes = {"method": method, "unlabelled": usable}
    return recipe.model_copy(update={"train": recipe.train.model_copy(update=changes)})


def _suspects(model: Model, examples: Examples, fit: Fit, rows: list[int]) -> list[Suspect]:
    assert model.calibration
    task, targets = model.task, examples.targets[fit.held_out]
    posterior = model.calibration.posterior(fit.logits, task)
    predicted, suspicion = task.suspicion(posterior, targets, model.shares)
    given, predicted = (
        task.answers(one, model.classes) for one in (task.labels(targets), predicted)
    )
    suspects = map(Suspect, (rows[n] for n in fit.held_out), given, predicted, suspicion.tolist())
    return sorted(suspects, key=lambda one: (-one.suspicion, one.row))


def _readable_rows(
    rows: list[int], texts: Sequence[str], labels: Sequence[Any], spec: EncoderSpec, listed: Any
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
        check_classes(*left, "Without its empty texts, the training data", listed)
        notes.append(f"Left out {count(counts.empty, 'text')} for being empty or having no tokens.")
    return kept, notes
