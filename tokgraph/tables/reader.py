"""The one way in for every table: choose the format, then stream its rows."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from tokgraph.base.wording import printable, quoted
from tokgraph.tables import formats, limits, sheets
from tokgraph.tables.columns import FLAGS, choose_columns, name_key, unique_names
from tokgraph.tables.delimited import is_table, read_delimited
from tokgraph.tables.formulas import unguard
from tokgraph.tables.labels import cell_labels, label_key
from tokgraph.tables.streams import decode, split_lines, unpack
from tokgraph.tables.table import Label, RawTable, Request, Row, Table, is_blank

_JSON_LINE = re.compile(r'\s*\{\s*".*\}[ \t]*(\r|\n|$)')
_JSON_DOCUMENT = re.compile(r'\s*(\[\s*\{\s*"|\{\s*\n\s*")')
_MARKUP = re.compile(r"\s*<(!doctype html|html[\s>]|\?xml |table[^>]*>\s*<)", re.IGNORECASE)
_EXCEL_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!"}


@contextmanager
def open_table(
    source: str | Path,
    *,
    text_column: str | Sequence[str] | None = None,
    label_column: str | Sequence[str] | None = None,
    labelled: bool | None = False,
    encoding: str | None = None,
    label_separator: str | None = None,
    no_header: bool = False,
    remembered: Sequence[str] = (),
) -> Iterator[Table]:
    """Open a table, to stream its rows.

    Parameters
    ----------
    source : A file, a folder, `hf:OWNER/NAME[/SUBSET][:SPLIT]`, or "-" for standard input.
    text_column : A name, or a position from "1". Several are joined by a space.
    label_column : The same. Several are a 0/1 column per class.
    labelled : Whether to read labels. With None, only from `label_column` or a column "label".
    encoding : Of a text file, in place of the guess.
    label_separator : What joins several labels in a cell, or "none" to take cells as they are.
    no_header : The first row is data.
    remembered : A model's text columns, which win over guessing if the table has them all.
    """
    given = {"text": text_column, "label": label_column}
    wanted = {role: [n] if isinstance(n, str) else list(n or ()) for role, n in given.items()}
    name = "standard input" if str(source) == "-" else printable(source)
    has_labels = bool(labelled or wanted["label"])
    request = Request(name, wanted, has_labels, encoding, label_separator, no_header, remembered)
    with ExitStack() as stack:
        with formats.library_errors(request):
            raw = _read(str(source), request, stack)
        if not (keys := [name_key(name) for name in raw.header]):
            raise request.error("is empty. Expected one row per text.")
        if len(keys) > limits.MAX_COLUMNS:
            raise request.error(f"has more columns than the limit of {limits.MAX_COLUMNS:,}.")
        if sheets.is_sheet(keys):
            _prefer_own_columns(keys, request)
        if sheets.is_sheet(keys) or {"prediction", "confidence"} <= set(keys):  # we wrote it
            raw.spreadsheet = False
            if raw.delimiter:
                raw.header = list(map(unguard, raw.header))
                raw.records = ((n, list(map(unguard, cells))) for n, cells in raw.records)
        request.labelled |= labelled is None and keys.count("label") == 1
        texts, labels = choose_columns(raw, request)
        names, rows = unique_names(raw.header), _rows(raw, texts, labels, request)
        table = Table(name, names, rows, request.notes, str(source), raw.schema, live=request.live)
        table.text_columns = [names[n] for n in texts]
        table.label_columns = [names[n] for n in labels]
        yield table


def _prefer_own_columns(keys: list[str], request: Request) -> None:
    """A sheet has its own text and label, so most options were meant for the files beside it."""
    texts, labels = ({*map(name_key, request.wanted[role])} for role in ("text", "label"))
    request.remembered = ()
    if texts - {*keys} or sheets.TEXT in texts:  # which has all the text columns joined
        request.wanted["text"] = []
    # The input's columns lie beyond the row numbers. One on the text's side is someone's own.
    edge = keys.index(sheets.ROW)
    own = keys[edge:] if sheets.TEXT in keys[edge:] else keys[:edge]
    if labels - {*own, sheets.LABEL}:
        if labels <= {*keys}:
            request.note(f'is a sheet, so took the label from its column "{sheets.LABEL}".')
        request.wanted["label"] = []


def _read(source: str, request: Request, stack: ExitStack) -> RawTable:
    path = Path(source)
    is_saved = any((path / name).is_file() for name in ("state.json", "dataset_dict.json"))
    if source.startswith("hf:") or is_saved:
        return formats.read_dataset(source, request)
    if path.is_dir():
        return formats.read_class_folders(path, request)
    try:
        file = sys.stdin.buffer if source == "-" else stack.enter_context(path.open("rb"))
    except OSError as error:
        problem = f"cannot be opened: {error.strerror}" if path.exists() else "does not exist"
        raise request.error(f"{problem}. Check the path.") from None
    if source == "-" or not path.is_file():
        request.live = not request.labelled  # work on labels needs every row anyway
        file = getattr(file, "raw", file) if request.live else file  # gives what has come so far
        return _read_text(file, path.suffix.lower(), False, request)
    if path.suffix.lower() in (".gz", ".zip"):
        path = unpack(path, file := stack.enter_context(TemporaryFile()), request)  # noqa: SIM115
    is_workbook = file.read(4) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
    file.seek(0)
    if is_workbook:
        return formats.read_workbook(file, request)
    if path.suffix.lower() in (".parquet", ".pq"):
        return formats.read_parquet(file)
    return _read_text(file, path.suffix.lower(), True, request)


def _read_text(file: IO[bytes], suffix: str, can_reread: bool, request: Request) -> RawTable:
    rest, start = decode(file, request), ""
    while "\n" not in start and len(start) < 1 << 16 and (block := next(rest, None)) is not None:
        start += block
    if request.encoding and len(re.findall("[\x00-\x08\x0e-\x1a]", start)) > 4 + len(start) / 20:
        raise request.error("is binary, or --encoding is wrong for it.")
    is_yaml = suffix in (".yml", ".yaml") or re.match(r"(version: .*\s+)?nlu:\s*\n", start)
    if is_yaml or _MARKUP.match(start):
        problem = f"is {'YAML' if is_yaml else 'HTML or XML'}, not a table."
        raise request.error(f'{problem} Save its texts as CSV or .xlsx, under "text" and "label".')
    # In a .json file, an object that is alone on its line is the whole document.
    is_by_line = _JSON_LINE.match(start) and (suffix != ".json" or start.strip().splitlines()[1:])
    if not is_by_line and start.strip() and (suffix == ".json" or _JSON_DOCUMENT.match(start)):
        items = formats.json_array(chain([start], rest), request)
        return formats.read_objects(items, items, request)
    top = next(parts := split_lines(chain([start], rest), request), [])
    lines = chain(top, more := chain.from_iterable(parts))
    if is_by_line or suffix in (".json", ".jsonl", ".ndjson"):
        # A key may first appear on the last line. A pipe cannot be read twice to find out.
        known, lines = (lines, _reread(file, request)) if can_reread else (top, lines)
        objects = formats.json_lines(lines, request)
        return formats.read_objects(formats.json_lines(known, request), objects, request)
    if top and formats.FASTTEXT_LABEL.search(top[0]):
        return formats.read_fasttext(lines)
    if suffix in (".csv", ".tsv", ".xls", ".xlsx") or (top and is_table(top, suffix, request)):
        return read_delimited(top, more, suffix, request)
    texts = ([line.rstrip("\r\n")] for line in lines)
    return RawTable(["text"], enumerate(texts, 1), headerless=True)


def _reread(file: IO[bytes], request: Request) -> Any:
    file.seek(0)
    blocks = decode(file, replace(request, notes=[]))  # the encoding has been noted
    yield from chain.from_iterable(split_lines(blocks, request))


def _rows(raw: RawTable, texts: list[int], labels: list[int], request: Request) -> Iterator[Row]:
    keys, width, last = [name_key(name) for name in raw.header], len(raw.header), texts[-1]
    unnamed = [n for n in range(last + 1, width) if not keys[n] and n not in texts + labels]
    # Prodigy keeps a label that was turned down, and says so in this column.
    answer = next((n for n in range(width) if keys[n] == "answer" and n not in labels), None)
    is_sheet, no_texts = sheets.is_sheet(keys), _EXCEL_ERRORS if raw.spreadsheet else set()
    answer = None if is_sheet else answer  # there it is about the input's label
    drawn = keys.index(sheets.DRAWN) if is_sheet and sheets.DRAWN in keys else None

    def read_text(cell: Any) -> str:
        cell = cell if isinstance(cell, str) else _plain(cell, "text", number, request)
        return "" if cell is None or cell in no_texts else str(cell)

    with formats.library_errors(request):
        for number, cells in raw.records:
            if len(cells) != width:
                cells = _fit_width(cells, number, raw, last, request)
            if unnamed and not all(is_blank(cells[n]) for n in unnamed):
                request.tallies["had cells in unnamed columns, which are not text"].add(number)
            text = read_text(cells[last])
            if len(texts) > 1:
                text = " ".join(filter(None, (read_text(cells[n]).strip() for n in texts)))
            limits.check_text_length(text, request.name, number)
            label = None
            if labels and (answer is None or cells[answer] not in ("reject", "ignore")):
                label = _label(cells, labels, number, raw, request)
            at_random = None
            if is_sheet:
                at_random = drawn is not None and label_key(cells[drawn]) == sheets.AT_RANDOM
            yield Row(number, cells, text, label, at_random)
    for finding, tally in request.tallies.items():
        request.notes += tally.notes(request.name, finding)


def _fit_width(cells: list[Any], row: int, raw: RawTable, text: int, request: Request) -> list[Any]:
    if not all(map(is_blank, cells[(width := len(raw.header)) :])):
        if raw.delimiter is None:
            request.tallies["had cells to the right of the table, which were left out"].add(row)
        elif text == width - 1:
            cells[text] = raw.delimiter.join(cells[text:])
            request.tallies["had unquoted delimiters, which are part of the text"].add(row)
        else:
            problem = f"found {len(cells)} cells in a table of {width} columns."
            raise request.error(f"{problem} Put quotes around a text with the delimiter.", row)
    return cells[:width] + [None] * (width - len(cells))


def _label(cells: list[Any], labels: list[int], row: int, raw: RawTable, request: Request) -> Any:
    cell, separator = cells[labels[0]], request.label_separator
    if len(labels) > 1:
        flags = {n: label_key(_plain(cells[n], "label", row, request) or "") for n in labels}
        if wrong := [flag for flag in flags.values() if flag not in FLAGS]:
            raise request.error(f"{quoted(wrong[0])} is not 0 or 1. Use --label-column.", row)
        found = [raw.header[n] for n in labels if FLAGS[flags[n]]]
        if all(is_blank(cells[n]) for n in labels):
            return None
    elif isinstance(cell, int) or (isinstance(cell, str) and cell[:1].isalnum() and not separator):
        return cell  # the usual case, quickly
    else:
        found = [_plain(one, "label", row, request) for one in cell_labels(cell, separator)]
    kept = [one for one in dict.fromkeys(found) if not is_blank(one) and one not in _EXCEL_ERRORS]
    return tuple(kept) if kept[1:] else kept[0] if kept else None if found else ()


def _plain(cell: Any, role: str, row: int, request: Request) -> Any:
    if isinstance(cell, list | dict | bytes):
        problem = f"expected a {role} and found nested data. Give each text a row of its own"
        raise request.error(f"{problem}, or choose plain values with --{role}-column.", row)
    return None if cell is None or cell != cell else cell if isinstance(cell, Label) else str(cell)
