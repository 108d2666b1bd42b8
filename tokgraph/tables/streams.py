"""From bytes to lines of text: archives, encodings and line ends."""

import codecs
import gzip
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, cast

from tokgraph.base.wording import quoted
from tokgraph.tables import limits
from tokgraph.tables.table import Request

_BLOCK_BYTES = 1 << 18
_NO_TABLE = re.compile(r"(^|/)(\.|__MACOSX/|readme|licen[cs]e)|/$", re.IGNORECASE)


def unpack(archive: Path, target: IO[bytes], request: Request) -> Path:
    """Copy the one table in a gzip or zip file to `target`, and return its name."""
    with ExitStack() as stack:
        if archive.suffix.lower() == ".gz":
            names, member = [archive.stem], cast(IO[bytes], stack.enter_context(gzip.open(archive)))
        else:
            files = stack.enter_context(zipfile.ZipFile(archive))
            if len(names := [name for name in files.namelist() if not _NO_TABLE.search(name)]) != 1:
                raise request.error(f"holds {len(names)} files. Unpack it, and name one table.")
            member = stack.enter_context(files.open(names[0]))
        while target.write(member.read(_BLOCK_BYTES)):  # a stated size could be false
            check_unpacked_size(target.tell(), archive.stat().st_size, request)
    target.seek(0)
    return Path(names[0])


def check_unpacked_size(unpacked: int, packed: int, request: Request) -> None:
    plausible = max(limits.SMALL_UNPACKED_BYTES, limits.MAX_PACKING_RATIO * packed)
    if unpacked > (limit := min(plausible, limits.MAX_UNPACKED_BYTES)):
        problem = f"unpacks to more than {limit / 1e6:,.0f} MB, the limit for a file of its size."
        raise request.error(f"{problem} Give the table as a plain CSV file.")


def decode(stream: IO[bytes], request: Request) -> Iterator[str]:
    """The stream's text, a block at a time."""
    encoding, decoder, line, block = request.encoding, None, 1, None
    while block != b"":
        block = stream.read(_BLOCK_BYTES)
        try:
            # ASCII says nothing about the encoding, so the choice waits for a block that does.
            if decoder is None and (encoding or not block.isascii() or b"\0" in block):
                if not block[-1:].isascii():
                    block += stream.readline(_BLOCK_BYTES)  # the rest of its last character
                # `--encoding` is for all of a command's files, and our own sheets have this mark.
                is_marked = block.startswith(codecs.BOM_UTF8)
                encoding = "utf-8" if is_marked else encoding or _detect(block, request)
                "".encode(encoding)  # refuses codecs that are not for text, such as "zip"
                decoder = codecs.getincrementaldecoder(encoding)()
            text = decoder.decode(block, not block) if decoder else block.decode()
        except LookupError:
            raise request.error(f"has no --encoding {encoding}. Try utf-8 or cp1252.") from None
        except UnicodeError as error:
            line += block.count(b"\n", 0, getattr(error, "start", 0))
            problem = f"not valid {encoding}. Mend the line, or name the encoding with --encoding."
            raise request.error(problem, line=line) from None
        yield text.lstrip("\ufeff") if line == 1 else text
        line += text.count("\n")


def _detect(block: bytes, request: Request) -> str:
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(block, encoding_era=era, prefer_superset=True, max_bytes=len(block))
    if not (encoding := found["encoding"]):
        problem = "is binary. Expected CSV, TSV, plain text, JSON, a workbook or Parquet."
        raise request.error(f"{problem} If it is text, name its encoding with --encoding.")
    if encoding != "utf-8":
        word = re.search(r"\w{,15}[^\x00-\x7f\ufeff]\w{,15}", block.decode(encoding, "replace"))
        example = f", which gives {quoted(word[0])}" if word else ""
        request.note(f"read as {encoding}{example}. If that is wrong, use --encoding.")
    return encoding


def split_lines(blocks: Iterable[str], request: Request) -> Iterator[list[str]]:
    """Each block's whole lines, with their endings. A bare CR ends one only in old Mac files."""
    pending, newline, number = "", None, 1
    for block in filter(None, blocks):
        if newline is None and ("\n" in block or "\r" in block):
            ends_first = "\r" in block.partition("\n")[0].rstrip("\r")
            newline = "" if ends_first and block.count("\r") > 2 * block.count("\n") else "\n"
        lines = io.StringIO(pending + block, newline=newline).readlines()
        pending = lines.pop() if not lines[-1].endswith("\n") else ""
        if lines:
            yield lines
        number += len(lines)
        if len(pending) > limits.MAX_ROW_CHARS:
            problem = f"longer than the limit of {limits.MAX_ROW_CHARS:,} characters."
            raise request.error(f"{problem} Expected one short text per row.", line=number)
    if pending:
        yield [pending]


def without_surrogates(text: str) -> str:
    """Half of an emoji, as left by cutting a tweet short, can be neither tokenized nor saved."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)
