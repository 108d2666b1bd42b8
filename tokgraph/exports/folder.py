"""An export as a folder: export.json, and the files that it lists with their hashes.

A folder may come from anyone, so nothing in it is used before it has been checked.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from tokgraph.base.errors import TokgraphError, first_line
from tokgraph.base.files import scratch_folder, write_json
from tokgraph.base.settings import Settings
from tokgraph.model.storage import LEFTOVERS, MANIFEST, check_writable, read_versioned

FORMAT = "tokgraph-export"
FORMAT_VERSION = 1
CARD = "README.md"  # which is not hashed, so that it can be edited

FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class ExportedView(Settings):
    """One of the model's encoders, with its tokenizer and its network."""

    precision: Literal["int8", "fp32"]
    unknown: int | None  # the id of the tokenizer's unknown token
    controls: list[Annotated[str, Field(min_length=1)]]  # its special tokens


class Manifest(Settings):
    """What export.json holds."""

    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    views: list[ExportedView]  # none if the student is alone
    student: bool
    files: dict[FileName, str] = {}  # each one's SHA-256


def view_files(number: int) -> tuple[str, str, str]:
    """The names of a view's tokenizer, encoder and network. `number` counts from 0."""
    n = number + 1
    return f"tokenizer-{n}.json", f"encoder-{n}.onnx", f"network-{n}.onnx"


def read_manifest(folder: Path) -> Manifest:
    return read_versioned(folder / MANIFEST, Manifest, FORMAT_VERSION)


def checked_file(folder: Path, manifest: Manifest, name: str) -> Path:
    path = folder / name
    if not path.is_file():  # a link may also lead to a device
        raise ValueError(f"{name} is missing.")
    if _sha256(path) != manifest.files.get(name):
        raise ValueError(f"{name} is cut short or altered.")
    return path


def write_manifest(folder: Path, views: list[ExportedView], student: bool) -> None:
    """List all that the folder holds now."""
    paths = (path for path in sorted(folder.iterdir()) if path.name not in (MANIFEST, CARD))
    files = {path.name: _sha256(path) for path in paths}
    write_json(folder / MANIFEST, Manifest(views=views, student=student, files=files).model_dump())


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Make any failure one line about the export."""
    try:
        yield
    except (TokgraphError, ImportError):
        raise
    except Exception as error:  # ONNX Runtime, tokenizers and safetensors have no narrower base
        cause = first_line(error)[:200]
        raise TokgraphError(f"The export in {folder} is damaged: {cause}") from error


def check_destination(folder: Path) -> None:
    """Refuse any place but a new or empty folder, or an earlier export."""
    folder = folder.resolve()
    check_writable(folder)
    if not folder.exists():
        return
    ours: set[str] = set()
    with suppress(TokgraphError), reading(folder):
        ours = {*read_manifest(folder).files, MANIFEST, CARD}
    others = {path.name for path in folder.iterdir()} - ours
    # A model's weights match too, but its model.json does not.
    if not all(re.fullmatch(LEFTOVERS, name) for name in others):
        raise TokgraphError(f"{folder} holds something other than an export. Choose another.")
    if folder == Path.cwd() or os.path.ismount(folder):
        raise TokgraphError(f"{folder} cannot be replaced as a whole. Name a new folder in it.")
    check_writable(folder.parent)


@contextmanager
def atomic_export(folder: Path) -> Iterator[Path]:
    """Yield a new path for a folder, which takes the place of `folder` once the block finishes."""
    folder = folder.resolve()
    with scratch_folder(folder.parent) as scratch:
        yield (draft := scratch / "new")
        check_destination(folder)  # again, since distilling takes long
        try:
            with suppress(FileNotFoundError):
                draft.chmod(folder.stat().st_mode)
                folder.rename(scratch / "old")
            draft.rename(folder)
        finally:
            if (scratch / "old").exists() and not folder.exists():
                (scratch / "old").rename(folder)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
