"""The networks, from PyG's layers: the paper's, the default ensemble, and a readout per class."""

from collections.abc import Iterable
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize
from torch_geometric.nn import GATConv, GCNConv, SAGEConv, global_add_pool, global_mean_pool

from tokgraph.graphs.dataset import GraphBatch, TokenGraphs
from tokgraph.recipes.settings import TrainSettings


class GraphNetwork(nn.Module):
    """Graph layers with ReLU, a readout over each graph's nodes, dropout and a linear layer.

    As in Donabauer and Kruschwitz (2025).
    """

    def __init__(self, width: int, n_classes: int, settings: TrainSettings) -> None:
        super().__init__()
        self.settings = settings
        sizes = [width] + [settings.hidden] * settings.layers
        self.convs = nn.ModuleList(_conv(size, settings) for size in sizes[:-1])
        self.dropout = nn.Dropout(settings.dropout)
        self.head = nn.Linear(sizes[-1] * (2 if settings.readout == "mean_max" else 1), n_classes)

    def forward(self, batch: GraphBatch) -> Tensor:
        """Logits, [graphs, classes]."""
        x, edge_index = batch.x, batch.edge_index
        if self.settings.conv == "sage":  # it has a weight for the node itself, so needs no loops
            edge_index = edge_index[:, : edge_index.shape[1] - len(x)]
        for conv in self.convs:
            x = conv(x, edge_index).relu()
        pooled = global_mean_pool(x, batch.graph, batch.size)
        if self.settings.readout == "mean_max":
            pooled = torch.cat([pooled, _max_pool(x, batch.graph, batch.size)], dim=1)
        return self.head(self.dropout(pooled))

    def attention(self, batch: GraphBatch) -> Tensor:
        """Each edge's share of its target's attention, as the mean over layers and heads.

        Shape [edges + nodes], or empty if the layers have no attention.
        """
        x, shares = batch.x, []
        for conv in self.convs if self.settings.conv == "gat" else ():
            x, (_, share) = conv(x, batch.edge_index, return_attention_weights=True)
            x = x.relu()
            shares.append(share.mean(1))
        return torch.stack(shares).mean(0) if shares else torch.empty(0)


def _conv(width: int, settings: TrainSettings) -> nn.Module:
    # Batches come with their self-loops, which the layers would otherwise add on every call.
    if settings.conv == "gat":
        return GATConv(width, settings.hidden, settings.heads, concat=False, add_self_loops=False)
    if settings.conv == "gcn":
        return GCNConv(width, settings.hidden, add_self_loops=False)
    return SAGEConv(width, settings.hidden)


class Standardized(nn.Module):
    """A network that scales its input by the texts that it learned from."""

    token_mean: Tensor  # [width]
    token_scale: Tensor  # [width]

    def __init__(self, width: int, n_layers: int) -> None:
        super().__init__()
        self.n_layers = n_layers
        self.register_buffer("token_mean", torch.zeros(width))
        self.register_buffer("token_scale", torch.ones(width))

    def scaled(self, batch: GraphBatch) -> GraphBatch:
        return batch._replace(x=(batch.x - self.token_mean).div_(self.token_scale))

    def text_vectors(self, scaled: GraphBatch) -> Tensor:
        """Each text's mean token, with each encoder layer's part at length 1. [graphs, width]."""
        return self.unit_layers(global_mean_pool(scaled.x, scaled.graph, scaled.size))

    def unit_layers(self, vectors: Tensor) -> Tensor:
        return normalize(vectors.unflatten(1, (self.n_layers, -1)), dim=2).flatten(1)

    def standardize(self, graphs: TokenGraphs) -> None:
        """Scale each feature by these texts' tokens. Every text counts the same, however long."""
        moments = torch.zeros(2, graphs.width, dtype=torch.float64)
        texts = [rows for rows in graphs.features if len(rows)]
        for rows in texts:
            x = torch.from_numpy(rows).double()
            moments += torch.stack([x.mean(0), x.square().mean(0)]) / len(texts)
        deviation = (moments[1] - moments[0].square()).clamp(min=0).sqrt().view(self.n_layers, -1)
        # Some encoders have nearly constant features, whose rounding noise must not be blown up.
        floor = 0.1 * deviation.mean(1, keepdim=True) + 1e-4
        self.token_mean.copy_(moments[0])
        self.token_scale.copy_((deviation + floor).flatten())

    def vectors(self, graphs: TokenGraphs) -> Tensor:
        """`text_vectors` of all the graphs, on the CPU."""
        batches = graphs.batches(self.token_mean.device)
        return torch.cat([self.text_vectors(self.scaled(batch)).cpu() for batch in batches])


class Ensemble(Standardized):
    """One graph network per fold, with a linear path beside them."""

    graph_weight: Tensor  # how much the graph networks count; the linear path's is in its weights

    def __init__(self, width: int, n_layers: int, n_classes: int, settings: TrainSettings) -> None:
        super().__init__(width, n_layers)
        self.register_buffer("graph_weight", torch.zeros(()))
        self.linear = nn.Linear(width, n_classes)
        self.members = nn.ModuleList(
            GraphNetwork(width, n_classes, settings) for _ in range(settings.folds)
        )

    def forward(self, batch: GraphBatch) -> Tensor:
        """Logits, [graphs, classes]."""
        vectors, by_member = self.parts(batch)
        return self.linear(vectors) + self.graph_weight * by_member.mean(0)

    def parts(self, batch: GraphBatch) -> tuple[Tensor, Tensor]:
        """The linear path's input, and each graph network's logits, [members, graphs, classes]."""
        batch = self.scaled(batch)
        return self.text_vectors(batch), torch.stack([member(batch) for member in self.members])

    def attention(self, batch: GraphBatch) -> Tensor:
        scaled, members = self.scaled(batch), cast(list[GraphNetwork], self.members)
        return torch.stack([member.attention(scaled) for member in members]).mean(0)

    @torch.no_grad()
    def all_parts(self, chunks: Iterable[TokenGraphs]) -> tuple[Tensor, Tensor]:
        """`parts` of all the graphs, on the CPU."""
        self.eval()
        device = self.token_mean.device
        parts = [self.parts(batch) for graphs in chunks for batch in graphs.batches(device)]
        if not parts:
            return torch.empty(0), torch.empty(0)
        vectors, logits = zip(*parts, strict=True)
        return torch.cat(vectors).cpu(), torch.cat(logits, dim=1).cpu()


class ClassReadout(Standardized):
    """Each class finds its own tokens, which suits classes that hang on a word.

    logit[c] = logsumexp(tokens @ token_weight[c]) + mean token @ text_weight[c] + bias[c]
    """

    def __init__(self, width: int, n_layers: int, n_classes: int) -> None:
        super().__init__(width, n_layers)
        self.token_weight = nn.Parameter(torch.zeros(n_classes, width))
        self.text_weight = nn.Parameter(torch.zeros(n_classes, width))
        self.bias = nn.Parameter(torch.zeros(n_classes))

    def forward(self, batch: GraphBatch) -> Tensor:
        """Logits, [graphs, classes]."""
        return self.read(*self.inputs(batch))

    def inputs(self, batch: GraphBatch) -> tuple[Tensor, Tensor, Tensor]:
        """Tokens and mean tokens with each layer at length 1, and each token's graph."""
        scaled = self.scaled(batch)
        return self.unit_layers(scaled.x), self.text_vectors(scaled), batch.graph

    def read(self, tokens: Tensor, vectors: Tensor, graph: Tensor) -> Tensor:
        scores = tokens @ self.token_weight.T  # [tokens, classes]
        largest = _max_pool(scores.detach(), graph, len(vectors))
        total = global_add_pool((scores - largest[graph]).exp(), graph, len(vectors))
        return largest + total.clamp(min=0.5).log() + vectors @ self.text_weight.T + self.bias

    def attention(self, batch: GraphBatch) -> Tensor:
        return torch.empty(0)


def _max_pool(x: Tensor, graph: Tensor, size: int) -> Tensor:
    """As PyG's global_max_pool, which on a GPU warns that it lacks torch-scatter."""
    pooled = x.new_zeros(size, x.shape[1])
    return pooled.scatter_reduce(0, graph[:, None].expand_as(x), x, "amax", include_self=False)


@torch.no_grad()
def predict_logits(network: nn.Module, graphs: TokenGraphs) -> Tensor:
    """Shape [graphs, classes], on the CPU."""
    network.eval()
    device = next(network.parameters()).device
    return torch.cat([network(batch) for batch in graphs.batches(device)]).cpu()
