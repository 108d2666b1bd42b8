"""The paper's corpora that we may not ship: download, check, and convert to CSV."""

import csv
import hashlib
import io
import json
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tokgraph.base.errors import TokgraphError, first_line
from tokgraph.base.files import atomic_file

Pairs = Iterator[tuple[str, str]]  # a text and its label
GITHUB = "https://raw.githubusercontent.com"
MIRROR = f"{GITHUB}/nilavghosh/DocumentSimilarity"


@dataclass(frozen=True)
class Source:
    checksums: dict[str, str]  # of the data files themselves, since archives get repacked
    mirrors: list[list[str]]  # each is a full set of addresses
    parse: Callable[[str, str], Pairs]  # a data file's name and content -> texts and labels


def _tweets(name: str, content: str) -> Pairs:
    for line in content.split("\n"):
        if line.strip():
            yield json.loads(line)["text"], name.split("_")[0]


def _snippets(name: str, content: str) -> Pairs:
    for line in content.split("\n"):
        if line.strip():
            text, label = line.strip().rsplit(" ", 1)
            yield text, label


def _news(name: str, content: str) -> Pairs:
    # A record is eight lines, any of which may be empty. The title is first, the category seventh.
    lines = content.split("\r\n")
    yield from (row for row in zip(lines[::8], lines[6::8], strict=False) if row[0].strip())


SOURCES = {
    "twitter": Source(
        {
            "positive_tweets.json": (
                "90dd25c0b020f5f785d845314d039816fb3a6fd55c821e3016fd03c354d3dddf"
            ),
            "negative_tweets.json": (
                "80972191f07a9ea502acca288281a59ed7f24d7c37b9efe9572bb9bbd25a6715"
            ),
        },
        [[f"{GITHUB}/nltk/nltk_data/gh-pages/packages/corpora/twitter_samples.zip"]],
        _tweets,
    ),
    "snippets": Source(
        {
            "train.txt": "7b7853aae8670e3abb32db2fa679b24baaf7082402e0a288f91b4c458dc6b31e",
            "test.txt": "c3477fa8b18fcf619c2c8a98f135d8ba4350c2894a86940c186e71ff9802151f",
        },
        [
            ["http://jwebpro.sourceforge.net/data-web-snippets.tar.gz"],
            [
                f"{MIRROR}/03eb74b1980425f6127b1dcc4e49907df2902110/data/data-web-snippets/{name}"
                for name in ("train.txt", "test.txt")
            ],
        ],
        _snippets,
    ),
    "tagmynews": Source(
        {"news": "b3af5fe45dbb68bf5badbe73c549dc11e04217b7fca26711a2d48862807a7511"},
        [
            ["http://acube.di.unipi.it/repo/news.gz"],
            [f"{MIRROR}/3529819532fed3ed379b0b66d3d752190b5a762e/data/news.gz"],
        ],
        _news,
    ),
}


def fetch(source: Source, output: Path, folder: Path | None = None) -> int:
    """Write the corpus as `text,label` CSV, from `folder` or its addresses. Returns its rows."""
    files = _find(source, folder) if folder else _download(source)
    rows = [row for name in source.checksums for row in source.parse(name, files[name].decode())]
    table = io.StringIO()
    # The default line end makes the writer quote the bare carriage returns in some tweets.
    csv.writer(table).writerows([("text", "label"), *rows])
    content = table.getvalue().encode()
    if output.exists() and output.read_bytes() != content:
        raise TokgraphError(f"{output} exists and holds something else. Move it away first.")
    with atomic_file(output) as draft:
        draft.write_bytes(content)
    return len(rows)


def _download(source: Source) -> dict[str, bytes]:
    import pooch

    pooch.get_logger().setLevel("ERROR")
    failures = []
    for addresses in source.mirrors:
        with tempfile.TemporaryDirectory() as folder:
            try:
                for address in addresses:
                    pooch.retrieve(address, None, fname=address.rsplit("/", 1)[1], path=folder)
                return _find(source, Path(folder))
            except (OSError, TokgraphError) as error:
                failures.append(f"{addresses[0]} ({first_line(error)[:100]})")
    raise TokgraphError(
        f"Cannot download {' or '.join(failures)}. Get the files another way and use --from."
    )


def _find(source: Source, folder: Path) -> dict[str, bytes]:
    """The data files, loose or in their downloaded archive, anywhere under `folder`."""
    names = {*source.checksums, *(url.rsplit("/", 1)[1] for urls in source.mirrors for url in urls)}
    found, seen = {}, set()
    for path in sorted(path for name in names for path in folder.rglob(name) if path.is_file()):
        try:
            for name, content in _unpack(path, source):
                seen.add(name)
                if hashlib.sha256(content).hexdigest() == source.checksums.get(name):
                    found[name] = content
        except (OSError, EOFError, zlib.error, zipfile.BadZipFile, tarfile.TarError) as error:
            raise TokgraphError(f"{path} is damaged: {first_line(error)}") from error
    for name in source.checksums:
        if name not in found:
            problem = "has the wrong checksum" if name in seen else "or its archive was not found"
            raise TokgraphError(f"{name} {problem} under {folder}.")
    return found


def _unpack(path: Path, source: Source) -> Iterator[tuple[str, bytes]]:
    """Only the data files are read, and nothing is extracted to disk."""
    import fsspec

    if path.name.endswith((".zip", ".tar.gz")):
        archive = fsspec.filesystem(path.suffixes[0][1:], fo=str(path), skip_instance_cache=True)
        members = (member for member in archive.find("") if Path(member).name in source.checksums)
        yield from ((Path(member).name, archive.cat_file(member)) for member in members)
    else:
        with fsspec.open(str(path), compression="infer", expand=False) as file:
            yield path.name.removesuffix(".gz"), file.read()
