"""What LABELS cannot hold, kept in a hidden file beside it: the list of classes, and the curve."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import quoted
from tokgraph.tables import labels
from tokgraph.tables.limits import MAX_CLASSES

LONGEST_NAME, MOST_POINTS = 200, 200


class Point(BaseModel):
    """The estimate of accuracy, when there were so many labels."""

    n_labelled: int
    accuracy: float
    low: float
    high: float


class Sidecar(BaseModel):
    classes: dict[str, str] = {}  # with their descriptions, in the order of their keys on the page
    listed: list[str] = []  # by --classes, which must not bring back one that was renamed
    several: bool = False
    curve: list[Point] = []

    @classmethod
    def load(cls, path: Path) -> "Sidecar":
        """A lost or damaged one costs no label."""
        with suppress(OSError, ValueError):
            return cls.model_validate_json(path.read_bytes())
        return cls()

    def find(self, name: str) -> str | None:
        """The class that this is a spelling of."""
        key = labels.label_key(name)
        return next((own for own in self.classes if labels.label_key(own) == key), None)

    def take_listed(self, listed: Mapping[str, str]) -> None:
        for name, description in listed.items():
            if own := self.find(name):
                self.classes[own] = description
            elif name not in self.listed and labels.label_key(name) != labels.NONE:
                self.classes[checked_name(name, self.classes)] = description
        self.listed = list(dict.fromkeys([*self.listed, *listed]))

    def take_used(self, names: Iterable[str]) -> None:
        """Add the classes that LABELS has. Its spelling wins."""
        for name in names:
            if name not in self.classes:
                self.rename(self.find(name) or name, name)
                self.classes.setdefault(name, "")

    def rename(self, old: str, new: str) -> None:
        """It keeps its place, and so its key."""
        self.classes = {new if name == old else name: about for name, about in self.classes.items()}

    def plot(self, point: Point) -> None:
        self.curve = [*(p for p in self.curve if p.n_labelled < point.n_labelled), point]
        if len(self.curve) > MOST_POINTS:
            self.curve = self.curve[::-2][::-1]


def checked_name(given: str, others: Collection[str]) -> str:
    """A new class's name, tidied. Raises unless `train` would read it back as that one class."""
    name = " ".join(given.split())
    keys = set(map(labels.label_key, [*others, name]))
    is_text = all(unicodedata.category(char) not in ("Cc", "Cs") for char in name)
    if not is_text or not 0 < len(name) <= LONGEST_NAME:
        raise TokgraphError(f"A class needs a name of 1 to {LONGEST_NAME} visible characters.")
    if len(others) >= MAX_CLASSES - 1:  # "none of these" may become one
        raise TokgraphError(f"There can be no more than {MAX_CLASSES - 1} classes.")
    is_error_code = name.startswith("#") and name.isupper() and name.endswith(("!", "?", "/A"))
    if labels.label_key(name) == labels.NONE or is_error_code:
        raise TokgraphError(f"In a table, {quoted(name)} means no class. Choose another name.")
    for one in [name, *others]:
        if labels.cell_labels(one, None) != [one] or labels.find_separator(one, keys):
            problem = f"In a table, {quoted(one)} would be read as a list of classes"
            raise TokgraphError(f"{problem}. Choose another name.")
    return name
