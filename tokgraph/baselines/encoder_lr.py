"""Logistic regression on the centred, normalised, mean-pooled vectors of the last layer."""

from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from tokgraph.encoding.shards import read_column
from tokgraph.encoding.spec import EncoderSpec
from tokgraph.settings import EncoderLRSettings

STEP_TEXTS = 256


def text_vectors(shards: Path, spec: EncoderSpec, n_texts: int) -> np.ndarray:
    """Each text's mean token in the last of the shards' layers. Shape [texts, hidden size]."""
    size = spec.width // len(spec.layers)
    vectors = np.zeros((n_texts, size), np.float32)
    for start in range(0, n_texts, STEP_TEXTS):
        ids = range(start, min(start + STEP_TEXTS, n_texts))
        for id_, rows in zip(ids, read_column(shards, "features", ids), strict=True):
            vectors[id_] = rows[:, -size:].sum(0, dtype=np.float32) / max(len(rows), 1)
    return vectors


def probabilities(
    labelled: np.ndarray, labels: np.ndarray, test: np.ndarray, settings: EncoderLRSettings
) -> np.ndarray:
    center = labelled.mean(0)
    model = LogisticRegression(C=settings.c, max_iter=1000)
    model.fit(normalize(labelled - center), labels)
    return model.predict_proba(normalize(test - center))
