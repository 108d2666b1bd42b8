"""Finding an encoder's files, on the Hub or in a folder, and pinning them to a revision."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from tokgraph.base.errors import TokgraphError, first_line
from tokgraph.base.fingerprints import fingerprint
from tokgraph.tokens.spec import EncoderSpec

SMALL_FILES = ["*.json", "*.txt", "*.model"]
# Safetensors only: the older weight files are pickles.
WEIGHT_FILES = ["model*.safetensors"]


def resolve_encoder(
    name: str,
    revision: str | None = None,
    layers: Sequence[int | str] = (-1,),
    max_length: int = 128,
    prefix: str | None = None,
) -> EncoderSpec:
    """Turn settings as people write them into exact ones, without fetching the weights."""
    from transformers import AutoConfig

    if _is_path(name):
        folder, revision = _local_folder(name)
    else:
        folder = _hub_folder(name, revision, weights=False)
        revision = folder.name
    with loading(name):
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        depth, hidden = config.num_hidden_layers, config.hidden_size
    chosen = tuple(sorted({_layer_number(layer, depth, name) for layer in layers}))
    # RoBERTa and its relatives start counting positions after their padding token.
    reserved = 2 if getattr(config, "pad_token_id", None) == 1 else 0
    positions = getattr(config, "max_position_embeddings", max_length + reserved) - reserved
    if prefix is None:
        prefix = "query: " if re.search(r"\be5-(small|base|large)", Path(name).name) else ""
    return EncoderSpec(
        name, revision, chosen, min(max_length, positions), prefix, hidden * len(chosen)
    )


def encoder_folder(spec: EncoderSpec, weights: bool) -> Path:
    """The folder that holds the very revision in `spec`."""
    if not spec.is_local:
        return _hub_folder(spec.name, spec.revision, weights)
    folder, revision = _local_folder(spec.name)
    if revision != spec.revision:
        raise TokgraphError(
            f"The files in the encoder folder {spec.name} have changed since they were recorded. "
            "Put the earlier ones back, or train again."
        )
    return folder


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


def _local_folder(name: str) -> tuple[Path, str]:
    folder = Path(name).expanduser()
    if not (folder / "config.json").is_file():
        raise TokgraphError(f"The encoder {name} is not a folder with a config.json in it.")
    files = sorted(file for pattern in SMALL_FILES + WEIGHT_FILES for file in folder.glob(pattern))
    return folder, "sha256:" + fingerprint(*files)


@lru_cache(maxsize=64)
def _hub_folder(name: str, revision: str | None, weights: bool) -> Path:
    """Use the cached copy if there is one, so that no network is needed twice."""
    from huggingface_hub import constants, snapshot_download, try_to_load_from_cache

    constants.HF_HUB_DISABLE_TELEMETRY = True

    def cached(*files: str) -> Path | None:
        found = (try_to_load_from_cache(name, file, revision=revision) for file in files)
        return next((Path(path).parent for path in found if isinstance(path, str)), None)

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
            f"network, or give a local folder. ({first_line(error)})"
        ) from error
