"""The encoder as transformers builds it, and the layers of it that are features."""

from typing import Any

import torch
from torch import Tensor

from tokgraph.base.errors import TokgraphError
from tokgraph.tokens.source import check_fit, encoder_folder, loading
from tokgraph.tokens.spec import EncoderSpec


def load_transformer(spec: EncoderSpec, dtype: torch.dtype) -> Any:
    """From safetensors, and with no code of its own."""
    from transformers import AutoModel

    folder = encoder_folder(spec, weights=True)
    with loading(spec.name):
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
    check_fit(spec, model.config)
    return (model.get_encoder() if model.config.is_encoder_decoder else model).eval()


def chosen_layers(model: Any, inputs: dict[str, Any], spec: EncoderSpec) -> Tensor:
    """Run the model. Shape [all rows' tokens, width]."""
    depth = model.config.num_hidden_layers
    output = model(**inputs, output_hidden_states=spec.layers != (depth,))
    layers = [
        output.last_hidden_state if n == depth else output.hidden_states[n] for n in spec.layers
    ]
    return torch.cat(layers, dim=-1).reshape(-1, spec.width)
