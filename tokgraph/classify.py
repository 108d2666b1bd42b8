"""From texts in memory to a model, and to the graphs that a model reads."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tokgraph.class_names import name_texts
from tokgraph.encoding.source import resolve_encoder
from tokgraph.encoding.spec import EncoderSpec
from tokgraph.encoding.tokenizer import TokenCounts
from tokgraph.errors import TokgraphError
from tokgraph.learning.examples import Examples
from tokgraph.learning.graphs import TokenGraphs
from tokgraph.learning.self_training import MIN_UNLABELLED
from tokgraph.learning.splits import copy_groups, draw_unlabelled, seeded_order
from tokgraph.model import Model, fit_model
from tokgraph.settings import Recipe
from tokgraph.token_encoder import loaded


def fit_texts(
    texts: Sequence[str],
    labels: Sequence[Any],
    recipe: Recipe,
    seed: int,
    unlabelled: Sequence[str] = (),
    remember_unlabelled: bool = False,
) -> tuple[Model, list[str]]:
    """Train on checked texts and cleaned labels. Also returns notes for the user."""
    if unlabelled and recipe.train.method != "crossfit":
        raise TokgraphError(f"The {recipe.preset} recipe cannot use unlabelled texts. Use default.")
    spec, counts = resolve_encoder(**recipe.encoder.model_dump()), TokenCounts()
    order, n_hops = seeded_order(texts, labels, seed), recipe.graph.n_hops
    texts, labels = [texts[row] for row in order], [labels[row] for row in order]
    examples, classes = text_examples(texts, labels, spec, n_hops, counts)
    names = loaded(spec).features(name_texts(classes) if recipe.train.class_names else [])
    pool = [unlabelled[n] for n in draw_unlabelled(unlabelled, texts, seed)]
    # The model records whether it used any.
    train = recipe.train.model_copy(update={"unlabelled": len(pool) >= MIN_UNLABELLED})
    recipe = recipe.model_copy(update={"train": train})
    graphs = text_graphs(pool, spec, n_hops, remember=remember_unlabelled)
    model, _ = fit_model(examples, classes, spec, recipe, seed, names, graphs)
    notes = counts.notes(spec)
    if unlabelled and not train.unlabelled:
        notes.append(f"The unlabelled texts were not used: it takes {MIN_UNLABELLED} new ones.")
    return model, notes


def text_examples(
    texts: Sequence[str],
    labels: Sequence[Any],
    spec: EncoderSpec,
    n_hops: int,
    counts: TokenCounts | None = None,
) -> tuple[Examples, list[Any]]:
    """The examples, in the order given, and the sorted classes."""
    places = {label: n for n, label in enumerate(sorted(set(labels)))}
    graphs = TokenGraphs.from_features(loaded(spec).features(texts, counts), n_hops)
    numbers = np.array([places[label] for label in labels])
    return Examples(graphs, numbers, copy_groups(texts)), list(places)


def text_graphs(
    texts: Sequence[str],
    spec: EncoderSpec,
    n_hops: int,
    counts: TokenCounts | None = None,
    remember: bool = False,
) -> Iterator[TokenGraphs]:
    for features in loaded(spec).stream(texts, counts, remember):
        yield TokenGraphs.from_features(features, n_hops)
