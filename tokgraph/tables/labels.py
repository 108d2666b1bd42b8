"""Deciding which labels are one class, and whether the classes can be learned."""

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import count, listing, quoted
from tokgraph.tables.limits import MAX_CLASSES
from tokgraph.tables.table import Label

_UNEVEN_RATIO = 10
_MOSTLY_DIFFERENT = 0.8  # classes per labelled row
_FEW_ROWS = 10  # up to here, one example of each class can be meant


def label_key(label: Any) -> str:
    """Equal for two spellings of one class: 3, 3.0 and "3"; "Spam " and "spam"."""
    value = label.item() if hasattr(label, "item") else label
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    folded = unicodedata.normalize("NFKD", str(value)).casefold()
    return " ".join(unicodedata.normalize("NFC", folded).split())


def clean_labels(labels: Sequence[Any]) -> tuple[list[Any], list[str]]:
    """Return the labels, with None for missing ones and one spelling per class, and notes."""
    values = [_plain(label, row) for row, label in enumerate(labels)]
    # The type is part of a spelling, because 1, 1.0 and True are equal as dictionary keys.
    uses = Counter((type(value), value) for value in values if value is not None)
    spellings = defaultdict(list)
    for kind, value in sorted(uses, key=lambda use: (-uses[use], _untidiness(use[1]))):
        spellings[label_key(value)].append((kind, value))
    chosen = {use: group[0][1] for group in spellings.values() for use in group}
    notes = _merge_notes([[value for _, value in spellings[key]] for key in sorted(spellings)])
    kinds = {type(value) for value in chosen.values()}
    if kinds == {int, float}:
        chosen = {use: float(value) for use, value in chosen.items()}
    elif len(kinds) > 1:
        chosen = {use: str(value) for use, value in chosen.items()}
        notes.append("The labels are of several types, so all were read as text.")
    return [None if value is None else chosen[type(value), value] for value in values], notes


def _plain(label: Any, row: int) -> Label | None:
    if hasattr(label, "as_py"):
        label = label.as_py()
    elif hasattr(label, "tolist"):
        label = label.tolist()
    if label is None or type(label).__name__ in ("NAType", "NaTType"):  # pandas' missing values
        return None
    if not isinstance(label, Label):
        raise TokgraphError(
            f"labels, row {row}: expected one string or number and found a value of type "
            f"{type(label).__name__}. Give one label per text."
        )
    if isinstance(label, str):
        return label if label.strip() else None
    return None if isinstance(label, float) and math.isnan(label) else label


def _untidiness(value: Label) -> tuple[bool, bool, int, str, str]:
    """Breaks ties between spellings, so that the order of the rows does not."""
    text = str(value)
    is_irregular = text != " ".join(unicodedata.normalize("NFKC", text).split())
    return is_irregular, text != text.lower(), len(text), text, type(value).__name__


def _merge_notes(groups: list[list[Label]]) -> list[str]:
    merges = [
        f"{listing([quoted(value) for value in others])} as {quoted(chosen)}"
        for chosen, *rest in groups
        if (others := [value for value in rest if str(value) != str(chosen)])
    ]
    return [f"Merged spellings of one label: {listing(merges, 10, '; ')}."] if merges else []


def check_classes(texts: Sequence[str], labels: Sequence[Any], source: str) -> list[str]:
    """Raise if these cleaned labels cannot be trained on; else return what is worth knowing."""
    if len(texts) != len(labels):
        raise TokgraphError(
            f"{source} has {count(len(texts), 'text')} and {count(len(labels), 'label')}. "
            "Give one label per text."
        )
    sizes = Counter(label for label in labels if label is not None)
    _check_sizes(sizes, source)
    return [f"{source}: {note}" for note in _conflict_notes(texts, labels) + _size_notes(sizes)]


def _check_sizes(sizes: Counter[Any], source: str) -> None:
    rows, examples = sizes.total(), listing([quoted(label) for label in sizes], 3)
    if not sizes:
        problem = "has no rows with both a text and a label. Label at least two classes"
    elif len(sizes) == 1:
        problem = f"has only one class, {examples}. Add examples of at least one more"
    elif rows > _FEW_ROWS and len(sizes) > _MOSTLY_DIFFERENT * rows:
        problem = (
            f"has {len(sizes):,} different labels in {rows:,} rows ({examples}), so this looks "
            "like the wrong column. Choose another with --label-column"
        )
    elif len(sizes) > MAX_CLASSES:
        problem = (
            f"has {len(sizes):,} classes and the limit is {MAX_CLASSES:,}. "
            "Merge some, or choose another column with --label-column"
        )
    else:
        return
    raise TokgraphError(f"{source} {problem}.")


def _conflict_notes(texts: Sequence[str], labels: Sequence[Any]) -> list[str]:
    seen: defaultdict[str, dict[Any, None]] = defaultdict(dict)
    for text, label in zip(texts, labels, strict=True):
        if label is not None:
            seen[text.strip()][label] = None
    conflicts = [text for text, found in seen.items() if len(found) > 1]
    if not conflicts:
        return []
    found = listing([quoted(label) for label in seen[conflicts[0]]])
    return [
        f"found {count(len(conflicts), 'text')} with more than one label, "
        f"such as {quoted(conflicts[0])} ({found}). All rows were kept."
    ]


def _size_notes(sizes: Counter[Any]) -> list[str]:
    notes = []
    if single := [quoted(label) for label, size in sizes.items() if size == 1]:
        classes = count(len(single), "class", "classes")
        notes.append(f"found {classes} with only one example: {listing(single)}.")
    (largest, most), *_, (smallest, fewest) = sizes.most_common()
    if most >= _UNEVEN_RATIO * fewest:
        notes.append(
            f"the classes are very uneven: {quoted(largest)} has {most:,} examples "
            f"and {quoted(smallest)} has {fewest:,}."
        )
    return notes
