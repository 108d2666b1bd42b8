"""An encoder as an ONNX graph, in int8 or fp32, traced from the model that transformers builds."""

import io
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from tokgraph.base.errors import TokgraphError, first_line
from tokgraph.encoding.batches import enable_packing, first_position
from tokgraph.encoding.quantization import quantize
from tokgraph.encoding.sessions import padded_batches
from tokgraph.encoding.transformer import chosen_layers, load_transformer
from tokgraph.tokens.spec import EncoderSpec
from tokgraph.tokens.tokenizer import Tokenizer

SAMPLE_TEXTS = Path(__file__).with_name("sample_texts.txt")
CALIBRATION_LENGTH = 64  # tokens, which every encoder can take
PADDED = {0: "texts", 1: "length"}  # the axes of a batch


def sample_texts() -> list[str]:
    """Short texts of many kinds, written for tokgraph. They are all that calibration sees."""
    return SAMPLE_TEXTS.read_text(encoding="utf-8").splitlines()


def trace_encoder(spec: EncoderSpec, int8: bool) -> bytes:
    """From `input_ids` and `attention_mask`, [texts, length], to `features`, [tokens, width]."""
    encoder = _Traceable(load_transformer(spec, torch.float32).requires_grad_(False), spec)
    tokenizer = Tokenizer(replace(spec, max_length=CALIBRATION_LENGTH, spell_emoji=False))
    batches = [
        (torch.from_numpy(batch.input_ids), torch.from_numpy(batch.attention_mask))
        for batch in padded_batches(tokenizer(sample_texts()))
    ]
    if int8:
        quantize(encoder, lambda: [encoder(*batch) for batch in batches])
    ids, mask = (part[:1].repeat(2, 1) for part in batches[-1])
    mask[1, -2:] = 0  # without padding in the example, transformers would leave the mask out
    inputs = {"input_ids": (ids, PADDED), "attention_mask": (mask, PADDED)}
    return trace(encoder, inputs, {"features": {0: "tokens"}}, f"the encoder {spec.name}")


def trace(
    module: nn.Module,
    inputs: Mapping[str, tuple[Tensor, dict[int, str]]],
    outputs: Mapping[str, dict[int, str]],
    what: str,
) -> bytes:
    """`inputs` gives an example of each, and both give the axes whose sizes vary."""
    graph = io.BytesIO()
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            # The newer exporter takes several times as long, which every first run would pay.
            torch.onnx.export(
                module.eval(),
                tuple(example for example, _ in inputs.values()),
                graph,  # type: ignore[arg-type]
                input_names=list(inputs),
                output_names=list(outputs),
                dynamic_axes={name: axes for name, (_, axes) in inputs.items()} | dict(outputs),
                opset_version=18,
                autograd_inlining=False,
                dynamo=False,
            )
    except Exception as error:  # a model's own code can raise anything under the tracer
        raise TokgraphError(f"Cannot convert {what} to ONNX: {first_line(error)[:200]}") from error
    return graph.getvalue()


class _Traceable(nn.Module):
    """Where the family allows it, only attention sees padding, and no matmul is spent on it."""

    def __init__(self, model: Any, spec: EncoderSpec) -> None:
        super().__init__()
        self.model, self.spec = model, spec
        self.packed = enable_packing(model, _unpacking_attention)
        if not self.packed:
            model.set_attn_implementation("eager")

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        real = mask.flatten().nonzero()[:, 0]  # [tokens]: their places in the flat batch
        if not self.packed:
            ids = ids.masked_fill(mask == 0, getattr(self.model.config, "pad_token_id", 0) or 0)
            inputs = {"input_ids": ids, "attention_mask": mask}
            return chosen_layers(self.model, inputs, self.spec).index_select(0, real)
        positions = (mask.cumsum(1) - 1 + first_position(self.model)).flatten()[real][None]
        places = mask.flatten().cumsum(0).view_as(mask) - 1  # padding repeats the token before it
        packed = {
            "input_ids": ids.flatten()[real][None],
            "position_ids": positions,
            "token_type_ids": torch.zeros_like(positions),
            "layout": (places, mask.int(), real),
        }
        return chosen_layers(self.model, packed, self.spec)


def _unpacking_attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: None, **given: Any
) -> tuple[Tensor, None]:
    """From [1, heads, tokens, size] to [1, tokens, heads * size], by way of a padded batch."""
    places, padding_mask, real = given["layout"]
    heads, width = module.num_attention_heads, module.all_head_size
    padded = (
        nn.functional.embedding(places, part.transpose(1, 2).reshape(-1, width))
        for part in (query, key, value)
    )
    output = _Attention.apply(*padded, padding_mask, heads, given["scaling"])
    return output.reshape(-1, width).index_select(0, real)[None], None


class _Attention(torch.autograd.Function):
    """ONNX Runtime's fused operator, on [texts, length, heads * size]."""

    @staticmethod
    def forward(context: Any, *arguments: Any) -> Tensor:
        *parts, mask, heads, scale = arguments
        q, k, v = (part.unflatten(2, (heads, -1)).transpose(1, 2) for part in parts)
        allowed = mask.bool()[:, None, None]
        output = nn.functional.scaled_dot_product_attention(q, k, v, allowed, scale=scale)
        return output.transpose(1, 2).flatten(2)

    @staticmethod
    def symbolic(graph: Any, *arguments: Any) -> Any:
        query, key, value, mask, heads, scale = arguments
        no_bias = graph.op("prim::Constant").setType(torch.OptionalType.ofTensor())
        inputs: Sequence[Any] = query, key, value, no_bias, mask
        output = graph.op(
            "com.microsoft::MultiHeadAttention", *inputs, num_heads_i=heads, scale_f=scale
        )
        return output.setType(query.type())
