"""From texts in memory to a model, and from a model and texts to probabilities."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tokgraph.class_names import name_texts
from tokgraph.encoding.source import resolve_encoder
from tokgraph.encoding.tokenizer import TokenCounts
from tokgraph.errors import TokgraphError
from tokgraph.learning.crossfit import MIN_UNLABELLED
from tokgraph.learning.examples import Examples
from tokgraph.learning.graphs import TokenGraphs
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
    order = seeded_order(texts, labels, seed)
    ordered, classes = [texts[row] for row in order], sorted({labels[row] for row in order})
    places = {label: n for n, label in enumerate(classes)}
    encoder = loaded(spec)
    features = [rows for chunk in encoder.stream(ordered, counts, True) for rows in chunk]
    examples = Examples(
        TokenGraphs.from_features(features, recipe.graph.n_hops),
        np.array([places[labels[row]] for row in order]),
        copy_groups(ordered),
    )
    named = name_texts(classes) if recipe.train.class_names else []
    names = [rows for chunk in encoder.stream(named, remember=True) for rows in chunk]
    pool = [unlabelled[n] for n in draw_unlabelled(unlabelled, ordered, seed)]
    graphs = (
        TokenGraphs.from_features(chunk, recipe.graph.n_hops)
        for chunk in encoder.stream(pool, remember=remember_unlabelled)
    )
    model, _ = fit_model(examples, classes, spec, recipe, seed, names, graphs)
    notes = counts.notes(spec)
    if unlabelled and len(pool) < MIN_UNLABELLED:
        notes.append(f"The unlabelled texts were not used: it takes {MIN_UNLABELLED} new ones.")
    return model, notes


def text_graphs(
    model: Model, texts: Sequence[str], counts: TokenCounts | None = None, remember: bool = False
) -> Iterator[TokenGraphs]:
    for features in loaded(model.encoder).stream(texts, counts, remember):
        yield TokenGraphs.from_features(features, model.about.recipe.graph.n_hops)
