"""CSV, TSV and their kin, without ever merging rows at a stray quote."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from tokgraph.tables.columns import Header, find_header, header_score, table_below
from tokgraph.tables.limits import MAX_ROW_CHARS, SAMPLE_ROWS
from tokgraph.tables.table import RawTable, Request

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_EXCEL_HINT = re.compile(r'"?sep=([\t;,|])"?\s*')
_NO_DELIMITER, _HIDDEN_CR = "\udffe", "\udfff"  # lone surrogates, which decoded text cannot hold


@dataclass
class _Dialect:
    delimiter: str
    width: int = 0  # once known, quotes are checked by it
    start: int = 0  # the rows down to the header, which need not have that width
    padded: bool = False  # a space follows each delimiter
    quoting: bool = True  # many tab-separated files have none: a quote is part of the text


def read_delimited(top: list[str], rest: Iterable[str], suffix: str, request: Request) -> RawTable:
    """Guess from the lines in `top`. The delimiter that the file's name suggests breaks ties."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))
    usual = "\t" if suffix == ".tsv" or (suffix != ".csv" and "\t" in "".join(top[:1])) else ","
    delimiters, layouts = [usual, *_DELIMITERS], []
    if top and (hint := _EXCEL_HINT.fullmatch(top[0])):
        top, delimiters = top[1:], [hint[1]]
    for delimiter in dict.fromkeys(delimiters):
        rows = list(_split(top[:SAMPLE_ROWS], _Dialect(delimiter), request))
        if header := find_header(rows, request):
            is_prose = 2 * sum(row[1].startswith(" ") for row in rows if row[1:]) > len(rows)
            rank = header.score[0], header.score[1] / (2 if is_prose else 1)
            if is_prose and not (header.score[0] or request.labelled or request.wanted["text"]):
                header = Header(header.score, -1, [""])  # texts with commas in them
            layouts.append((rank, delimiter, header, rows))
    if not layouts:
        return RawTable([], iter([]))
    _, delimiter, header, rows = max(layouts, key=lambda layout: layout[0])
    dialect = _find_dialect(top[max(0, header.position) : SAMPLE_ROWS], header, delimiter)
    if dialect.width > 1 and delimiter != usual:
        request.note(f"the cells are separated by {_DELIMITERS[delimiter]}.")
    table = table_below(header, rows, _split(chain(top, rest), dialect, request), request)
    return replace(table, delimiter=delimiter)


def is_table(top: list[str], suffix: str, request: Request) -> bool:
    """Whether these first lines are clearly a table, and not texts such as "Question, please"."""
    if request.labelled or request.wanted["text"] not in ([], ["text"]):
        return True
    for delimiter in _DELIMITERS:
        names = next(_split(top[:1], _Dialect(delimiter), request))
        text, label = (header_score(names, role, request) for role in request.wanted)
        is_terse = not any(name.startswith(" ") or len(name.split()) > 3 for name in names)
        if text and (label or is_terse) if names[1:] else text >= 4 and suffix != ".txt":
            return True
    pairs = [line.strip().split("\t") for line in top if line.strip()]
    if not request.live and set(map(len, pairs)) == {2}:  # a label beside each text
        return any(2 * len(set(cells)) <= len(cells) for cells in zip(*pairs, strict=True))
    return bool(_EXCEL_HINT.fullmatch(top[0]))


def _find_dialect(lines: list[str], header: Header, delimiter: str) -> _Dialect:
    dialect = _Dialect(delimiter, len(header.names), header.position + 1)
    if dialect.width == 1:
        dialect.delimiter = _NO_DELIMITER  # nobody quotes the commas in a list of texts
    else:  # typed as `text, label`, all the way down
        dialect.padded = all(name[:1] in " " for name in header.names[1:]) and all(
            f"{delimiter} " in line for line in lines if delimiter in line.rstrip()[:-1]
        )
    if delimiter == "\t":  # R quotes every string there, and Excel those with commas
        cells = [cell for line in lines for cell in line.rstrip("\r\n").split("\t")]
        marked = [cell for cell in cells if "," in cell or '"' in cell]
        is_wrapped = all(len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in marked)
        names = [f'"{name}"' for name in header.names if name] or ['"\t"']
        quotes_all = any(name in lines[0] for name in names)
        dialect.quoting = quotes_all or (is_wrapped and sum("," in cell for cell in marked) > 1)
    return dialect


def _split(source: Iterable[str], dialect: _Dialect, request: Request) -> Iterator[list[str]]:
    rest, unread, number = iter(source), deque[str](), 0
    delimiter, width, padded = dialect.delimiter, dialect.width, dialect.padded
    options: Any = {"delimiter": delimiter, "skipinitialspace": padded}

    def next_line() -> str | None:
        return unread.popleft() if unread else next(rest, None)

    def as_written(line: str) -> list[str]:
        cells = body.split(delimiter) if (body := line.rstrip("\r\n")) else []
        return [cell.lstrip(" ") for cell in cells] if padded else cells

    def feed(lines: list[str]) -> Iterator[str]:
        """Gives the csv module `lines[0]`, and adds to `lines` any more that it takes."""
        size = 0
        while (size := size + len(lines[-1])) <= MAX_ROW_CHARS:
            body = lines[-1].rstrip("\r\n")  # it would end the row at an unquoted CR
            yield body.replace("\r", _HIDDEN_CR) + lines[-1][len(body) :]
            if (line := next_line()) is None:
                return
            lines.append(line)

    def is_quoting(cells: list[str], lines: list[str]) -> bool:
        """Whether a writer put these quotes there, rather than the author of the text."""
        if dialect.quoting or number <= dialect.start:
            return True
        if len(cells) != width or any(len(as_written(line)) != width for line in lines):
            return len(cells) == width
        return len(lines) == 1 and any(
            cell != written and (not cell or '"' in cell or "\r" in cell)
            for cell, written in zip(cells, as_written(lines[0]), strict=True)
        )

    while (line := next_line()) is not None:
        number += 1
        if '"' in line:
            lines = [line]
            with suppress(csv.Error):
                parsed = next(csv.reader(feed(lines), strict=True, **options))
                if is_quoting(cells := [cell.replace(_HIDDEN_CR, "\r") for cell in parsed], lines):
                    yield cells
                    continue
            unread.extendleft(reversed(lines[1:]))
            is_checked = width > 1 and delimiter != "\t" and number > dialect.start
            if is_checked and (line.count('"') % 2 or len(as_written(line)) != width):
                problem = f"a quote is out of place, or not closed in {MAX_ROW_CHARS:,} characters."
                raise request.error(f"{problem} Quote the field, and double its quotes.", number)
        yield as_written(line)
