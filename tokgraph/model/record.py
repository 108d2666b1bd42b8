"""A trained model as plain data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from tokgraph.base.settings import Seed, Settings
from tokgraph.model.abstention import TrustScale
from tokgraph.model.calibration import Calibration
from tokgraph.model.task import SingleLabel, Task
from tokgraph.recipes.settings import Recipe
from tokgraph.tokens.spec import EncoderSpec


class ClassScores(Settings):
    precision: float
    recall: float
    f1: float
    n: int


class Estimate(Settings):
    """Accuracy on labelled texts that were held out, with its 95% interval.

    With several labels per text, a text is right only if all its labels are.
    """

    accuracy: float
    low: float
    high: float
    n: int
    baseline: float | None = None  # the accuracy of always guessing the largest class
    leans_low: bool = False  # whether it rests on texts that labels from `suggest` have biased
    micro_f1: float | None = None
    per_class: dict[str, ClassScores] = Field(default={}, repr=False)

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
    text_columns: list[str] = []  # of the files that it was trained on


@dataclass(eq=False)
class View:
    """An encoder and the network that reads its tokens."""

    encoder: EncoderSpec
    weights: dict[str, np.ndarray]  # the network's
    weight: float = 1.0  # of its logits in the sum over the views
    digest: str | None = None  # of the encoder's weights, to know a copy of it by


@dataclass(eq=False)
class Model:
    classes: list[Any]
    views: list[View]  # one or two
    about: Provenance
    trust_scale: TrustScale | None  # None if no text could be held out
    calibration: Calibration | None  # None in formats 1 and 2
    task: Task = SingleLabel()

    @property
    def encoder(self) -> EncoderSpec:
        """The first view's, which gives a text its vector."""
        return self.views[0].encoder

    @property
    def encoders(self) -> list[EncoderSpec]:
        return [view.encoder for view in self.views]

    @property
    def shares(self) -> np.ndarray:
        """The classes' shares, for a text about which nothing is known."""
        even = np.full(len(self.classes), 1 / len(self.classes))
        return self.calibration.shares if self.calibration else even

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        if not self.calibration:
            return self.task.probabilities(logits)
        return self.calibration.probabilities(logits, self.task, self.about.recipe.train.balanced)
