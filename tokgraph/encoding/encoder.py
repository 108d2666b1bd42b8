"""The frozen encoder's forward pass."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tokgraph.encoding.device import PRECISIONS, best_device, best_precision
from tokgraph.encoding.source import encoder_folder, loading
from tokgraph.encoding.spec import EncoderSpec
from tokgraph.encoding.tokens import Tokens
from tokgraph.errors import TokgraphError

# Tokens in one batch. A CPU is fastest while a batch's activations stay in its cache.
TOKEN_BUDGET = {"cpu": 768, "cuda": 65_536}


class Encoder:
    def __init__(self, spec: EncoderSpec) -> None:
        self.spec, self.device, self.precision = spec, best_device(), best_precision(spec)
        # oneDNN keeps a kernel per batch shape, by default 1,024: about 400 MB on a long run.
        for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
            os.environ.setdefault(cache, "128")
        self.budget = TOKEN_BUDGET[self.device.type]
        self.model = load_transformer(spec, PRECISIONS[self.precision]).to(self.device)
        self.model.requires_grad_(False)
        on_x86 = self.device.type == "cpu" and torch.cpu.get_capabilities().get("avx2")
        if on_x86 and torch.backends.mkldnn.is_available() and self.precision != "fp16":
            _pack_linear_layers(self.model)

    def __call__(self, texts: Sequence[Tokens]) -> list[np.ndarray]:
        """Each text's features, float16 [nodes, width]. Repeats are encoded once."""
        keys = [text.key() for text in texts]
        distinct = {key: text for key, text in zip(keys, texts, strict=True) if text.n_nodes}
        done: dict[bytes, np.ndarray] = {}
        for batch in self._batches(distinct):
            features = self._forward_or_halve([distinct[key] for key in batch])
            done.update(zip(batch, features, strict=True))
        nothing = np.zeros((0, self.spec.width), np.float16)
        return [done.get(key, nothing) for key in keys]

    def _batches(self, texts: dict[bytes, Tokens]) -> Iterator[list[bytes]]:
        # A CPU pays for padding in full, and without it a text's features ignore its batch.
        may_pad = self.device.type != "cpu"
        batch: list[bytes] = []
        longest = 0
        for key in sorted(texts, key=lambda key: -len(texts[key].ids)):
            length = len(texts[key].ids)
            full = (len(batch) + 1) * longest > self.budget
            if batch and (full or (length < longest and not may_pad)):
                yield batch
                batch = []
            longest = longest if batch else length
            batch.append(key)
        if batch:
            yield batch

    def _forward_or_halve(self, batch: list[Tokens]) -> list[np.ndarray]:
        try:
            return self._forward(batch)
        except torch.OutOfMemoryError:
            if len(batch) == 1:
                raise
        # Retry outside the handler, whose traceback holds the failed batch's memory.
        half = len(batch) // 2
        self.budget = min(self.budget, half * len(batch[0].ids))
        return self._forward_or_halve(batch[:half]) + self._forward_or_halve(batch[half:])

    @torch.inference_mode()
    def _forward(self, batch: list[Tokens]) -> list[np.ndarray]:
        config = self.model.config
        lengths = np.array([len(text.ids) for text in batch])
        real = np.arange(lengths.max()) < lengths[:, None]
        ids = np.full(real.shape, getattr(config, "pad_token_id", None) or 0)
        ids[real] = np.concatenate([text.ids for text in batch])
        last_only = self.spec.layers == (config.num_hidden_layers,)
        output = self.model(
            input_ids=torch.from_numpy(ids).to(self.device),
            attention_mask=None if real.all() else torch.from_numpy(real).long().to(self.device),
            output_hidden_states=not last_only,
        )
        layers = [
            output.last_hidden_state if n == config.num_hidden_layers else output.hidden_states[n]
            for n in self.spec.layers
        ]
        features = torch.cat(layers, dim=-1).half()  # [texts, length, width]
        if not features.abs().max().isfinite():
            raise TokgraphError(
                f"{self.spec.name} gave features that are not finite in float16. "
                "Choose other encoder layers, or set TOKGRAPH_PRECISION=fp32."
            )
        rows = features.cpu().numpy()
        return [row[text.start : text.stop] for row, text in zip(rows, batch, strict=True)]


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


class _PackedLinear(nn.Module):
    """A linear layer whose weight is laid out for oneDNN once, not on every call."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight, TOKEN_BUDGET["cpu"])
        self.bias = layer.bias

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "")


def _pack_linear_layers(module: nn.Module) -> None:
    for name, child in module.named_children():
        if type(child) is nn.Linear:
            setattr(module, name, _PackedLinear(child))
        else:
            _pack_linear_layers(child)
