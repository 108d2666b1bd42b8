"""The formats other than delimited text, and the shapes in which labelling tools export them."""

import json
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice, starmap
from pathlib import Path
from typing import IO, Any

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import listing, quoted, shortened
from tokgraph.tables.columns import find_header, header_score, table_below
from tokgraph.tables.limits import MAX_JSON_CHARS, MAX_XLSX_ROWS, SAMPLE_ROWS
from tokgraph.tables.streams import check_unpacked_size, decode, without_surrogates
from tokgraph.tables.table import RawTable, Record, Request

Objects = Iterable[tuple[int, dict[str, Any]]]  # with their rows' numbers

FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__([^\s,]+)(?: ,)?(?:\s+|$)")
_JSON = json.JSONDecoder(strict=False)
_OBJECTS = 'Expected one object per text, such as {"text": "...", "label": "..."}.'
# How a workbook spells control characters, and an underscore that would look like one.
_ESCAPE = re.compile("_x(00[01][0-9A-F]|005F|FFF[EF])_")


@contextmanager
def library_errors(request: Request) -> Iterator[None]:
    """The libraries for these formats let many kinds of error through from their parsers."""
    try:
        yield
    except TokgraphError:
        raise
    except Exception as error:
        cause = shortened(" ".join(str(error).partition("Example of usage")[0].split()), 600)
        advice = "Save it again without a password, or as CSV."
        if isinstance(error, OSError) and error.errno:
            advice = "Check the disk and the permissions."
        if request.name.startswith("hf:"):
            advice = "Check the network and the name, hf:OWNER/NAME[/SUBSET][:SPLIT]. "
            advice += "If it is private or gated, log in with `hf auth login`."
        raise request.error(f"cannot be read ({cause}). {advice}") from error


def json_lines(lines: Iterable[str], request: Request) -> Objects:
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield number, _flat(_parse(line.lstrip("\ufeff"), number, request), number, request)


def json_array(blocks: Iterable[str], request: Request) -> Objects:
    text = ""
    for block in blocks:
        text += block
        if len(text) > MAX_JSON_CHARS:
            problem = f"is past the limit of {MAX_JSON_CHARS:,} characters for a JSON array."
            raise request.error(f"{problem} Write one object per line, as `jq -c '.[]'` does.")
    if not isinstance(items := _parse(text, 1, request), list):
        if not (isinstance(items, dict) and isinstance(items.get("text"), str)):
            raise request.error(f"is nested JSON, not an array of rows. {_OBJECTS}")
        items = [items]
    return [(number, _flat(item, number, request)) for number, item in enumerate(items, 1)]


def _parse(text: str, line: int, request: Request) -> Any:
    try:
        if "\\ud" in text or "\\uD" in text:
            text = without_surrogates(json.dumps(_JSON.decode(text), ensure_ascii=False))
        return _JSON.decode(text)
    except (ValueError, RecursionError) as error:
        line += text.rstrip().count("\n", 0, getattr(error, "pos", 0))
        problem = f"not valid JSON ({getattr(error, 'msg', error)}). {_OBJECTS}"
        raise request.error(problem, line=line) from None


def _flat(item: Any, number: int, request: Request) -> dict[str, Any]:
    """A Label Studio task gets the choices of most of its annotations, and none for a tie."""
    if not isinstance(item, dict):
        raise request.error(f"not a JSON object. {_OBJECTS}", number)
    if "annotations" not in item or not isinstance(item.get("data"), dict):
        return item
    results = [one["result"] for one in item["annotations"] if not one.get("was_cancelled")]
    answers = [[c for part in one for c in part["value"].get("choices", [])] for one in results]
    votes = Counter(tuple(sorted(answer)) for answer in answers if answer)
    most = [answer for answer in votes if votes[answer] == max(votes.values())]
    return {
        "id": item.get("id"),
        **item["data"],
        "label": list(most[0]) if len(most) == 1 else None,
    }


def read_objects(known: Objects, objects: Objects, request: Request) -> RawTable:
    """Make a table of `objects`, with a column for each key in `known`, which start the same."""
    sample = list(islice(known := iter(known), SAMPLE_ROWS))
    keys = dict.fromkeys(chain.from_iterable(item for _, item in chain(sample, known)))
    # Sentences that occur only inside lists, as in a chatbot's intents.
    kinds = {type(cell) for _, item in sample for cell in item.values() if " " in str(cell)}
    if list in kinds and str not in kinds and not header_score(list(keys), "text", request):
        raise request.error(f"is nested JSON, with lists of texts. {_OBJECTS}")

    def records() -> Iterator[Record]:
        for number, item in objects:
            if not item.keys() <= keys.keys():
                request.tallies["had keys that the first rows lack; left those out"].add(number)
            yield number, list(map(item.get, keys))

    return RawTable(list(keys), records(), [list(map(item.get, keys)) for _, item in sample])


def read_fasttext(lines: Iterable[str]) -> RawTable:
    rows = ([FASTTEXT_LABEL.sub("", x).strip(), FASTTEXT_LABEL.findall(x) or None] for x in lines)
    return RawTable(["text", "label"], enumerate(rows, 1), headerless=True)


def read_class_folders(folder: Path, request: Request) -> RawTable:
    files = sorted(folder.glob("[!.]*/[!.]*"))
    found = [path for path in files if path.suffix.lower() in ("", ".txt")]
    if not found or any(path.is_dir() for path in found):
        problem = "is a folder, but not from `save_to_disk` or with a folder of .txt per class"
        raise request.error(f"{problem}. Name a file or folder in it.")
    request.note(f"took {len(found):,} of {len(files):,} files as texts, and folders as labels.")

    def read(path: Path) -> list[Any]:
        one = replace(request, name=str(path), notes=[])
        with path.open("rb") as file:
            text = "".join(islice(decode(file, one), 3))  # which is past the limit for a text
        request.notes += one.notes if len(request.notes) < 10 else []
        return [path.name, text.strip(), path.parent.name]

    return RawTable(["file", "text", "label"], enumerate(map(read, found), 1), headerless=True)


def read_workbook(file: IO[bytes], request: Request) -> RawTable:
    """Read the first of the visible sheets whose header fits best."""
    found = []
    with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
        for title, sheet in _visible_sheets(file, request):
            top = list(islice(rows := starmap(_tidy, enumerate(sheet)), SAMPLE_ROWS))
            if header := find_header(top, request):
                # Empty cells are not stored, so a column without a name shows only further down.
                width = max(map(len, top[max(0, header.position) :]))
                header.names.extend([""] * (width - len(header.names)))
                found.append(((header.score[0], header.score[1] > 1), title, header, top, rows))
    if not found:
        return RawTable([], iter([]))
    _, title, header, top, rows = max(found, key=lambda sheet: sheet[0])
    if len(found) > 1:
        request.note(f"read only the sheet {quoted(title)}.")
    return table_below(header, top, chain(top, rows), request)


def _visible_sheets(file: IO[bytes], request: Request) -> Iterator[tuple[str, Iterable[Any]]]:
    import openpyxl
    import python_calamine as calamine

    parts = zipfile.ZipFile(file).infolist() if zipfile.is_zipfile(file) else []
    check_unpacked_size(sum(part.file_size for part in parts), file.seek(0, 2), request)
    if any(part.filename == "content.xml" for part in parts):
        size = _expanded_size(zipfile.ZipFile(file).read("content.xml"))
        check_unpacked_size(size, file.seek(0, 2), request)
    file.seek(0)
    if any(part.filename == "xl/workbook.xml" for part in parts):  # calamine would not stream it
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
            sheet.reset_dimensions()  # some programs state too few rows
            yield sheet.title, sheet.iter_rows(values_only=True)
        return
    for about in (book := calamine.CalamineWorkbook.from_filelike(file)).sheets_metadata:
        sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
        if about.visible == calamine.SheetVisibleEnum.Visible and sheet.height:
            yield about.name, sheet.iter_rows(empty_as_none=True)


def _expanded_size(content: bytes) -> int:
    """About the bytes that an .ods takes once its repeated rows and cells are spelled out."""

    def filled(xml: bytes, tag: bytes) -> Iterator[tuple[int, bytes]]:
        end = max(xml.rfind(b"value-type"), xml.rfind(b"</text:p>"), 0)  # empty ones follow
        for part in re.split(tag, xml[: end + 10])[1:]:
            yield int(m[1]) if (m := re.match(rb'[^>]*-repeated="(\d+)', part)) else 1, part

    size = 0
    for sheet in content.split(b"<table:table "):
        height = width = 0
        for repeats, row in filled(sheet, b"<table:table-row"):
            cells = list(filled(row, b"<table:(?:covered-)?table-cell"))
            size += repeats * sum(n * len(cell) for n, cell in cells if b"value-type" in cell)
            height, width = height + repeats, max(width, sum(n for n, _ in cells))
        size += 32 * height * width  # calamine keeps a slot for each empty cell too
    return size


def _tidy(number: int, row: Iterable[Any]) -> list[Any]:
    if number >= MAX_XLSX_ROWS:
        raise ValueError(f"more than the limit of {MAX_XLSX_ROWS:,} rows")
    cells = list(row)
    while cells and cells[-1] is None:
        cells.pop()
    for n, cell in enumerate(cells):
        if isinstance(cell, str) and "_x" in cell:
            cells[n] = _ESCAPE.sub(lambda match: chr(int(match[1], 16)), cell)
        elif isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
            cells[n] = int(cell)  # .xls and .ods have only floats
    return cells


def read_parquet(file: IO[bytes]) -> RawTable:
    import pyarrow.parquet as pq

    table = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    return _read_arrow(table.schema_arrow, table.iter_batches(SAMPLE_ROWS))


def read_dataset(source: str, request: Request) -> RawTable:
    """`source` is a folder from `save_to_disk`, or hf:OWNER/NAME[/SUBSET][:SPLIT]."""
    import datasets

    if source.startswith("hf:"):
        address, _, split = source.removeprefix("hf:").partition(":")
        parts, with_split = address.split("/", 2), f"hf:{address}:SPLIT"
        name = "/".join(parts[:2])
        data = datasets.load_dataset(name, *parts[2:], split=split or None, streaming=True)
    else:
        data, with_split = datasets.load_from_disk(source), f"{source}/SPLIT"
    if isinstance(data, dict):
        choice = f"Its splits are {listing(list(map(str, data)), 20)}. Choose one as {with_split}."
        if len(data) != 1 and "train" not in data:
            raise request.error(f'has no split "train". {choice}')
        if len(data) > 1:
            request.note(f'read the split "train". {choice}')
        data = data["train" if "train" in data else next(iter(data))]
    top = list(islice(batches := data.with_format("arrow").iter(SAMPLE_ROWS), 1))
    schema = data.features.arrow_schema if data.features else top[0].schema  # CSV states none
    return _read_arrow(schema, (batch.select(schema.names) for batch in chain(top, batches)))


def _read_arrow(schema: Any, batches: Iterable[Any]) -> RawTable:
    import pyarrow as pa

    # `datasets` stores a ClassLabel as integers, and its names in the schema's metadata.
    about = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features, classes = about.get("info", {}).get("features", {}), {}
    for n, field in enumerate(schema):
        if pa.types.is_integer(field.type) and "names" in features.get(field.name, {}):
            classes[n] = dict(enumerate(features[field.name]["names"]))
            schema = schema.set(n, field.with_type(pa.string()))

    def read(batch: Any) -> Iterator[list[Any]]:
        columns = [column.to_pylist() for column in batch.columns]
        for n, names in classes.items():
            columns[n] = list(map(names.get, columns[n]))
        return map(list, zip(*columns, strict=True))

    top = list(islice(rows := chain.from_iterable(map(read, batches)), SAMPLE_ROWS))
    return RawTable(schema.names, enumerate(chain(top, rows), 1), top, schema=schema)
