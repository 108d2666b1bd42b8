"""The scorer that runs a model in torch: tokens to features, to graphs, to logits."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch

from tokgraph.base.errors import TokgraphError
from tokgraph.encoding.encoder import mean_vectors, shared_encoder
from tokgraph.encoding.runtime import Runtime, device_memory
from tokgraph.encoding.stores import FeatureStore
from tokgraph.graphs.dataset import TokenGraphs
from tokgraph.graphs.networks import Ensemble, GraphNetwork, predict_logits
from tokgraph.model.predictor import Attention, Views
from tokgraph.model.record import Model, View
from tokgraph.recipes.settings import TrainSettings
from tokgraph.tokens.spec import EncoderSpec
from tokgraph.tokens.tokenizer import Tokens

HELD_TOKENS = 2**15  # whose features are in memory at once


class TorchScorer:
    """A `Scorer`. The encoder's weights are loaded only if the store lacks some text."""

    def __init__(
        self, model: Model, runtime: Runtime | None = None, store: FeatureStore | None = None
    ) -> None:
        self.model, self.store = model, store or FeatureStore()
        self.runtime = runtime or Runtime.resolve()
        settings, n_classes = model.about.recipe.train, len(model.classes)
        self.networks = [
            _network(view, settings, n_classes, self.runtime.device) for view in model.views
        ]

    def __call__(self, views: Views) -> tuple[np.ndarray, np.ndarray]:
        logits, vectors = [], []
        sizes = [sum(len(tokens.ids) for tokens in text) for text in zip(*views, strict=True)]
        parts = np.cumsum(sizes) // HELD_TOKENS
        for rows in np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(parts)) + 1):
            graphs = [
                self._graphs(spec, [texts[row] for row in rows])
                for spec, texts in zip(self.model.encoders, views, strict=True)
            ]
            logits.append(self.logits(*graphs))
            vectors.append(mean_vectors(graphs[0].features, self.model.encoder))
        return np.concatenate(logits), np.concatenate(vectors)

    @device_memory()
    def logits(self, *graphs: TokenGraphs) -> np.ndarray:
        """From the same texts' graphs in each view."""
        total = np.zeros((len(graphs[0]), len(self.model.classes)))
        for view, network, some in zip(self.model.views, self.networks, graphs, strict=True):
            if len(some):
                total += view.weight * predict_logits(network, some).double().numpy()
        return total

    @torch.no_grad()
    def attention(self, views: Views) -> Attention:
        batch = self._graphs(self.model.encoder, views[0]).batch([0], self.runtime.device)
        shares = self.networks[0].attention(batch).tolist()
        return list(zip(*batch.edge_index.tolist(), shares, strict=False))

    def _graphs(self, spec: EncoderSpec, texts: list[Tokens]) -> TokenGraphs:
        features = self.store.features(shared_encoder(spec, self.runtime), texts)
        return TokenGraphs.from_features(features, self.model.about.recipe.graph.n_hops)


@lru_cache(maxsize=8)
@device_memory()
def _network(view: View, settings: TrainSettings, n_classes: int, device: str) -> Any:
    spec = view.encoder
    # Shapes alone: nothing is drawn, and nothing is allocated that the weights do not bear out.
    with torch.device("meta"):
        network = (
            GraphNetwork(spec.width, n_classes, settings)
            if settings.method == "holdout"
            else Ensemble(spec.width, len(spec.layers), n_classes, settings)
        )
    if {k: v.shape for k, v in network.state_dict().items()} != {
        k: v.shape for k, v in view.weights.items()
    }:
        raise TokgraphError("The model is damaged: its weights do not fit its model.json.")
    weights = {name: torch.tensor(array).float() for name, array in view.weights.items()}
    network.load_state_dict(weights, assign=True)
    return network.to(device).eval()
