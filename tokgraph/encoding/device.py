"""Where the encoder runs, and in which precision."""

import os

import torch

from tokgraph.errors import TokgraphError

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def best_precision() -> str:
    """The fastest that the hardware runs natively. Emulated bf16 is far slower than fp32."""
    if chosen := os.environ.get("TOKGRAPH_PRECISION"):
        if chosen not in PRECISIONS:
            raise TokgraphError(f"TOKGRAPH_PRECISION is {chosen}; use {', '.join(PRECISIONS)}.")
        return chosen
    if best_device().type == "cuda":
        return "fp16"
    cpu = torch.cpu.get_capabilities()
    native = cpu.get("avx512_bf16") or cpu.get("amx_bf16")
    return "bf16" if native and torch.backends.mkldnn.is_available() else "fp32"
