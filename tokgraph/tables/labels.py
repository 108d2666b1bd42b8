"""Which labels a cell holds, which of them are one class, and whether they can be learned."""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from typing import Any

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import count, listing, quoted
from tokgraph.tables.limits import MAX_CLASSES
from tokgraph.tables.table import Label, is_blank

SEPARATORS = ";#,|"
NONE = "(none)"  # in a file with several labels per text: labelled, and of none of the classes
_UNEVEN_RATIO = 10
_MOSTLY_DIFFERENT = 0.8  # classes per labelled row
_FEW_ROWS = 10  # up to here, one example of each class can be meant
_ITEM = r"""'[^']*'|"(?:[^"\\]|\\.)*"|-?\d+"""


def label_key(label: Any) -> str:
    """Equal for two spellings of one class: 3, 3.0 and "3"; "Spam " and "spam"."""
    value = label.item() if hasattr(label, "item") else label
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    folded = unicodedata.normalize("NFKD", str(value)).casefold()
    return " ".join(unicodedata.normalize("NFC", folded).split())


def cell_labels(cell: Any, separator: str | None) -> list[Any]:
    """The labels in a list, in Label Studio's `choices`, in spaCy's `cats`, or in their text."""
    if isinstance(cell, str) and separator != "none":
        with suppress(ValueError, RecursionError):
            if re.fullmatch(rf"\s*\[\s*(?:(?:{_ITEM})[,\s]*)*+\]\s*", cell):  # numpy has no commas
                items = re.findall(_ITEM, cell)
                return [json.loads(item) if item[0] == '"' else item.strip("'") for item in items]
            if cell.startswith("{"):
                return cell_labels(json.loads(cell), separator)
        return [part.strip() for part in cell.split(separator)] if separator else [cell]
    if isinstance(cell, dict) and all(isinstance(v, int | float | None) for v in cell.values()):
        return [name for name, score in cell.items() if score and score >= 0.5]
    cell = cell.get("choices", cell) if isinstance(cell, dict) else cell
    return cell if isinstance(cell, list) else [cell]


def labels_cell(labels: Sequence[Any], separator: str = ";") -> str:
    """Any number of labels as the text of one cell, in a form that reads back as those."""
    if any(separator in str(label) for label in labels):
        return json.dumps(list(labels), ensure_ascii=False)
    return separator.join(map(str, labels)) or NONE


def find_separator(cell: Any, classes: set[str]) -> str:
    """What joins two or more of `classes`, which are keys, in this cell; else ""."""
    for mark in SEPARATORS if isinstance(cell, str) else "":
        if mark in cell and classes.issuperset(map(label_key, cell.split(mark))):
            return mark
    return ""


def label_set(label: Any) -> tuple[Any, ...]:
    return label if isinstance(label, tuple) else () if label is None else (label,)


def has_several(labels: Iterable[Any]) -> bool:
    return any(isinstance(label, tuple) for label in labels)


def clean_label_sets(labels: Sequence[Any]) -> tuple[list[Any], list[str]]:
    """As `clean_labels`, where a tuple holds several labels or none of the classes."""
    flat = [one for label in labels for one in (label if isinstance(label, tuple) else [label])]
    cleaned, notes = clean_labels(flat)
    waiting = iter(cleaned)
    return [
        tuple(sorted(set(islice(waiting, len(label))) - {None}))
        if isinstance(label, tuple)
        else next(waiting)
        for label in labels
    ], notes


def listed_classes(
    classes: Mapping[Any, str], labels: Sequence[Any], source: str
) -> tuple[dict[Any, str], list[Any]]:
    """The classes with their descriptions, and the labels in the classes' spelling."""
    names = clean_labels(list(classes))[0]
    spelled = {label_key(name): name for name in names if name is not None}
    if len(spelled) != len(names) or not 2 <= len(names) <= MAX_CLASSES:
        raise TokgraphError(f"{source} should list 2 to {MAX_CLASSES:,} classes, each once.")

    def respelled(label: Any) -> Any:
        if isinstance(label, tuple):
            return tuple(sorted(map(respelled, label)))
        if label is not None and label_key(label) not in spelled:
            raise TokgraphError(f"{source} lacks the label {quoted(label)}. Add it, or mend it.")
        return label if label is None else spelled[label_key(label)]

    return dict(zip(names, classes.values(), strict=True)), list(map(respelled, labels))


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
        problem = f"expected one string or number and found a {type(label).__name__}"
        raise TokgraphError(f"labels, row {row}: {problem}. Give one label per text.")
    return None if is_blank(label) or label != label else label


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


def check_classes(
    texts: Sequence[str], labels: Sequence[Any], source: str, listed: Iterable[Any] | None = None
) -> list[str]:
    """Raise if these cleaned labels cannot be trained on; else return what is worth knowing."""
    sizes = Counter(one for label in labels for one in label_set(label))
    rows, examples = (
        max(sizes.total(), len(labels) - labels.count(None)),
        listing([quoted(label) for label in sizes], 3),
    )
    if len(texts) != len(labels):
        problem = f"has {count(len(texts), 'text')} and {count(len(labels), 'label')}"
        problem += ". Give one label per text"
    elif listed:  # a class may then have no example
        unseen = [quoted(label) for label in listed if sizes and label not in sizes]
        return (
            [f"{source} has no example of {listing(unseen)}, so the name stands in."]
            if unseen
            else []
        )
    elif not sizes:
        problem = "has no rows with both a text and a label. Label at least two classes"
    elif len(sizes) == 1:
        problem = f"has only one class, {examples}. Add examples of at least one more"
    elif rows > _FEW_ROWS and len(sizes) > _MOSTLY_DIFFERENT * rows:
        problem = f"has {len(sizes):,} different labels in {rows:,} rows ({examples}), so this "
        problem += "looks like the wrong column. Choose another with --label-column"
    elif len(sizes) > MAX_CLASSES:
        problem = f"has {len(sizes):,} classes and the limit is {MAX_CLASSES:,}. "
        problem += "Merge some, or choose another column with --label-column"
    else:
        return [f"{source}: {note}" for note in _class_notes(texts, labels, sizes)]
    raise TokgraphError(f"{source} {problem}.")


def _class_notes(texts: Sequence[str], labels: Sequence[Any], sizes: Counter[Any]) -> Iterator[str]:
    seen: defaultdict[str, dict[Any, None]] = defaultdict(dict)
    for text, label in zip(texts, labels, strict=True):
        if label is not None:
            seen[text.strip()][label] = None
    if conflicts := [text for text, found in seen.items() if len(found) > 1]:
        example = f"{quoted(conflicts[0])} ({listing(list(map(quoted, seen[conflicts[0]])))})"
        yield f"kept {count(len(conflicts), 'text')} with more than one label, such as {example}."
    if single := [label for label, size in sizes.items() if size == 1]:
        classes = count(len(single), "class", "classes")
        yield f"found {classes} with only one example: {listing(list(map(quoted, single)))}."
    common = {label_key(label): label for label, size in sizes.items() if size > 1}
    for rare in single[:20]:
        for key in get_close_matches(label_key(rare), common, 1, 0.8):
            yield f"by {quoted(rare)}, did you mean {quoted(common[key])}?"
    numbers = [re.fullmatch(r"[-+]?\d*([.,]\d*[1-9])?[.,]?0*", str(label)) for label in sizes]
    if all(numbers) and any(number and number[1] for number in numbers):
        yield "the labels look like scores. They are taken as classes, in no order."
    (largest, most), *_, (smallest, fewest) = sizes.most_common()
    if most >= _UNEVEN_RATIO * fewest:
        found = f"{quoted(largest)} has {most:,} examples and {quoted(smallest)} has {fewest:,}"
        yield f"the classes are very uneven: {found}."
