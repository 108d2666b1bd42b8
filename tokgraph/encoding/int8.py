"""The int8 form of an encoder: made once, kept in the user's cache, and run in ONNX Runtime."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from tokgraph.base.fingerprints import PACKAGE, fingerprint
from tokgraph.encoding.cache import FileCache
from tokgraph.encoding.sessions import Batch, Session, encode, map_batches
from tokgraph.encoding.tracing import trace_encoder
from tokgraph.tokens.source import encoder_folder
from tokgraph.tokens.spec import EncoderSpec
from tokgraph.tokens.tokenizer import Tokens

DIGEST_BYTES = 32  # a kept file starts with the hash of the rest


def int8_graph(spec: EncoderSpec) -> bytes:
    """As `trace_encoder`, which is called only if the cache has no whole copy."""
    encoder_folder(spec, weights=False)  # refuses a folder that no longer holds this revision
    folder = Path(os.environ.get("TOKGRAPH_CACHE") or user_cache_path("tokgraph", appauthor=False))
    cache, about = FileCache(folder, "encoders"), (spec.revision, spec.layers, spec.prefix)
    path = cache.path(fingerprint(PACKAGE / "encoding"), repr(about).encode(), ".graph")
    with suppress(OSError), path.open("rb") as file:
        digest, graph = file.read(DIGEST_BYTES), file.read()
        if digest == hashlib.sha256(graph).digest():
            with suppress(OSError):  # the cache may be read-only
                os.utime(path)
            return graph
    graph = trace_encoder(spec, int8=True)
    cache.add(path, lambda draft: draft.write_bytes(hashlib.sha256(graph).digest() + graph))
    return graph


def node_features(encoder: Session, texts: Sequence[Tokens]) -> dict[int, np.ndarray]:
    """By row, the features of each text that has nodes. float16 [nodes, width]."""

    def work(batch: Batch) -> list[np.ndarray]:
        with np.errstate(over="ignore"):  # the caller checks
            nodes = encode(encoder, batch).astype(np.float16)
        return np.split(nodes, batch.node_mask.sum(1).cumsum()[:-1])

    parts = map_batches(work, texts)
    return {row: nodes for rows, found in parts for row, nodes in zip(rows, found, strict=True)}
