"""The scorer that runs an export's encoders and networks in ONNX Runtime."""

from functools import partial

import numpy as np

from tokgraph.encoding.sessions import Batch, Session, encode, map_batches
from tokgraph.model.predictor import Attention, Views
from tokgraph.model.record import Model


class OnnxScorer:
    """A `Scorer`. `sessions` holds an encoder and a network for each of the model's views."""

    def __init__(self, model: Model, sessions: list[tuple[Session, Session]]) -> None:
        self.model, self.sessions = model, sessions

    def __call__(self, views: Views) -> tuple[np.ndarray, np.ndarray]:
        n_texts, first = len(views[0]), self.model.encoder
        logits = np.zeros((n_texts, len(self.model.classes)))
        vectors = np.zeros((n_texts, first.width // len(first.layers)), np.float32)
        for number, (sessions, texts) in enumerate(zip(self.sessions, views, strict=True)):
            for rows, (scores, means) in map_batches(partial(_score, *sessions), texts):
                logits[rows] += scores
                if number == 0:
                    vectors[rows] = means
        return logits, vectors

    def attention(self, views: Views) -> Attention:
        """An export's networks keep theirs to themselves."""
        return []


def _score(encoder: Session, network: Session, batch: Batch) -> list[np.ndarray]:
    return network(nodes=encode(encoder, batch), graph=batch.node_mask.nonzero()[0])
