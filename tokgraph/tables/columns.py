"""Finding the header, and in it the text and label columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tokgraph.base.wording import count, listing, quoted, shortened
from tokgraph.tables.limits import MAX_COLUMNS, MAX_TITLE_ROWS
from tokgraph.tables.sheets import is_sheet
from tokgraph.tables.table import RawTable, Record, Request, is_blank

# Best first. The third kind often sits beside the real column.
_TEXT_NAMES = (
    "text",
    "(text|sentence|utterance|message|review|comment|tweet|content|query|question|document)s?"
    "|body|feedback|sms",
    "title|headline|description|subject|(?!label|category|class).+[ _-]text",
    "summary",
)
_LABEL_NAMES = (
    "label",
    "(label|intent|topic|target|tag)s?|category|class|sentiment|emotion",
    "(label|category|class|intent)[ _-](name|text)|(gold|true)[ _-]label|cats|accept",
)
_LABEL_STUDIO = re.compile("id|annotator|annotation_id|(cre|upd)ated_at|lead_time|agreement")
FLAGS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False, "": False}


class Header(NamedTuple):
    score: tuple[int, int]  # of its names and its shape; compares delimiters, or sheets
    position: int  # -1 if there is no header
    names: list[str]


def name_key(name: str) -> str:
    """The same for names that differ only in case, spacing or Unicode form."""
    visible = name.replace("\ufeff", "").replace("\u200b", "")
    return " ".join(unicodedata.normalize("NFKC", visible).casefold().split())


def _score(name: str, role: str, wanted: Sequence[str] = ()) -> int:
    """How well a column's name suits the role "text" or "label": 0 is not at all, 5 is best."""
    key, patterns = name_key(name), _TEXT_NAMES if role == "text" else _LABEL_NAMES
    if wanted:
        return 5 if name in wanted else 4 if key in map(name_key, wanted) else 0
    return next((4 - n for n, pattern in enumerate(patterns) if re.fullmatch(pattern, key)), 0)


def header_score(names: Sequence[str], role: str, request: Request) -> int:
    if role == "text" and _remembered(names, request):
        return 5
    wanted = [name for name in request.wanted[role] if not name.isdecimal()]
    return max((_score(name, role, wanted) for name in names), default=0)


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


def find_header(rows: Sequence[list[Any]], request: Request) -> Header | None:
    """The row with the wanted names, or else the first as wide as most, unless that is data."""
    filled = [sum(not is_blank(cell) for cell in row) for row in rows]
    # pandas and R leave the first name empty, above the row numbers.
    widths = [n + (n > 1 and is_blank(row[0])) for n, row in zip(filled, rows, strict=True)]
    if not (common := Counter(filter(None, widths))):
        return None
    usual = max(common, key=lambda width: (common[width], width))
    best, is_data, widest_above = Header((0, 0), -1, []), True, 0
    for position, width in enumerate(widths[: MAX_TITLE_ROWS + 1]):
        names = ["" if cell is None else str(cell) for cell in rows[position][: MAX_COLUMNS + 1]]
        text, label = (header_score(names, role, request) for role in request.wanted)
        # Below a row as wide as itself, a lone "message" is more likely data than a name.
        is_certain = text >= 4 and bool(label or request.wanted["text"])
        if width > widest_above or is_certain or (text and label and not best.score[0]):
            below = _values([row for row in rows[position:] if row != rows[position]], len(names))
            kept = [n for n, v in zip(names, below, strict=True) if not (n in v and _repeats(v))]
            if not (text and label):  # a name that comes again below, as "question", is a class
                text, label = (header_score(kept, role, request) for role in request.wanted)
            # A sheet has its header whatever the options say of the files beside it.
            named = 10 if is_sheet(names) else 0 if request.no_header else text + label
            shape = 1 + (common[width] if width > 1 else 0) if width >= usual > widest_above else 0
            if (named, shape) > best.score:
                best = Header((named, shape), position, names)
                recurs = kept != names or rows.count(rows[position]) > 1
                is_data = not named and (request.no_header or _is_data(names, recurs))
        widest_above = max(widest_above, width)
    length = Counter(len(row) for row in rows if row).most_common(1)[0][0]
    return Header(best.score, -1, [""] * length) if is_data else best


def _is_data(cells: list[str], recurs: bool) -> bool:
    """True where in doubt, since a header read as a row loses nothing."""
    cells = [cell for cell in cells if cell.strip()]
    if cells[1:] and cells == [str(n) for n in range(len(cells))]:  # pandas' default names
        return False
    has_sentence = len(cells) == 2 and any(len(cell.split()) > 3 for cell in cells)
    return len(cells) == 1 or recurs or has_sentence or any(map(str.isdecimal, cells))


def _values(rows: Sequence[list[Any]], width: int) -> list[list[str]]:
    """Each column's cells that are not blank."""
    return [[str(r[n]) for r in rows if n < len(r) and not is_blank(r[n])] for n in range(width)]


def _size(values: list[str]) -> int:
    return sum(map(len, values))


def _repeats(values: list[str]) -> bool:
    """Whether a column has as few different values as one of labels."""
    return 0 < len(set(values)) <= 0.8 * len(values)


def _are_flags(values: list[str]) -> bool:
    return {value.strip().lower() for value in values} <= FLAGS.keys()


def table_below(header: Header, top: list[Any], rows: Iterator[Any], request: Request) -> RawTable:
    """Make a table of all a sheet's or file's `rows`, the first of which are also in `top`."""
    names, start = header.names, header.position + 1
    if start > 1:
        request.note(f"skipped {count(start - 1, 'row')} above the header.")
    if not start and not request.no_header:
        request.note("found no header, so the first row is data.")
    elif start and not header.score[0]:
        request.note(f"took row {start} as the header. If it is data, use --no-header.")

    def records(last: int) -> Iterator[Record]:
        for number, cells in enumerate(rows, 1):
            if number <= last:
                continue
            if len(names) == 1 and cells:  # an empty row is then the only way to an empty text
                yield from ((empty, [""]) for empty in range(last + 1, number))
                yield (last := number), cells
            elif start and cells == names:
                request.tallies["skipped for repeating the header"].add(number)
            elif not all(map(is_blank, cells)):
                yield number, cells

    shown = names if start else unique_names(names) if names[1:] else ["text"]
    return RawTable(shown, records(start), top[start:], headerless=not start, spreadsheet=True)


def choose_columns(table: RawTable, request: Request) -> tuple[list[int], list[int]]:
    """The positions of the text columns and, if labels are wanted, of the label columns."""
    names, keys = unique_names(table.header), [name_key(name) for name in table.header]
    recalled = [] if table.headerless else _remembered(keys, request)
    texts = recalled or _by_name("text", table, request)
    labels = _by_name("label", table, request) if request.labelled else []
    if set(texts) & set(labels):
        raise request.error("cannot have one column as both text and label. Choose two.")
    values, is_export = _values(table.sample, len(keys)), "annotation_id" in keys
    free = [n for n, key in enumerate(keys) if key and (values[n] or not table.headerless)]
    free = [n for n in free if not (is_export and _LABEL_STUDIO.fullmatch(keys[n]))]
    free = [n for n in free if n not in texts + labels]
    free.sort(key=lambda n: (len(set(values[n])), _size(values[n])))
    few = [n for n in free if _repeats(values[n])]
    is_last = len(free) == 1 and bool(labels or not request.labelled)
    if not texts and (is_last or (len(free) == 2 and few and not labels)):
        is_prose = any(" " in value or not value.isascii() for value in values[free[-1]])  # no id
        texts = [free.pop()] if is_prose or table.headerless or len(keys) == 1 else []
    if request.labelled and not labels:
        flags = sorted(n for n in free if _are_flags(values[n]))
        if len(free) == 1 and (few or is_export):
            labels = free
        elif sum(bool(values[n]) for n in flags) > 1 and set(few) <= set(flags):
            labels = flags
    for role, chosen in (("text", texts), ("label", labels))[: 1 + request.labelled]:
        if not chosen:
            raise request.error(_advice(f'no column "{role}"', role, table, request))
        shown = listing([quoted(names[n]) for n in chosen], 10)
        is_change = role == "text" and request.remembered and not (recalled or table.headerless)
        if not request.wanted[role] and (is_change or [keys[n] for n in chosen] != [role]):
            trained = f", but the model learned from {listing(request.remembered)}"
            request.note(f"took the {role} from column {shown}{trained if is_change else ''}.")
    return texts, labels


def _remembered(header: Sequence[str], request: Request) -> list[int]:
    keys, names = list(map(name_key, header)), list(map(name_key, request.remembered))
    is_usable = not request.wanted["text"] and all(keys.count(name) == 1 for name in names)
    return [keys.index(name) for name in names] if is_usable else []


def _by_name(role: str, table: RawTable, request: Request) -> list[int]:
    chosen: list[int] = []
    for wanted in [[name] for name in request.wanted[role]] or [[]]:
        # A repeated name is ambiguous as written, but the user can ask for its numbered form.
        names = unique_names(table.header) if wanted else table.header
        if not wanted and "summary" in map(name_key, names):  # Jira's Description is optional
            names = ["" if name_key(name) == "description" else name for name in names]
        best = max(scores := [_score(name, role, wanted) for name in names], default=0)
        found = [n for n, score in enumerate(scores) if score == best > 0]
        found = found or [n for n in range(len(names)) if wanted == [str(n + 1)]]
        if len(found) > 1 or (wanted and not found):
            problem = f"several columns for the {role}" if found else f'no column "{wanted[0]}"'
            raise request.error(_advice(problem, role, table, request))
        chosen += [n for n in found if n not in chosen]
    return chosen


def _advice(problem: str, role: str, table: RawTable, request: Request) -> str:
    """List the columns, and propose the likeliest: texts are long, and labels few but not one."""
    names, values = unique_names(table.header), _values(table.sample, len(table.header))
    if len(names) == 1 and role == "label":
        return 'has only one column. Expected two, "text" and "label".'
    every, sizes = range(len(names)), [len(set(column)) for column in values]
    texts = sorted(every, key=lambda n: (-_score(names[n], "text"), -_size(values[n])))
    labels = sorted(texts[1:], key=lambda n: (sizes[n] if sizes[n] > 1 else 20, n))
    named = [n for n in labels if _score(names[n], "label")]
    few = [n for n in labels if _repeats(values[n]) or (table.headerless and len(names) == 2)]
    likely = {"text": texts, "label": named + few}
    flags = sorted(n for n in labels if values[n] and _are_flags(values[n]))
    is_one_hot = len(flags) > 1 and set(likely["label"]) <= set(flags)
    options = " --no-header" if table.headerless else ""
    for one in ("text", "label")[: 1 + request.labelled]:
        if one == role or not (request.wanted[one] or header_score(names, one, request)):
            for n in flags if one == "label" and is_one_hot else likely[one][:1]:
                # To advise a name would confirm a row as the header, though it may be data.
                is_word = names[n].isidentifier() and (_score(names[texts[0]], "text") or named)
                options += f" --{one}-column {names[n] if is_word else n + 1}"
    if table.headerless:
        names = [f"{n + 1} {quoted(''.join(values[n][:1]))}" for n in every]
    order = list(dict.fromkeys([*likely[role], *every])) if len(names) > 10 else every
    most = max(30, sum(bool(values[n] or _score(names[n], role)) for n in likely[role]))
    found = listing([shortened(names[n], 50) for n in order], most)
    advice = f"as in{options}" if likely[role] else f"with --{role}-column, or add the column."
    return f"has {problem}. Its columns are: {found}. Choose by name or position, {advice}"
