"""From texts in memory to a model, and to the graphs that a model reads."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tokgraph.base.errors import TokgraphError
from tokgraph.class_names import name_texts
from tokgraph.encoding.source import resolve_encoder
from tokgraph.encoding.spec import EncoderSpec
from tokgraph.encoding.tokenizer import TokenCounts
from tokgraph.learning.examples import Examples
from tokgraph.learning.graphs import TokenGraphs
from tokgraph.learning.self_training import MIN_UNLABELLED
from tokgraph.learning.splits import copy_groups, draw_unlabelled, seeded_order
from tokgraph.model import Model, fit_model
from tokgraph.settings import Recipe
from tokgraph.token_encoder import Keep, loaded


class Suspect(NamedTuple):
    """A labelled text, as judged by the part of the model that did not learn from it."""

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
    unlabelled: Sequence[str] = (),
    keep: Keep = "memory",
) -> Trained:
    """Train on checked texts and cleaned labels."""
    if unlabelled and recipe.train.method != "crossfit":
        raise TokgraphError(f"The {recipe.preset} recipe cannot use unlabelled texts. Use default.")
    spec, counts = resolve_encoder(**recipe.encoder.model_dump()), TokenCounts()
    order, n_hops = seeded_order(texts, labels, seed), recipe.graph.n_hops
    texts, labels = [texts[row] for row in order], [labels[row] for row in order]
    examples, classes = text_examples(texts, labels, spec, n_hops, counts, keep)
    names = loaded(spec).features(name_texts(classes) * recipe.train.class_names, keep=keep)
    pool = [unlabelled[n] for n in draw_unlabelled(unlabelled, texts, seed)]
    # The model records whether it used any.
    train = recipe.train.model_copy(update={"unlabelled": len(pool) >= MIN_UNLABELLED})
    recipe = recipe.model_copy(update={"train": train})
    graphs = text_graphs(pool * train.unlabelled, spec, n_hops, keep=keep)
    model, fit = fit_model(examples, classes, spec, recipe, seed, names, graphs)
    notes = counts.notes(spec)
    if unlabelled and not train.unlabelled:
        notes.append(f"The unlabelled texts were not used: it takes {MIN_UNLABELLED} new ones.")
    suspects = [
        Suspect(
            order[n], labels[n], classes[chances.argmax()], _suspicion(chances, examples.labels[n])
        )
        for n, chances in zip(fit.checked, fit.guesses, strict=True)
    ]
    return Trained(model, sorted(suspects, key=lambda one: (-one.suspicion, one.row)), notes)


def text_examples(
    texts: Sequence[str],
    labels: Sequence[Any],
    spec: EncoderSpec,
    n_hops: int,
    counts: TokenCounts | None = None,
    keep: Keep = "memory",
) -> tuple[Examples, list[Any]]:
    """The examples, in the order given, and the sorted classes."""
    places = {label: n for n, label in enumerate(sorted(set(labels)))}
    graphs = TokenGraphs.from_features(loaded(spec).features(texts, counts, keep), n_hops)
    numbers = np.array([places[label] for label in labels])
    return Examples(graphs, numbers, copy_groups(texts)), list(places)


def text_graphs(
    texts: Sequence[str],
    spec: EncoderSpec,
    n_hops: int,
    counts: TokenCounts | None = None,
    keep: Keep = None,
) -> Iterator[TokenGraphs]:
    for features in loaded(spec).stream(texts, counts, keep):
        yield TokenGraphs.from_features(features, n_hops)


def _suspicion(chances: np.ndarray, label: int) -> float:
    return float(np.delete(chances, label).max() - chances[label])
