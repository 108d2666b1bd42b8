"""From texts in memory to a model, and from a model and texts to probabilities."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tokgraph.encoding.source import resolve_encoder
from tokgraph.encoding.tokenizer import TokenCounts
from tokgraph.learning.examples import Examples
from tokgraph.learning.graphs import TokenGraphs
from tokgraph.learning.splits import copy_groups, seeded_order
from tokgraph.model import Model, fit_model
from tokgraph.settings import Recipe
from tokgraph.token_encoder import loaded


def fit_texts(
    texts: Sequence[str],
    labels: Sequence[Any],
    recipe: Recipe,
    seed: int,
    unlabelled: Sequence[str] = (),
) -> tuple[Model, list[str]]:
    """Train on checked texts and cleaned labels. Also returns notes for the user."""
    spec, counts = resolve_encoder(**recipe.encoder.model_dump()), TokenCounts()
    order = seeded_order(texts, labels, seed)
    ordered, classes = [texts[row] for row in order], sorted({labels[row] for row in order})
    places = {label: n for n, label in enumerate(classes)}
    features = [rows for chunk in loaded(spec).stream(ordered, counts, True) for rows in chunk]
    examples = Examples(
        TokenGraphs.from_features(features, recipe.graph.n_hops),
        np.array([places[labels[row]] for row in order]),
        copy_groups(ordered),
    )
    model, _ = fit_model(examples, classes, spec, recipe, seed)
    return model, counts.notes(spec)


def text_graphs(
    model: Model, texts: Sequence[str], counts: TokenCounts | None = None, remember: bool = False
) -> Iterator[TokenGraphs]:
    for features in loaded(model.encoder).stream(texts, counts, remember):
        yield TokenGraphs.from_features(features, model.about.recipe.graph.n_hops)
