"""Linear layers through oneDNN, with their weights laid out for it once and not on every call.

The two operators are private to torch, which is why pyproject.toml bounds its version.
"""

from typing import Any

import torch
from torch import Tensor, nn

USUAL_ROWS = 1024


class PrepackedLinear(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight, USUAL_ROWS)
        self.bias = layer.bias
        self.then: tuple[str, list[float], str] = ("none", [], "")

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, *self.then)


def prepack_linear_layers(module: Any) -> None:
    for name, child in module.named_children():
        if type(child) is nn.Linear:
            setattr(module, name, PrepackedLinear(child))
        else:
            prepack_linear_layers(child)
    # In BERT and its relatives a GELU follows `dense`; oneDNN applies it while the rows are hot.
    children = [(name, type(child).__name__) for name, child in module.named_children()]
    if children == [("dense", "PrepackedLinear"), ("intermediate_act_fn", "GELUActivation")]:
        module.dense.then, module.intermediate_act_fn = ("gelu", [], "none"), nn.Identity()
