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
from tokgraph.graphs.networks import ClassReadout, Ensemble, GraphNetwork, predict_logits
from tokgraph.model.predictor import Attention, Views
from tokgraph.model.record import Model
from tokgraph.tokens.tokenizer import Tokens

HELD_TOKENS = 2**15  # whose features are in memory at once


class TorchScorer:
    """A `Scorer`. The encoder's weights are loaded only if the store lacks some text."""

    def __init__(
        self, model: Model, runtime: Runtime | None = None, store: FeatureStore | None = None
    ) -> None:
        self.model, self.store = model, store or FeatureStore()
        self.runtime = runtime or Runtime.resolve()
        self.network = _network(model, self.runtime.device)

    def __call__(self, views: Views) -> tuple[np.ndarray, np.ndarray]:
        (texts,), logits, vectors = views, [], []
        parts = np.cumsum([len(text.ids) for text in texts]) // HELD_TOKENS
        for rows in np.split(np.arange(len(texts)), np.flatnonzero(np.diff(parts)) + 1):
            graphs = self._graphs([texts[row] for row in rows])
            logits.append(self.logits(graphs))
            vectors.append(mean_vectors(graphs.features, self.model.encoder))
        return np.concatenate(logits), np.concatenate(vectors)

    @device_memory()
    def logits(self, graphs: TokenGraphs) -> np.ndarray:
        if not len(graphs):
            return np.zeros((0, len(self.model.classes)))
        return predict_logits(self.network, graphs).double().numpy()

    @torch.no_grad()
    def attention(self, views: Views) -> Attention:
        batch = self._graphs(views[0]).batch([0], self.runtime.device)
        shares = self.network.attention(batch).tolist()
        return list(zip(*batch.edge_index.tolist(), shares, strict=False))

    def _graphs(self, texts: list[Tokens]) -> TokenGraphs:
        features = self.store.features(shared_encoder(self.model.encoder, self.runtime), texts)
        return TokenGraphs.from_features(features, self.model.about.recipe.graph.n_hops)


@lru_cache(maxsize=8)
@device_memory()
def _network(model: Model, device: str) -> Any:
    spec, settings, n_classes = model.encoder, model.about.recipe.train, len(model.classes)
    # Shapes alone: nothing is drawn, and nothing is allocated that the weights do not bear out.
    with torch.device("meta"):
        network: Any
        if settings.method == "crossfit":
            network = Ensemble(spec.width, len(spec.layers), n_classes, settings)
        elif settings.method == "readout":
            network = ClassReadout(spec.width, len(spec.layers), n_classes)
        else:
            network = GraphNetwork(spec.width, n_classes, settings)
    if {k: v.shape for k, v in network.state_dict().items()} != {
        k: v.shape for k, v in model.weights.items()
    }:
        raise TokgraphError("The model is damaged: its weights do not fit its model.json.")
    weights = {name: torch.tensor(array).float() for name, array in model.weights.items()}
    network.load_state_dict(weights, assign=True)
    return network.to(device).eval()
