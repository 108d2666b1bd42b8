"""Bytes into lines of text, a block at a time."""

import codecs
import io
import math
import re
from collections.abc import Iterator
from typing import IO

from charset_normalizer import from_bytes

from tokgraph.base.errors import TokgraphError
from tokgraph.tables.limits import MAX_ROW_CHARS
from tokgraph.tables.table import Request

_BLOCK_BYTES = 1 << 18
# In order of preference. Given every code page, detectors take short Western files for others.
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
_WIDE_ENCODINGS = ["utf_16_le", "utf_16_be"]
# Heavily accented French scores up to about 0.9; Russian, Greek or Chinese misread, 1.7 and more.
_MAX_CP1252_CHAOS = 1.5
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_FORMATS = "CSV, TSV, plain text, JSON Lines, .xlsx or .parquet"


def read_lines(stream: IO[bytes], request: Request) -> Iterator[str]:
    """Lines with their endings. A bare carriage return ends one only in old Mac files."""
    pending, newline, number = "", None, 0
    for text in _decoded(stream, request):
        if newline is None:
            text = text.lstrip("\ufeff")
            _refuse_binary(text, request)
            newline = "" if _ends_lines_with_cr(text) else "\n"
        *lines, pending = io.StringIO(pending + text, newline=newline).readlines() or [""]
        number += len(lines)
        yield from lines
        if len(pending) > MAX_ROW_CHARS:
            raise TokgraphError(
                f"{request.name}, line {number + 1}: longer than the limit of "
                f"{MAX_ROW_CHARS:,} characters. Expected one short text per row."
            )
    if pending:
        yield pending


def _decoded(stream: IO[bytes], request: Request) -> Iterator[str]:
    encoding, decoder, line = request.encoding, None, 1
    while block := _read_block(stream):
        # ASCII reads the same in every candidate, so the choice waits for a block that tells.
        if encoding is None and (not block.isascii() or b"\0" in block):
            encoding = _detect(block, request)
        if encoding is not None and decoder is None:
            decoder = _decoder(encoding, request)
        try:
            text = decoder.decode(block, len(block) < _BLOCK_BYTES) if decoder else block.decode()
        except UnicodeError as error:
            line += block.count(b"\n", 0, getattr(error, "start", 0))
            raise TokgraphError(
                f"{request.name}, line {line}: not valid {encoding}. "
                "Save the file as UTF-8, or name its encoding with --encoding."
            ) from None
        line += text.count("\n")
        yield text


def _read_block(stream: IO[bytes]) -> bytes:
    """Two ASCII bytes end a whole character in UTF-8 and UTF-16, which detection needs."""
    block = bytearray(stream.read(_BLOCK_BYTES))
    while not block[-2:].isascii() and len(block) < 2 * _BLOCK_BYTES and (more := stream.read(2)):
        block += more
    return bytes(block)


def _detect(block: bytes, request: Request) -> str:
    # Almost any bytes are valid UTF-16, but a table in it is full of zeros.
    is_wide = block.count(0) > len(block) // 10
    candidates = ["utf_32", "utf_16", *_WIDE_ENCODINGS] if is_wide else _ENCODINGS
    # No threshold: tweets and text messages are too untidy for the default one.
    matches = from_bytes(
        block, cp_isolation=candidates, threshold=math.inf, preemptive_behaviour=False
    )
    best = matches.best()
    if best is not None and not is_wide:
        best = min(matches, key=lambda match: candidates.index(match.encoding))
    if best is None or (best.encoding == "cp1252" and best.chaos > _MAX_CP1252_CHAOS):
        raise TokgraphError(
            f"{request.name} is binary, or text in an encoding other than UTF-8, UTF-16 and "
            f"cp1252. Expected {_FORMATS}; name another encoding with --encoding."
        )
    if best.encoding == "cp1252":
        request.notes.append(
            f"{request.name} is not UTF-8 and was read as cp1252 (Western European). "
            "If that is wrong, name its encoding with --encoding."
        )
    return best.encoding


def _decoder(encoding: str, request: Request) -> codecs.IncrementalDecoder:
    try:
        "".encode(encoding)  # also refuses codecs that are not for text, such as "zip"
        return codecs.getincrementaldecoder(encoding)()
    except (LookupError, ValueError):
        raise TokgraphError(
            f'Cannot read {request.name}: --encoding "{encoding}" is unknown. '
            "Use a name such as utf-8, utf-16 or cp1252."
        ) from None


def _refuse_binary(text: str, request: Request) -> None:
    if len(_CONTROL.findall(text)) > max(4, len(text) // 20):
        raise TokgraphError(
            f"{request.name} is binary, or --encoding is wrong for it. Expected {_FORMATS}."
        )


def _ends_lines_with_cr(text: str) -> bool:
    first_line = text.partition("\n")[0].rstrip("\r")
    return "\r" in first_line and text.count("\r") > 2 * text.count("\n")
