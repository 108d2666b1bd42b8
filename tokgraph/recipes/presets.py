"""The recipes, each defined once. docs/recipes.md says why they are as they are."""

from collections.abc import Mapping
from typing import Any

from tokgraph.base.errors import TokgraphError
from tokgraph.base.settings import merged, validated
from tokgraph.recipes.settings import Recipe

# Donabauer and Kruschwitz (2025). Its graph and training values are the settings' own defaults.
PAPER = {"encoder": {"name": "google-bert/bert-base-uncased"}}

DEFAULT = {
    "encoder": {
        "name": "intfloat/e5-base-v2",
        "layers": ["17%", "83%", "100%"],
        "max_length": 256,
        "spell_emoji": True,
        "int8": True,
    },
    "train": {
        "method": "crossfit",
        "hidden": 64,
        "readout": "mean_max",
        "input_dropout": 0.5,
        "node_dropout": 0.2,
        "learning_rate": 1e-3,
        "epochs": 12,
        "batch_size": 16,
        "class_readout": True,
        "class_names": True,
    },
}

PRESETS: dict[str, dict[str, Any]] = {
    "default": DEFAULT,
    "accurate": merged(
        DEFAULT,
        {
            # Its own prefix is for search queries.
            "encoder": {"name": "mixedbread-ai/mxbai-embed-large-v1", "prefix": ""},
            "second_encoder": {"name": "FacebookAI/roberta-base"},
        },
    ),
    "fast": merged(DEFAULT, {"encoder": {"name": "intfloat/e5-small-v2"}}),
    "multilingual": merged(
        DEFAULT,
        {"encoder": {"name": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"}},
    ),
    "paper": PAPER,
}
SHARED_BY_ENCODERS = ("layers", "max_length", "spell_emoji", "int8")  # unless the second differs


def make_recipe(
    preset: str, changes: Mapping[str, Any] | None = None, where: str = "", encoder: Any = None
) -> Recipe:
    """A preset with some values changed, given nested or as "graph.n_hops"."""
    if not isinstance(preset, str) or preset not in PRESETS:
        raise TokgraphError(f'There is no recipe "{preset}". Choose from {", ".join(PRESETS)}.')
    values = PRESETS[preset]
    named = {} if encoder is None else {"encoder.name": str(encoder)}
    for key, value in {**(changes or {}), **named}.items():
        section, dot, setting = str(key).partition(".")
        values = merged(values, {section: {setting: value} if dot else value})
    first, second = values["encoder"], values.get("second_encoder")
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        shared = {key: first[key] for key in SHARED_BY_ENCODERS if key in first}
        values = values | {"second_encoder": shared | dict(second)}
    return validated(Recipe, values | {"preset": preset}, where)
