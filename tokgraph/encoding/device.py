"""Where the encoder runs, and in which precision."""

import os
from functools import lru_cache

import torch

from tokgraph.base.errors import TokgraphError
from tokgraph.base.files import read_json
from tokgraph.encoding.source import encoder_folder
from tokgraph.encoding.spec import EncoderSpec

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
# Their token vectors keep a cosine of 0.9999 to fp32. ModernBERT's, for one, fall to 0.97.
EXACT_IN_BF16 = {"bert", "mpnet", "roberta", "xlm-roberta"}


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def best_precision(spec: EncoderSpec) -> str:
    """The fastest that the hardware runs natively. Emulated bf16 is far slower than fp32."""
    if chosen := os.environ.get("TOKGRAPH_PRECISION"):
        if chosen not in PRECISIONS:
            raise TokgraphError(f"TOKGRAPH_PRECISION is {chosen}; use {', '.join(PRECISIONS)}.")
        return chosen
    if best_device().type == "cuda":
        return "fp16"
    cpu = torch.cpu.get_capabilities()
    native = cpu.get("avx512_bf16") or cpu.get("amx_bf16")
    usable = native and torch.backends.mkldnn.is_available()
    return "bf16" if usable and _family(spec) in EXACT_IN_BF16 else "fp32"


@lru_cache(maxsize=64)
def _family(spec: EncoderSpec) -> str:
    return read_json(encoder_folder(spec, weights=False) / "config.json")["model_type"]
