"""Finding an encoder's files, on the Hub or in a folder, and pinning them to a revision."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from tokgraph.base.errors import TokgraphError, first_line
from tokgraph.base.files import read_json
from tokgraph.base.fingerprints import fingerprint
from tokgraph.tokens.identity import trained_prefix, weights_digest
from tokgraph.tokens.spec import EncoderSpec

SMALL_FILES = ["*.json", "*.txt", "*.model"]
# Safetensors only: the older weight files are pickles.
WEIGHT_FILES = ["model*.safetensors"]
# The presets' encoders, so that a push to one of them changes no result.
PINNED = {
    "FacebookAI/roberta-base": "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
    "google-bert/bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
    "intfloat/e5-base-v2": "f52bf8ec8c7124536f0efb74aca902b2995e5bcd",
    "intfloat/e5-small-v2": "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    "mixedbread-ai/mxbai-embed-large-v1": "b33106f585b9ce46904ad7443a3b52b7a63e231c",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
    ),
}
OTHER_COPY = "If a model's encoder is elsewhere, name its folder with --encoder (encoder=)."


def resolve_encoder(
    name: str,
    revision: str | None = None,
    layers: Sequence[int | str] = (-1,),
    max_length: int = 128,
    prefix: str | None = None,
    spell_emoji: bool = False,
    int8: bool = False,
) -> EncoderSpec:
    """Turn settings as people write them into exact ones, without fetching the weights."""
    from transformers import AutoConfig

    if _is_path(name):
        folder, revision = _local_folder(name)
    else:
        folder = _hub_folder(name, revision or PINNED.get(name), weights=False)
        revision = folder.name
    with loading(name):
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        depth, hidden = config.num_hidden_layers, config.hidden_size
        prefix = trained_prefix(name, folder) if prefix is None else prefix
    if "relative_key" in str(read_json(folder / "config.json").get("position_embedding_type")):
        raise TokgraphError(
            f"The encoder {name} has relative_key positions, which transformers 5 would ignore. "
            "Choose another encoder."
        )
    chosen = tuple(sorted({_layer_number(layer, depth, name) for layer in layers}))
    length = _usable_length(config, max_length)
    width = hidden * len(chosen)
    return EncoderSpec(name, revision, chosen, length, prefix, width, spell_emoji, int8)


def check_fit(spec: EncoderSpec, config: Any) -> None:
    """A spec that was read from a file may ask for what its encoder does not have."""
    if (
        max(spec.layers) > config.num_hidden_layers
        or spec.width != config.hidden_size * len(spec.layers)
        or spec.max_length > _usable_length(config, spec.max_length)
    ):
        raise TokgraphError(f"The recorded layers, width or max_length do not fit {spec.name}.")


def encoder_folder(spec: EncoderSpec, weights: bool) -> Path:
    """The folder that holds the very revision in `spec`."""
    if not spec.is_local:
        return _hub_folder(spec.name, spec.revision, weights)
    folder, revision = _local_folder(spec.name, f" {OTHER_COPY}")
    if revision != spec.revision:
        raise TokgraphError(
            f"The files in the encoder folder {spec.name} have changed since they were recorded. "
            f"{OTHER_COPY}"
        )
    return folder


def known_digest(spec: EncoderSpec) -> str | None:
    """The digest of the encoder's weights, if they are on this machine."""
    with suppress(TokgraphError), loading(spec.name):
        folder = (
            encoder_folder(spec, weights=True)
            if spec.is_local
            else _cached_folder(spec.name, spec.revision, "model.safetensors")
        )
        return weights_digest(folder) if folder else None
    return None


def relocate(spec: EncoderSpec, digest: str | None, name: str) -> tuple[EncoderSpec, bool]:
    """The spec for a copy of its encoder in the folder `name`, and whether that was verified."""
    folder, revision = _local_folder(name)
    moved = replace(spec, name=str(folder.absolute()), revision=revision)
    if spec.revision in (revision, folder.resolve().name):
        return moved, True
    digest = digest or known_digest(spec)
    if (digest or spec.is_local) and not (digest and digest == known_digest(moved)):
        raise TokgraphError(f"{name} does not hold the encoder that the model was trained with.")
    return moved, bool(digest)


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Silence the loaders' reports, and make a failure one line about the encoder."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # tokenizers and safetensors raise no narrower type
        raise TokgraphError(f"Cannot load the encoder {name}: {first_line(error)}") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _usable_length(config: Any, wanted: int) -> int:
    # RoBERTa and its relatives start counting positions after their padding token.
    reserved = 2 if getattr(config, "pad_token_id", None) == 1 else 0
    return min(wanted, getattr(config, "max_position_embeddings", wanted + reserved) - reserved)


def _layer_number(layer: int | str, depth: int, name: str) -> int:
    if isinstance(layer, str):
        return round(depth * float(layer.removesuffix("%")) / 100)
    if not -depth - 1 <= layer <= depth:
        raise TokgraphError(f"encoder.layers asks for layer {layer}, but {name} has 0 to {depth}.")
    return layer % (depth + 1)


def _is_path(name: str) -> bool:
    """A name is a Hub id only if it has that shape and does not start in a folder here."""
    hub_shaped = re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name)
    return not hub_shaped or Path(name.split("/")[0]).exists()


def _local_folder(name: str, advice: str = "") -> tuple[Path, str]:
    folder = Path(name).expanduser()
    if not (folder / "config.json").is_file():
        raise TokgraphError(f"The encoder {name} is not a folder with a config.json in it.{advice}")
    files = sorted(file for pattern in SMALL_FILES + WEIGHT_FILES for file in folder.glob(pattern))
    return folder, "sha256:" + fingerprint(*files)


@lru_cache(maxsize=64)
def _hub_folder(name: str, revision: str | None, weights: bool) -> Path:
    """Use the cached copy if there is one, so that no network is needed twice."""
    from huggingface_hub import constants, snapshot_download

    constants.HF_HUB_DISABLE_TELEMETRY = True
    cached = partial(_cached_folder, name, revision)
    try:
        has_tokenizer = cached("tokenizer_config.json") and cached("tokenizer.json", "vocab.txt")
        folder = cached("model.safetensors" if weights else "config.json")
        if folder and has_tokenizer:
            return folder
        patterns = SMALL_FILES + WEIGHT_FILES if weights else SMALL_FILES
        return Path(
            snapshot_download(
                name, revision=revision, allow_patterns=patterns, ignore_patterns="*/*"
            )
        )
    except Exception as error:  # the client's errors share no narrower base
        raise TokgraphError(
            f"Cannot get the encoder {name} from the Hugging Face Hub. Check the name and the "
            f"network, or give a local folder with --encoder. ({first_line(error)})"
        ) from error


def _cached_folder(name: str, revision: str | None, *files: str) -> Path | None:
    """The folder in the Hub's cache, if it has one of these files."""
    from huggingface_hub import try_to_load_from_cache

    found = (try_to_load_from_cache(name, file, revision=revision) for file in files)
    return next((Path(path).parent for path in found if isinstance(path, str)), None)
