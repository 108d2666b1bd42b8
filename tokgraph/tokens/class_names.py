"""Class names as extra examples, where they say something."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import quoted

TEMPLATES = ("{}", "This is about {}.", "Topic: {}", "A message about {}")


def name_texts(classes: Sequence[Any]) -> list[str]:
    """Each label as words ("cardArrival" is "card arrival"), or nothing if the labels are codes."""
    spaced = (re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(label)) for label in classes)
    words = [re.findall(r"[^\W\d_]+", label.lower()) for label in spaced]
    # "0", "A", "label_1" and "class B" have no word of their own.
    own = [frozenset(w for w in name if len(w) > 1 or not w.isascii()) for name in words]
    if not all(own) or len(set(own)) <= len(own) / 2 or isinstance(classes[0], bool):
        return []
    return [" ".join(name) for name in words]


def class_prompts(descriptions: Mapping[Any, str]) -> list[list[str]]:
    """For each class, texts that say what it is. The first is its name, if that is a word."""
    names = name_texts(list(descriptions)) or [""] * len(descriptions)
    prompts = []
    for name, (label, description) in zip(names, descriptions.items(), strict=True):
        if not name and not description.strip():
            raise TokgraphError(f"The class {quoted(label)} is a code, and needs a description.")
        own = [template.format(name) for template in TEMPLATES] if name else []
        # A description counts as much as the name.
        prompts.append(own + [description] * (len(TEMPLATES) if description.strip() else 0))
    return prompts
