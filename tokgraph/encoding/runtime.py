"""Where torch computes, in which precision, and from which seed."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from threading import RLock

import torch

from tokgraph.base.errors import TokgraphError, first_line
from tokgraph.base.files import read_json
from tokgraph.tokens.source import encoder_folder
from tokgraph.tokens.spec import EncoderSpec

DEVICES = ("cpu", "cuda", "mps")
# What torch computes in. int8 runs outside it, so whatever must be tuned in torch stays in fp32.
PRECISIONS = {
    "fp32": torch.float32,
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
    "int8": torch.float32,
}
# Their token vectors keep a cosine to fp32 of 0.9999 in 16 bits, and of 0.99 in int8. ModernBERT's,
# for one, do not.
TESTED_FAMILIES = {"bert", "mpnet", "roberta", "xlm-roberta"}
_GENERATOR = RLock()  # torch has one for all threads


@dataclass(frozen=True)
class Runtime:
    """Resolved once by each command, stage or Python call, and passed down."""

    device: str = "cpu"
    precision: str = "fp32"  # of encoders; the graph networks always run in fp32
    forced: bool = False  # whether the precision is for every encoder, whatever its settings

    @classmethod
    def resolve(cls) -> "Runtime":
        """As TOKGRAPH_DEVICE and TOKGRAPH_PRECISION say, or else the fastest that there is."""
        _guard_forks()
        device = _variable("TOKGRAPH_DEVICE", DEVICES)
        return cls.detect(device, _variable("TOKGRAPH_PRECISION", tuple(PRECISIONS)))

    @classmethod
    def detect(cls, device: str | None = None, precision: str | None = None) -> "Runtime":
        device = device or ("cuda" if precision != "int8" and torch.cuda.is_available() else "cpu")
        if device != "cpu":
            if precision == "int8":
                raise TokgraphError(
                    f"int8 runs on the CPU, not on {device}. Unset TOKGRAPH_DEVICE or "
                    "TOKGRAPH_PRECISION."
                )
            _check_usable(device)
        return cls(device, precision or _fastest_precision(device), forced=bool(precision))

    def precision_of(self, spec: EncoderSpec, tuned: bool = False) -> str:
        """An encoder that is to be `tuned` has to stay in torch, and so cannot choose int8."""
        if self.forced:
            return self.precision
        wanted = "int8" if spec.int8 and self.device == "cpu" and not tuned else self.precision
        return wanted if wanted == "fp32" or family(spec) in TESTED_FAMILIES else "fp32"


@contextmanager
def seeded(seed: int, device: str = "cpu") -> Iterator[None]:
    """Draw from `seed` inside the block, and leave the caller's generator as it was.

    Threads take turns. No device is touched but the one named.
    """
    devices = [] if device == "cpu" else [torch.empty(0, device=device).device]
    with _GENERATOR, torch.random.fork_rng(devices, device_type=device), ExitStack() as stack:
        torch.default_generator.manual_seed(seed)
        if devices:
            torch.get_device_module(device).manual_seed(seed)
        # A GPU adds up a graph's messages in any order, and training magnifies the rounding.
        if devices and not torch.are_deterministic_algorithms_enabled():
            torch.use_deterministic_algorithms(True, warn_only=True)
            stack.callback(torch.use_deterministic_algorithms, False)
        yield


@contextmanager
def device_memory() -> Iterator[None]:
    """Make a full GPU one line."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise TokgraphError(
            "The GPU is out of memory. End what else runs on it, or set TOKGRAPH_DEVICE=cpu."
        ) from error


@lru_cache(maxsize=64)
def family(spec: EncoderSpec) -> str:
    return read_json(encoder_folder(spec, weights=False) / "config.json")["model_type"]


def _variable(name: str, choices: tuple[str, ...]) -> str | None:
    if (value := os.environ.get(name)) and value not in choices:
        raise TokgraphError(f"{name} is {value}; use {', '.join(choices)}.")
    return value


@lru_cache
def _guard_forks() -> None:
    """OpenMP's threads do not survive a fork, and a child that waited for them would hang."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


@lru_cache
def _check_usable(device: str) -> None:
    try:
        torch.ones(1, device=device).add(1).item()
    except (RuntimeError, AssertionError) as error:  # the second is from a build without CUDA
        raise TokgraphError(
            f"Cannot compute on {device}: {first_line(error)[:150]}. Set TOKGRAPH_DEVICE=cpu."
        ) from error


def _fastest_precision(device: str) -> str:
    """Emulated bf16 is far slower than fp32."""
    if device != "cpu":
        return "fp16" if device == "cuda" else "fp32"
    cpu = torch.cpu.get_capabilities()
    native = cpu.get("avx512_bf16") or cpu.get("amx_bf16")
    return "bf16" if native and torch.backends.mkldnn.is_available() else "fp32"
