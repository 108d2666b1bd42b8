"""The frozen encoder's forward pass."""

import os
from collections.abc import Sequence
from threading import Lock
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tokgraph.base.errors import TokgraphError
from tokgraph.encoding.batches import Layout, batches, model_inputs
from tokgraph.encoding.device import PRECISIONS, best_device, best_precision
from tokgraph.encoding.linears import prepack_linear_layers
from tokgraph.encoding.packing import enable_packing
from tokgraph.encoding.source import encoder_folder, loading
from tokgraph.encoding.spec import EncoderSpec
from tokgraph.encoding.tokens import Tokens

# Tokens in one batch. A CPU is fastest while a batch's activations stay in its cache.
TOKEN_BUDGET = {"cpu": 1024, "cuda": 16_384}


class Encoder:
    """Safe to call from several threads. One computes while the others wait for their results."""

    def __init__(self, spec: EncoderSpec) -> None:
        self.spec, self.device, self.precision = spec, best_device(), best_precision(spec)
        # oneDNN keeps a kernel per batch shape, by default 1,024: about 400 MB on a long run.
        for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
            os.environ.setdefault(cache, "128")
        self.budget, self._turn = TOKEN_BUDGET[self.device.type], Lock()
        self.model = load_transformer(spec, PRECISIONS[self.precision]).to(self.device)
        self.model.requires_grad_(False)
        # A GPU hardly notices padding. A CPU pays for it in full.
        self.layout: Layout = "padded"
        if self.device.type == "cpu":
            self.layout = "packed" if enable_packing(self.model) else "equal"
        on_x86 = self.device.type == "cpu" and torch.cpu.get_capabilities().get("avx2")
        if on_x86 and torch.backends.mkldnn.is_available() and self.precision != "fp16":
            prepack_linear_layers(self.model)

    def __call__(self, texts: Sequence[Tokens]) -> list[np.ndarray]:
        """Each text's features, float16 [nodes, width]. Repeats are encoded once."""
        keys = [text.key() for text in texts]
        distinct = {key: text for key, text in zip(keys, texts, strict=True) if text.n_nodes}
        order = sorted(distinct, key=lambda key: -len(distinct[key].ids))
        with self._turn:
            planned = batches([distinct[key] for key in order], self.layout, self.budget)
            parts = [part for batch in planned for part in self._forward_or_halve(batch)]
            copied = self.device.type == "cuda" and torch.cuda.current_stream().record_event()
        if copied:
            copied.synchronize()
        if not all(finite for _, finite in parts):
            raise TokgraphError(
                f"{self.spec.name} gave features that are not finite in float16. "
                "Choose other encoder layers, or set TOKGRAPH_PRECISION=fp32."
            )
        done = dict(zip(order, (rows for features, _ in parts for rows in features), strict=True))
        nothing = np.zeros((0, self.spec.width), np.float16)
        return [done.get(key, nothing) for key in keys]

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
        depth = self.model.config.num_hidden_layers
        output = self.model(**inputs, output_hidden_states=self.spec.layers != (depth,))
        layers = [
            output.last_hidden_state if n == depth else output.hidden_states[n]
            for n in self.spec.layers
        ]
        features = torch.cat(layers, dim=-1).half().flatten(0, 1)  # [tokens, width]
        finite = features.abs().max().isfinite().to("cpu", non_blocking=True)
        rows = features.to("cpu", non_blocking=True).numpy()
        nodes = [rows[at + t.start : at + t.stop] for at, t in zip(starts, batch, strict=True)]
        return nodes, finite


def load_transformer(spec: EncoderSpec, dtype: torch.dtype) -> Any:
    """The encoder as transformers builds it, from safetensors and with no code of its own."""
    from transformers import AutoModel

    folder = encoder_folder(spec, weights=True)
    with loading(spec.name), torch.random.fork_rng():
        model, report = AutoModel.from_pretrained(
            folder,
            dtype=dtype,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
    # Missing weights are drawn at random. Only the pooler and a decoder go unused.
    missing = [key for key in report["missing_keys"] if not key.startswith(("pooler", "decoder"))]
    if missing:
        raise TokgraphError(f"The encoder {spec.name} has no weights for {min(missing)}.")
    return (model.get_encoder() if model.config.is_encoder_decoder else model).eval()
