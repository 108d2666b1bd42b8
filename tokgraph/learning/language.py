"""Taking the multilingual recipe for texts that are not English, if no encoder was named."""

from collections.abc import Mapping, Sequence
from typing import Any

from tokgraph.recipes.presets import make_recipe
from tokgraph.recipes.settings import Recipe
from tokgraph.tokens.source import resolve_encoder
from tokgraph.tokens.tokenizer import shared_tokenizer

FOREIGN_SHARE = 0.2  # of the texts; English corpora have up to 0.04 that look foreign


def recipe_for(
    texts: Sequence[str],
    preset: str,
    changes: Mapping[str, Any] | None,
    encoder: Any,
    classes: Mapping[Any, str] | None = None,
) -> tuple[Recipe, list[str]]:
    """The recipe, as from `make_recipe`, and a note if it is not the one asked for."""
    recipe = make_recipe(preset, changes, encoder=encoder)
    if preset not in ("default", "fast") or recipe.encoder.revision:
        return recipe, []
    other = make_recipe("multilingual", changes, encoder=encoder)
    if other.encoder.name == recipe.encoder.name:  # it was named
        return recipe, []
    coverage = shared_tokenizer(resolve_encoder(**recipe.encoder.model_dump())).coverage
    # With no texts, the classes speak as one: a single name says too little.
    texts = texts or [" ".join(f"{name} {about}" for name, about in (classes or {}).items())]
    foreign = sum(not coverage.knows_language(text) for text in texts)
    if foreign <= FOREIGN_SHARE * len(texts):
        return recipe, []
    return other, [
        f"{foreign:,} of {len(texts):,} texts do not look English, so the multilingual recipe was "
        f"used. --encoder {recipe.encoder.name} (encoder=) keeps the English one."
    ]
