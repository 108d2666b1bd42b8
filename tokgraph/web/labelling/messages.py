"""What the page's process and the model's say to each other. Importing it loads no torch."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tokgraph.model.record import Estimate


@dataclass(frozen=True)
class Options:
    """How to learn. The first three are `make_recipe`'s arguments."""

    preset: str = "default"
    changes: dict[str, Any] = field(default_factory=dict)
    encoder: str | None = None
    seed: int = 0
    cache: Path | None = None
    text_columns: tuple[str, ...] = ()
    predict: Callable[[Path, Path], None] | None = None  # from a model's folder to an output


@dataclass(frozen=True)
class Lesson:
    """All that there is to learn from."""

    version: int  # rises with every change
    classes: dict[str, str]  # with their descriptions
    texts: list[str]
    labels: list[tuple[str, ...]]
    at_random: list[bool]
    pool: list[str]  # the next unlabelled texts in the random order
    shown: list[str]  # the text on the page, if there is one


class Guess(NamedTuple):
    labels: list[str]  # empty for "none of these"
    likeliest: list[str]


class Doubt(NamedTuple):
    """A label that the model disagrees with when it has not learned from that text."""

    given: tuple[str, ...]
    labels: list[str]
    suspicion: float


@dataclass(frozen=True)
class Advice:
    """What a model makes of the texts."""

    n_labelled: int = 0
    estimate: Estimate | None = None
    hard: list[str] = field(default_factory=list)  # to label next, the best first
    guesses: dict[str, Guess] = field(default_factory=dict)
    doubts: dict[str, Doubt] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class Progress(NamedTuple):
    n_read: int  # of the lesson's pool
    advice: Advice | None  # None while there are no two classes to tell apart
