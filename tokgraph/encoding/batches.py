"""Which texts go through the encoder together, and in what shape.

Packed, texts of any lengths are one row, so that no token is padding and every matmul is large.
Only attention has to know where a text ends, and transformers lets us supply that one function.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, chain, groupby
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from tokgraph.tokens.tokenizer import Tokens

# One row for all texts; a row each, for texts of one length; or a row each, filled up.
Layout = Literal["packed", "equal", "padded"]
# Whether each family counts positions from after its padding token. Others have relative
# positions or local windows, which would reach across texts.
PACKABLE = {"bert": False, "roberta": True, "xlm-roberta": True}


def batches(texts: list[Tokens], layout: Layout, budget: int) -> Iterator[list[Tokens]]:
    """At most `budget` tokens each, with padding. `texts` come longest first."""
    batch: list[Tokens] = []
    size = 0
    for text in texts:
        length = len(text.ids)
        room = len(batch[0].ids) if batch and layout != "packed" else length
        if batch and (size + room > budget or (layout == "equal" and room > length)):
            yield batch
            batch, size, room = [], 0, length
        batch.append(text)
        size += room
    if batch:
        yield batch


def model_inputs(model: Any, batch: list[Tokens], layout: Layout) -> tuple[dict, list[int]]:
    """The model's arguments, and where each text starts among the tokens that come out."""
    lengths = [len(text.ids) for text in batch]
    ids = torch.from_numpy(np.fromiter(chain.from_iterable(t.ids for t in batch), np.int64))
    if layout == "packed":
        inputs = {"input_ids": ids[None], **_packed_inputs(model, lengths)}
        return inputs, [0, *accumulate(lengths[:-1])]
    longest = max(lengths)
    real = torch.arange(longest) < torch.tensor(lengths)[:, None]
    padding = torch.full(real.shape, getattr(model.config, "pad_token_id", None) or 0)
    inputs = {"input_ids": padding.masked_scatter(real, ids)}
    if min(lengths) < longest:
        inputs["attention_mask"] = real.long()
    inputs = {name: value.to(model.device, non_blocking=True) for name, value in inputs.items()}
    return inputs, list(range(0, real.numel(), longest))


def enable_packing(model: Any, attention: Callable[..., Any] | None = None) -> bool:
    from transformers import AttentionInterface

    if model.config.model_type not in PACKABLE or getattr(model.config, "is_decoder", False):
        return False
    attention = attention or _packed_attention
    AttentionInterface.register(name := f"tokgraph{attention.__name__}", attention)
    model.set_attn_implementation(name)
    return True


def first_position(model: Any) -> int:
    return model.config.pad_token_id + 1 if PACKABLE[model.config.model_type] else 0


def _packed_inputs(model: Any, lengths: Sequence[int]) -> dict[str, Any]:
    """The model's arguments, but for the ids. Texts of one length should be neighbours."""
    first = first_position(model)
    positions = torch.cat([torch.arange(first, first + length) for length in lengths])[None]
    runs = [(len(list(same)), length) for length, same in groupby(lengths)]
    return {"position_ids": positions, "token_type_ids": torch.zeros_like(positions), "runs": runs}


def _packed_attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: None, **given: Any
) -> tuple[Tensor, None]:
    """From [1, heads, tokens, size] to [1, tokens, heads, size], by runs of equal lengths."""
    sizes, outputs = [n * length for n, length in given["runs"]], []
    parts = (tensor[0].transpose(0, 1).split(sizes) for tensor in (query, key, value))
    for shape, *run in zip(given["runs"], *parts, strict=True):
        q, k, v = (part.unflatten(0, shape).transpose(1, 2) for part in run)
        output = scaled_dot_product_attention(q, k, v, scale=given["scaling"])
        outputs.append(output.transpose(1, 2).flatten(0, 1))
    return (torch.cat(outputs) if len(outputs) > 1 else outputs[0])[None], None
