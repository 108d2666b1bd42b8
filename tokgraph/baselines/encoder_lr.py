"""Logistic regression on the centred, normalised, mean-pooled vectors of the last layer."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from tokgraph.baselines.common.task import Method, MethodSettings, Positive, Predict, Task
from tokgraph.encoding.encoder import mean_vectors
from tokgraph.encoding.runtime import Runtime
from tokgraph.encoding.stores import DiskStore, stream_features
from tokgraph.tokens.spec import EncoderSpec


class Settings(MethodSettings):
    c: Positive = 10.0  # the inverse of the L2 penalty


class TextVectors:
    """Each text's mean token in the last layer, from the shards if they have it."""

    def __init__(self, spec: EncoderSpec, runtime: Runtime, cache: Path, shards: Path) -> None:
        self.spec, self.runtime, self.store = spec, runtime, DiskStore(cache, shards)
        self.known: dict[str, np.ndarray] = {}

    def __call__(self, texts: list[str]) -> np.ndarray:
        new = [text for text in texts if text not in self.known]
        chunks = stream_features(new, self.spec, self.runtime, self.store)
        vectors = (vector for chunk in chunks for vector in mean_vectors(chunk, self.spec))
        self.known.update(zip(new, vectors, strict=True))
        return np.stack([self.known[text] for text in texts])


_shared_vectors = lru_cache(maxsize=1)(TextVectors)


def fit(task: Task, settings: Settings) -> Predict:
    vectors = _shared_vectors(task.encoder, task.runtime, task.cache, task.shards)
    labelled = vectors(task.take(task.labelled))
    center = labelled.mean(0)
    model = LogisticRegression(C=settings.c, max_iter=1000)
    model.fit(normalize(labelled - center), task.labels)
    return lambda: model.predict_proba(normalize(vectors(task.take(task.test)) - center))


METHOD = Method("Encoder + LR", fit, Settings, recipe="default", reads_shards=True)
