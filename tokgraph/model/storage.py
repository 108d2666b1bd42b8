"""A model as a folder: model.json, safetensors weights and a model card."""

import hashlib
import os
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from tokgraph.base.errors import TokgraphError, first_line
from tokgraph.base.files import atomic_file, read_json, write_json
from tokgraph.model.abstention import TrustScale
from tokgraph.model.card import model_card
from tokgraph.model.record import Model, Provenance
from tokgraph.tokens.spec import EncoderSpec

FORMAT = "tokgraph-model"
FORMAT_VERSION = 2  # 1 is the same without the trust tensors
WEIGHTS = r"weights-[0-9a-f]{16}\.safetensors"
# What a killed save leaves, and what file managers add.
LEFTOVERS = rf"{WEIGHTS}|\.partial-.*|\.DS_Store|Thumbs\.db"


def check_destination(folder: Path) -> None:
    """Refuse any place but a new or empty folder, or an earlier model."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise TokgraphError(f"{nearest} is a file, and a model is a folder. Choose another name.")
    if not os.access(nearest, os.W_OK):
        raise TokgraphError(f"Cannot write in {nearest}. Choose another place.")
    names = [path.name for path in folder.iterdir()] if folder.exists() else []
    ours = rf"model\.json|README\.md|{LEFTOVERS}" if _is_model(folder) else LEFTOVERS
    if not all(re.fullmatch(ours, name) for name in names):
        raise TokgraphError(f"{folder} holds something other than a model. Choose another folder.")


def save_model(model: Model, folder: Path) -> None:
    folder = folder.resolve()
    check_destination(folder)
    if folder.exists():
        _write(model, folder)
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".partial-") as scratch:
        _write(model, Path(scratch, "model"))
        Path(scratch, "model").rename(folder)


def load_model(folder: Path) -> Model:
    if not (folder / "model.json").is_file():
        problem = "has no model.json in it" if folder.exists() else "does not exist"
        raise TokgraphError(f"The model folder {folder} {problem}.")
    try:
        return _read(folder, read_json(folder / "model.json"))
    except TokgraphError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise TokgraphError(f"The model in {folder} is damaged: {first_line(error)}") from error


def _write(model: Model, folder: Path) -> None:
    """The weights are named by their hash, so replacing model.json switches models in one step."""
    scale = vars(model.trust_scale) if model.trust_scale else {}
    arrays = model.weights | {f"trust.{name}": array for name, array in scale.items()}
    weights = safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})
    encoder = model.encoder
    if encoder.is_local:  # the model may be loaded from any working folder
        encoder = replace(encoder, name=str(Path(encoder.name).expanduser().absolute()))
    record = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "classes": model.classes,
        "encoder": encoder.to_dict(),
        **model.about.model_dump(),
        "weights": _weights_name(weights),
    }
    with atomic_file(folder / _weights_name(weights)) as draft:
        draft.write_bytes(weights)
    with atomic_file(folder / "model.json") as draft:
        write_json(draft, record)
    with atomic_file(folder / "README.md") as draft:
        draft.write_text(model_card(model), encoding="utf-8")
    for path in folder.iterdir():
        if re.fullmatch(WEIGHTS, path.name) and path.name != record["weights"]:
            path.unlink()


def _read(folder: Path, record: dict[str, Any]) -> Model:
    if not _is_model(folder):
        raise TokgraphError(f"{folder} does not hold a tokgraph model.")
    if record["format_version"] > FORMAT_VERSION:
        raise TokgraphError(
            f"The model in {folder} has format version {record['format_version']}, newer than "
            f"the {FORMAT_VERSION} that this tokgraph reads. Upgrade tokgraph."
        )
    about = Provenance.model_validate({key: record[key] for key in Provenance.model_fields})
    encoder = EncoderSpec.from_dict(record["encoder"])
    weights = (folder / Path(record["weights"]).name).read_bytes()
    if _weights_name(weights) != record["weights"]:
        raise ValueError(f"{record['weights']} is cut short or altered.")
    arrays = safetensors.numpy.load(weights)
    names = [name for name in arrays if name.startswith("trust.")]
    scale = {name.removeprefix("trust."): arrays.pop(name) for name in names}
    return Model(record["classes"], encoder, about, arrays, TrustScale(**scale) if scale else None)


def _is_model(folder: Path) -> bool:
    try:
        return read_json(folder / "model.json")["format"] == FORMAT
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _weights_name(content: bytes) -> str:
    return f"weights-{hashlib.sha256(content).hexdigest()[:16]}.safetensors"
