"""From the rows of each graph's nodes, [nodes, width], to one row a graph, [size, width].

`graph` says which graph each node is in. While a network is traced for an export, the same is done
without scatter, which ONNX Runtime is slow at. Graphs then come in order and none is empty, so
`graph` also says how many there are.
"""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import global_add_pool, global_mean_pool


def sum_pool(x: Tensor, graph: Tensor, size: int) -> Tensor:
    return _members(graph) @ x if torch.jit.is_tracing() else global_add_pool(x, graph, size)


def mean_pool(x: Tensor, graph: Tensor, size: int) -> Tensor:
    if torch.jit.is_tracing():
        members = _members(graph)
        return (members / members.sum(1, keepdim=True)) @ x
    return global_mean_pool(x, graph, size)


def max_pool(x: Tensor, graph: Tensor, size: int) -> Tensor:
    if torch.jit.is_tracing():
        counts = _members(graph).sum(1, keepdim=True).long()
        longest: Any = counts.max()  # these stay tensors, or the trace would hold the example's
        back = torch.arange(longest).minimum(counts - 1)  # a short graph repeats a node
        return x[counts.cumsum(0) - 1 - back].amax(1)
    # PyG's global_max_pool warns on a GPU that it lacks torch-scatter.
    pooled = x.new_zeros(size, x.shape[1])
    return pooled.scatter_reduce(0, graph[:, None].expand_as(x), x, "amax", include_self=False)


def _members(graph: Tensor) -> Tensor:
    """1 where a node is in a graph. [graphs, nodes]."""
    n_graphs: Any = graph[-1] + 1
    return (torch.arange(n_graphs)[:, None] == graph).float()
