"""Class names as extra examples, where they say something."""

import re
from collections.abc import Sequence
from typing import Any


def name_texts(classes: Sequence[Any]) -> list[str]:
    """Each label as words ("cardArrival" is "card arrival"), or nothing if the labels are codes."""
    spaced = (re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(label)) for label in classes)
    words = [re.findall(r"[^\W\d_]+", label.lower()) for label in spaced]
    # "0", "A", "label_1" and "class B" have no word of their own.
    own = [frozenset(w for w in name if len(w) > 1 or not w.isascii()) for name in words]
    if not all(own) or len(set(own)) <= len(own) / 2 or isinstance(classes[0], bool):
        return []
    return [" ".join(name) for name in words]
