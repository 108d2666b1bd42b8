"""Choosing the text and label columns by their names."""

import re
import unicodedata
from collections.abc import Sequence

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import listing, quoted, shortened
from tokgraph.tables.table import Request

_SYNONYMS = {
    "text": re.compile(
        "(text|sentence|utterance|message|review|comment|tweet|content|query|question|document)s?"
        "|body|feedback|sms"
    ),
    "label": re.compile("(label|intent|topic|target|tag)s?|category|class|sentiment|emotion"),
}
# Names that often sit beside the real column, so they count only when nothing better is there.
_LAST_RESORTS = {
    "text": re.compile(r"title|headline|description|subject|(?!label|category|class).+[ _-]text"),
    "label": re.compile(r"(label|category|class|intent)[ _-](name|text)|(gold|true)[ _-]label"),
}


def name_key(name: str) -> str:
    """The same for names that differ only in case, spacing or Unicode form."""
    visible = name.replace("\ufeff", "").replace("\u200b", "")
    return " ".join(unicodedata.normalize("NFKC", visible).casefold().split())


def fit(name: str, role: str, wanted: str | None) -> int:
    """How well a column's name suits the role "text" or "label": 0 is not at all, 4 is best."""
    key = name_key(name)
    if wanted is not None:
        return 4 if name == wanted else 3 * (key == name_key(wanted))
    if key == role:
        return 3
    return 2 if _SYNONYMS[role].fullmatch(key) else int(bool(_LAST_RESORTS[role].fullmatch(key)))


def best_fit(names: Sequence[str], role: str, wanted: str | None) -> int:
    return max((fit(name, role, wanted) for name in names), default=0)


def unique_names(header: Sequence[str]) -> list[str]:
    """Name the unnamed columns and number the repeated ones, so that no output loses any."""
    names: dict[str, None] = {}
    taken = set(header)
    for position, written in enumerate(header, 1):
        name = written if written.strip() else f"column_{position}"
        while name in names or (name != written and name in taken):
            name = f"{name}_{position}"
        names[name] = None
    return list(names)


def choose_columns(header: Sequence[str], request: Request) -> tuple[int, int | None]:
    """The positions of the text column and, if labels are wanted, the label column."""
    text = _choose(header, "text", request.text_column, request)
    if not request.labelled:
        return text, None
    label = _choose(header, "label", request.label_column, request)
    if label == text:
        raise TokgraphError(
            f"{request.name}: column {quoted(header[text])} cannot be both text and label. "
            "Choose two columns with --text-column and --label-column."
        )
    return text, label


def _choose(header: Sequence[str], role: str, wanted: str | None, request: Request) -> int:
    names = unique_names(header)
    # A repeated name is ambiguous as written, but the user can ask for its numbered form.
    fits = [fit(name, role, wanted) for name in (header if wanted is None else names)]
    best = max(fits, default=0)
    found = [position for position, value in enumerate(fits) if value == best > 0]
    if (
        not found
        and role == "text"
        and wanted is None
        and len(header) == 1
        and not request.labelled
    ):
        found = [0]
    if len(found) != 1:
        problem = f"no column {quoted(role if wanted is None else wanted)}"
        if found:
            problem = f"several columns that could be the {role}"
        raise TokgraphError(
            f"{request.name} has {problem}. "
            f"Its columns are: {listing([shortened(name) for name in names], 30)}. "
            f"Choose one with --{role}-column."
        )
    if best < 3:
        request.notes.append(f"{request.name}: the {role} is column {quoted(names[found[0]])}.")
    return found[0]
