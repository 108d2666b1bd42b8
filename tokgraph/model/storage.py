"""A model as a folder: model.json, safetensors weights and a model card.

A folder may come from anyone, so all that it says is checked before it is used.
"""

import hashlib
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import safetensors.numpy
from pydantic import Field, field_validator

from tokgraph.base.errors import TokgraphError, first_line
from tokgraph.base.files import atomic_file, read_json, scratch_folder, write_json
from tokgraph.base.settings import S, Settings, validated
from tokgraph.model.abstention import TrustScale
from tokgraph.model.calibration import Calibration
from tokgraph.model.card import model_card, updated_card
from tokgraph.model.record import Model, Provenance, View
from tokgraph.model.task import MultiLabel, SingleLabel
from tokgraph.recipes.settings import EncoderSettings
from tokgraph.tables.limits import MAX_CLASSES
from tokgraph.tokens.spec import EncoderSpec

FORMAT = "tokgraph-model"
FORMAT_VERSION = 3  # docs/formats.md says what the earlier ones lack
MAX_RECORD_BYTES = 10_000_000
WEIGHTS = r"weights-[0-9a-f]{16}\.safetensors"
MANIFEST = "export.json"  # which an export has beside its model.json
LOCK = ".partial-lock"
# What a killed save leaves, and what file managers add.
LEFTOVERS = rf"{WEIGHTS}|\.partial-.*|\.DS_Store|Thumbs\.db"


class StoredEncoder(EncoderSettings):
    revision: str = Field(pattern=r"^(sha256:)?[0-9a-f]{40,64}$")
    layers: list[Annotated[int, Field(ge=0)]] = Field(min_length=1)  # type: ignore[assignment]
    prefix: str = Field(max_length=10_000)
    width: int = Field(ge=1, le=2**20)


class StoredView(Settings):
    encoder: StoredEncoder
    encoder_digest: str | None = None
    weight: float = Field(default=1.0, gt=0)


class Record(Provenance, StoredView):
    """What model.json holds. The first view's keys are its own."""

    format: str
    format_version: int
    classes: list[str] | list[bool] | list[int] | list[float]
    second: StoredView | None = None
    threshold: float | None = Field(default=None, gt=0, lt=1)  # with several labels per text
    weights: str = Field(pattern=f"^{WEIGHTS}$")

    @field_validator("classes")
    @classmethod
    def _distinct(cls, classes: list[Any]) -> list[Any]:
        if not 2 <= len(set(classes)) == len(classes) <= MAX_CLASSES:
            raise ValueError(f"should be 2 to {MAX_CLASSES:,} different labels")
        return classes


def is_export(folder: Path) -> bool:
    return (folder / MANIFEST).exists()


def read_versioned(path: Path, kind: type[S], newest: int) -> S:
    """A folder's model.json or export.json, which names its format and version."""
    folder, noun = path.parent, path.stem
    if not path.is_file():
        raise ValueError(f"{path.name} is not a file.")
    if path.stat().st_size > MAX_RECORD_BYTES:
        raise ValueError(f"{path.name} has more than {MAX_RECORD_BYTES:,} bytes.")
    values = read_json(path)
    if not isinstance(values, dict) or values.get("format") != f"tokgraph-{noun}":
        raise TokgraphError(f"{folder} does not hold a tokgraph {noun}.")
    if values["format_version"] > newest:
        raise TokgraphError(
            f"The {noun} in {folder} has format version {values['format_version']}, newer than "
            f"the {newest} that this tokgraph reads. Upgrade tokgraph."
        )
    return validated(kind, values, f"The {noun} in {folder} is damaged: ")


def check_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise TokgraphError(f"{nearest} is a file, and a model is a folder. Choose another name.")
    if not os.access(nearest, os.W_OK):
        raise TokgraphError(f"Cannot write in {nearest}. Choose another place.")


def check_destination(folder: Path) -> None:
    """Refuse any place but a new or empty folder, or an earlier model."""
    check_writable(folder)
    names = [path.name for path in folder.iterdir()] if folder.exists() else []
    ours = rf"model\.json|README\.md|{LEFTOVERS}" if _is_model(folder) else LEFTOVERS
    if not all(re.fullmatch(ours, name) for name in names):
        raise TokgraphError(f"{folder} holds something other than a model. Choose another folder.")


def save_model(model: Model, folder: Path) -> None:
    from filelock import SoftFileLock, Timeout

    folder = folder.resolve()
    if not folder.exists():
        check_destination(folder)
        with scratch_folder(folder.parent) as scratch:
            _write(model, scratch / "model", folder)
            try:
                (scratch / "model").rename(folder)
                return
            except OSError:
                if not folder.exists():  # or another save came first, and is replaced
                    raise
    check_destination(folder)
    try:
        with SoftFileLock(folder / LOCK, timeout=60):  # which it takes over from a dead process
            _write(model, folder, folder)
    except Timeout:
        raise TokgraphError(
            f"Another run is saving there. If not, delete {folder / LOCK}."
        ) from None


def load_model(folder: Path) -> Model:
    if not (folder / "model.json").is_file():
        problem = "has no model.json in it" if folder.exists() else "does not exist"
        raise TokgraphError(f"The model folder {folder} {problem}.")
    try:
        record = _read_record(folder)
        # A save may have replaced the model since its record was read.
        while not (content := _read_weights(folder / record.weights)):
            if record == (record := _read_record(folder)):
                raise ValueError(f"{record.weights} is missing or empty.")
        if _weights_name(content) != record.weights:
            raise ValueError(f"{record.weights} is cut short or altered.")
        return _model(record, safetensors.numpy.load(content), folder.resolve())
    except TokgraphError:
        raise
    except Exception as error:  # safetensors has no narrower base, and the values can be anything
        raise TokgraphError(f"The model in {folder} is damaged: {first_line(error)}") from error


def _write(model: Model, folder: Path, destination: Path) -> None:
    """The weights are named by their hash, so replacing model.json switches models in one step."""
    parts = {
        "": model.views[0].weights,
        "second.": model.views[1].weights if len(model.views) > 1 else {},
        "trust.": vars(model.trust_scale) if model.trust_scale else {},
        "calibration.": vars(model.calibration) if model.calibration else {},
    }
    arrays = {part + name: array for part in parts for name, array in parts[part].items()}
    views, about = [_stored(view) for view in model.views], model.about.model_dump()
    for stored, view, key in zip(views, model.views, ("encoder", "second_encoder"), strict=False):
        if view.encoder.is_local:
            name = _relative(Path(view.encoder.name).expanduser().resolve(), destination)
            stored["encoder"]["name"] = about["recipe"][key]["name"] = name
    weights = safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})
    record: dict[str, Any] = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "classes": model.classes,
        **views[0],
        "second": views[1] if len(views) > 1 else None,
        **about,
        "threshold": model.task.threshold if isinstance(model.task, MultiLabel) else None,
        "weights": _weights_name(weights),
    }
    card = model_card(model)
    if (folder / "README.md").exists():
        card = (folder / "README.md").read_bytes()
        with suppress(TokgraphError):
            card = updated_card(card, load_model(folder), model)
    with atomic_file(folder / record["weights"]) as draft:
        draft.write_bytes(weights)
    with atomic_file(folder / "model.json") as draft:
        write_json(draft, record)
    with atomic_file(folder / "README.md") as draft:
        draft.write_bytes(card)
    for path in folder.iterdir():
        if re.fullmatch(WEIGHTS, path.name) and path.name != record["weights"]:
            path.unlink()


def _stored(view: View) -> dict[str, Any]:
    return {"encoder": view.encoder.to_dict(), "encoder_digest": view.digest, "weight": view.weight}


def _relative(encoder: Path, folder: Path) -> str:
    """So that the two can move together, and the model says nothing about the machine."""
    same_drive = encoder.drive == folder.drive
    return Path(os.path.relpath(encoder, folder) if same_drive else encoder).as_posix()


def _read_record(folder: Path) -> Record:
    return read_versioned(folder / "model.json", Record, FORMAT_VERSION)


def _read_weights(path: Path) -> bytes:
    with suppress(FileNotFoundError):
        return path.read_bytes() if path.is_file() else b""  # a link may lead to a device
    return b""


def _model(record: Record, arrays: dict[str, np.ndarray], folder: Path) -> Model:
    finite = all(np.isfinite(array).all() for array in arrays.values())
    second, trust, calibration = (
        {name.partition(".")[2]: arrays.pop(name) for name in list(arrays) if name.startswith(part)}
        for part in ("second.", "trust.", "calibration.")
    )
    views = []
    for stored, weights in zip(
        filter(None, [record, record.second]), (arrays, second), strict=False
    ):
        encoder = EncoderSpec.from_dict(stored.encoder.model_dump())
        if encoder.is_local and record.format_version >= 3:
            encoder = replace(encoder, name=os.path.normpath(folder / encoder.name))
        views.append(View(encoder, weights, stored.weight, stored.encoder_digest))
    model = Model(
        record.classes,
        views,
        Provenance(**{name: getattr(record, name) for name in Provenance.model_fields}),
        TrustScale(**trust) if trust else None,
        Calibration(**calibration) if calibration else None,
        MultiLabel(record.threshold) if record.threshold else SingleLabel(),
    )
    size = model.encoder.width // len(model.encoder.layers)
    parts = (part for part in (model.trust_scale, model.calibration) if part)
    if (
        not finite
        or not bool(second) == bool(record.second) == bool(record.recipe.second_encoder)
        or any(encoder.width % len(encoder.layers) for encoder in model.encoders)
        or not all(part.fits(len(record.classes), size) for part in parts)
    ):
        raise ValueError("its weights do not fit its model.json.")
    return model


def _is_model(folder: Path) -> bool:
    try:
        return read_json(folder / "model.json")["format"] == FORMAT
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _weights_name(content: bytes) -> str:
    return f"weights-{hashlib.sha256(content).hexdigest()[:16]}.safetensors"
