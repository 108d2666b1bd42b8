"""The frozen encoder's forward pass."""

from collections.abc import Sequence
from functools import lru_cache
from threading import Lock
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tokgraph.base.errors import TokgraphError
from tokgraph.base.fingerprints import PACKAGE, fingerprint
from tokgraph.encoding.batches import Layout, batches, enable_packing, model_inputs
from tokgraph.encoding.int8 import int8_graph, node_features
from tokgraph.encoding.linears import prepack_linear_layers
from tokgraph.encoding.runtime import (
    PRECISIONS,
    TESTED_FAMILIES,
    Runtime,
    device_memory,
    family,
    seeded,
)
from tokgraph.encoding.sessions import Session
from tokgraph.encoding.transformer import chosen_layers, load_transformer
from tokgraph.tokens.spec import EncoderSpec
from tokgraph.tokens.tokenizer import Tokens

# Tokens in one batch. A CPU is fastest while a batch's activations stay in its cache.
TOKEN_BUDGET = {"cpu": 1024, "cuda": 16_384, "mps": 4096}


class Encoder:
    """Loads its weights when first needed. Threads can share it: one computes at a time."""

    def __init__(self, spec: EncoderSpec, runtime: Runtime) -> None:
        self.spec, self.device, self.precision = spec, runtime.device, runtime.precision_of(spec)
        self.about = {
            "encoder": spec.of_features(),
            "device": self.device,
            "precision": self.precision,
        }
        # All that decides a text's features, apart from its tokens.
        self.key = repr((self.about, fingerprint(PACKAGE / "encoding")))
        self.budget, self._turn = TOKEN_BUDGET[self.device], Lock()
        self.model: Any = None
        self.layout: Layout = "padded"  # a GPU hardly notices padding; a CPU pays for it in full

    @device_memory()
    def load(self) -> None:
        with seeded(0):  # also lets only one thread load
            if self.model is not None:
                return
            if self.precision == "int8":
                self.model = Session(int8_graph(self.spec))
                return
            model = load_transformer(self.spec, PRECISIONS[self.precision]).to(self.device)
            model.requires_grad_(False)
            if self.device == "cpu":
                self.layout = "packed" if enable_packing(model) else "equal"
                needed = "avx2" if self.precision == "fp32" else "avx512_bw"  # by oneDNN
                usable = (
                    torch.cpu.get_capabilities().get(needed)
                    and torch.backends.mkldnn.is_available()
                )
                if usable and self.precision != "fp16" and family(self.spec) in TESTED_FAMILIES:
                    prepack_linear_layers(model)
            self.model = model

    @device_memory()
    def __call__(self, texts: Sequence[Tokens]) -> list[np.ndarray]:
        """Each text's features, float16 [nodes, width]."""
        if self.model is None and any(text.n_nodes for text in texts):
            self.load()
        done, finite = self._in_int8(texts) if self.precision == "int8" else self._in_torch(texts)
        if not finite:
            raise TokgraphError(
                f"{self.spec.name} gave features that are not finite in float16. "
                "Choose other encoder layers, or set TOKGRAPH_PRECISION=fp32."
            )
        nothing = np.zeros((0, self.spec.width), np.float16)
        return [done.get(row, nothing) for row in range(len(texts))]

    def _in_int8(self, texts: Sequence[Tokens]) -> tuple[dict[int, np.ndarray], bool]:
        with self._turn:
            done = node_features(self.model, texts)
        return done, all(np.isfinite(nodes).all() for nodes in done.values())

    def _in_torch(self, texts: Sequence[Tokens]) -> tuple[dict[int, np.ndarray], bool]:
        """The features by row, and whether all are finite."""
        rows = [row for row, text in enumerate(texts) if text.n_nodes]
        rows.sort(key=lambda row: -len(texts[row].ids))
        with self._turn:
            planned = batches([texts[row] for row in rows], self.layout, self.budget)
            parts = [part for batch in planned for part in self._forward_or_halve(batch)]
            copied = self.device == "cuda" and torch.cuda.current_stream().record_event()
        if copied:
            copied.synchronize()
        done = dict(zip(rows, (nodes for features, _ in parts for nodes in features), strict=True))
        return done, all(finite for _, finite in parts)

    def _forward_or_halve(self, batch: list[Tokens]) -> list[tuple[list[np.ndarray], Tensor]]:
        try:
            return [self._forward(batch)]
        except torch.OutOfMemoryError:
            if len(batch) == 1:
                raise
        # Retry outside the handler, whose traceback holds the failed batch's memory.
        half = len(batch) // 2
        self.budget = min(self.budget, half * len(batch[0].ids))
        return self._forward_or_halve(batch[:half]) + self._forward_or_halve(batch[half:])

    @torch.inference_mode()
    def _forward(self, batch: list[Tokens]) -> tuple[list[np.ndarray], Tensor]:
        """The features, and whether all are finite. From a GPU, both are still on their way."""
        inputs, starts = model_inputs(self.model, batch, self.layout)
        features = chosen_layers(self.model, inputs, self.spec).half()
        finite = features.abs().max().isfinite().to("cpu", non_blocking=self.device == "cuda")
        rows = features.to("cpu", non_blocking=self.device == "cuda").numpy()
        nodes = [rows[at + t.start : at + t.stop] for at, t in zip(starts, batch, strict=True)]
        return nodes, finite


# One for the whole process, so that the clones in a search load the weights once.
shared_encoder = lru_cache(maxsize=2)(Encoder)


def mean_vectors(features: Sequence[np.ndarray], spec: EncoderSpec) -> np.ndarray:
    """Each text's mean token in the last of the layers, or zeros. Shape [texts, hidden size]."""
    size = spec.width // len(spec.layers)
    vectors = torch.zeros(len(features), size)
    for vector, rows in zip(vectors, features, strict=True):
        if len(rows):
            torch.mean(torch.tensor(rows[:, -size:], dtype=torch.float32), 0, out=vector)
    return vectors.numpy()
