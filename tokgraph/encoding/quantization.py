"""Static int8 for an encoder's linear layers, as modules that are traced into ONNX.

Each input channel is divided by a fixed factor that its weights take on instead, since a few
channels are far larger than the rest (SmoothQuant; Xiao et al. 2023). Attention, GELU and layer
norms stay in float32.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

SMOOTHING = 0.8  # the share of a channel's size that moves into the weights
# Only channels above this quantile of size count as large. Of the others, one that the calibration
# texts left quiet may be as loud as any on other texts, and must not be clipped then.
USUAL = 0.95


class Ranges:
    """A forward hook that watches a layer's input. Each attribute is [channels]."""

    def __init__(self) -> None:
        self.low, self.high = torch.zeros(()), torch.zeros(())
        self.total, self.n_rows = torch.zeros(()), 0

    def __call__(self, layer: nn.Module, inputs: tuple[Tensor]) -> None:
        rows = inputs[0].flatten(0, -2)
        self.low, self.high = self.low.minimum(rows.amin(0)), self.high.maximum(rows.amax(0))
        self.total, self.n_rows = self.total + rows.sum(0), self.n_rows + len(rows)


class Int8Linear(nn.Module):
    def __init__(self, layer: nn.Linear, seen: Ranges) -> None:
        super().__init__()
        weight = layer.weight  # [outputs, inputs]
        size = seen.high.maximum(-seen.low)
        size = size.clamp(min=max(size.quantile(USUAL).item(), 1e-6))
        factor = size**SMOOTHING / weight.square().mean(0).sqrt().clamp(min=1e-6) ** (1 - SMOOTHING)
        low, high = (seen.low / factor).min(), (seen.high / factor).max()
        step = ((high - low) / 255).clamp(min=1e-12)
        smoothed = weight * factor
        weight_step = _weight_steps(smoothed)
        whole = (smoothed / weight_step[:, None]).round_()
        # Rounding the weights shifts the mean output, which the bias can take back.
        mean = seen.total / seen.n_rows
        bias = weight @ mean - weight_step * (whole @ (mean / factor))
        self.arguments = nn.ParameterList(
            nn.Parameter(value, requires_grad=False)
            for value in (
                1 / factor,
                step,
                (-low / step).round().to(torch.uint8),
                whole.to(torch.int8).T.contiguous(),
                weight_step,
                bias if layer.bias is None else bias + layer.bias,
            )
        )

    def forward(self, x: Tensor) -> Tensor:
        inverse, *others = self.arguments
        return _Int8Product.apply(x * inverse, *others)


class _Int8Product(torch.autograd.Function):
    """Only its ONNX form is used; `forward` gives the tracer a shape."""

    @staticmethod
    def forward(context: Any, x: Tensor, *arguments: Tensor) -> Tensor:
        return x[..., :1] * arguments[-1]

    @staticmethod
    def symbolic(graph: Any, x: Any, *arguments: Any) -> Any:
        step, zero, weight, weight_step, bias = arguments
        whole = graph.op("QuantizeLinear", x, step, zero)
        no_offset = graph.op("Constant", value_t=torch.zeros((), dtype=torch.int8))
        inputs = whole, weight, step, weight_step, zero, no_offset, bias
        shape = [None] * (x.type().dim() - 1) + bias.type().sizes()
        output = graph.op("com.microsoft::MatMulIntegerToFloat", *inputs)
        return output.setType(x.type().with_sizes(shape))


class HalfEmbedding(nn.Module):
    """The table of tokens in half the space."""

    def __init__(self, table: nn.Embedding) -> None:
        super().__init__()
        self.weight = nn.Parameter(table.weight.half(), requires_grad=False)

    def forward(self, ids: Tensor) -> Tensor:
        return nn.functional.embedding(ids, self.weight).float()


@torch.no_grad()
def quantize(model: nn.Module, calibrate: Callable[[], object]) -> None:
    """Replace the layers that `calibrate` uses. The model can then only be traced."""
    layers = {name: part for name, part in model.named_modules() if type(part) is nn.Linear}
    ranges = {name: Ranges() for name in layers}
    hooks = [layer.register_forward_pre_hook(ranges[name]) for name, layer in layers.items()]
    calibrate()
    for hook in hooks:
        hook.remove()
    for name, seen in ranges.items():
        if seen.n_rows:
            model.set_submodule(name, Int8Linear(layers.pop(name), seen))
    for name, part in list(model.named_modules()):
        if type(part) is nn.Embedding and part.weight.abs().max() < 2**15:
            model.set_submodule(name, HalfEmbedding(part))


def _weight_steps(weight: Tensor) -> Tensor:
    """One per output, so large that no CPU saturates, and so all give the same sums.

    Without VNNI, x86 adds the products of two neighbouring inputs in 16 bits. Inputs reach 255,
    so two neighbouring weights of one sign may add up to 128 at most, after rounding.
    """
    pairs = nn.functional.pad(weight, (0, weight.shape[1] % 2)).unflatten(1, (-1, 2))
    largest = (pairs[..., 0] + pairs[..., 1]).abs_().amax(1).maximum(weight.abs().amax(1))
    return (largest / 127).clamp(min=1e-12)
