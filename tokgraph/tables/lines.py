"""Formats with one row per line: plain text and JSON Lines."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from tokgraph.base.errors import TokgraphError, first_line
from tokgraph.base.wording import Tally
from tokgraph.tables.header import empty_file
from tokgraph.tables.table import Grid, Record, Request

_SAMPLE_OBJECTS = 1_000
_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def read_plain(lines: Iterable[str]) -> Grid:
    return Grid(["text"], enumerate(([line.rstrip("\r\n")] for line in lines), 1))


def read_json_lines(lines: Iterable[str], request: Request, known: Iterable[str] = ()) -> Grid:
    """The columns are the `known` keys and those of the first objects."""
    objects = _objects(lines, request)
    sample = list(islice(objects, _SAMPLE_OBJECTS))
    keys = dict.fromkeys(chain(known, (key for _, item in sample for key in item)))
    if not keys:
        raise empty_file(request)
    return Grid(list(keys), _records(chain(sample, objects), keys, request))


def json_keys(lines: Iterable[str], request: Request) -> list[str]:
    return list(dict.fromkeys(key for _, item in _objects(lines, request) for key in item))


def is_json_object(line: str) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False


def without_surrogates(text: str) -> str:
    """Half of an emoji, as left by cutting a tweet short, can be neither tokenized nor saved."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _objects(lines: Iterable[str], request: Request) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield number, _parse(line, number, request)


def _parse(line: str, number: int, request: Request) -> dict[str, Any]:
    if line.lstrip().startswith("["):
        raise TokgraphError(
            f"{request.name}, line {number}: found a JSON array, not JSON Lines. "
            "Write one object per line, as `jq -c '.[]'` does."
        )
    try:
        item = json.loads(line.lstrip("\ufeff"), strict=False)
        if _ESCAPED_SURROGATE.search(line):
            item = json.loads(without_surrogates(json.dumps(item, ensure_ascii=False)))
        if isinstance(item, dict):
            return item
        cause = f"found a {type(item).__name__}"
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", None) or first_line(error)
    raise TokgraphError(
        f"{request.name}, line {number}: not a JSON object ({cause}). "
        'Expected one object per line, such as {"text": "..."}.'
    )


def _records(
    objects: Iterable[tuple[int, dict[str, Any]]], keys: dict[str, None], request: Request
) -> Iterator[Record]:
    wider = Tally()
    for number, item in objects:
        if not item.keys() <= keys.keys():
            wider.add(number)
        yield number, [item.get(key) for key in keys]
    request.notes += wider.notes(
        request.name, f"had keys that the first {_SAMPLE_OBJECTS:,} lack; those keys were left out"
    )
