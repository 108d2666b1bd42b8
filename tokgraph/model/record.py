"""A trained model as plain data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tokgraph.base.settings import Seed, Settings
from tokgraph.model.abstention import TrustScale
from tokgraph.model.task import SingleLabel
from tokgraph.recipes.settings import Recipe
from tokgraph.tokens.spec import EncoderSpec


class Estimate(Settings):
    """Accuracy on labelled texts that were held out, with its 95% interval."""

    accuracy: float
    low: float
    high: float
    n: int

    def __str__(self) -> str:
        return (
            f"{self.accuracy:.0%} (95% interval {self.low:.0%} to {self.high:.0%}, "
            f"from {self.n:,} held-out texts)"
        )


class Provenance(Settings):
    """How a model came to be."""

    recipe: Recipe
    seed: Seed
    n_labelled: int
    estimate: Estimate | None


@dataclass(eq=False)
class Model:
    classes: list[Any]
    encoder: EncoderSpec
    about: Provenance
    weights: dict[str, np.ndarray]  # the network's
    trust_scale: TrustScale | None  # None if no text could be held out
    task: SingleLabel = SingleLabel()

    @property
    def encoders(self) -> list[EncoderSpec]:
        """One per view of a text."""
        return [self.encoder]
