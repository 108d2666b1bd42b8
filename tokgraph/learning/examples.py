"""The labelled graphs that a network learns from, and their collated form on disk."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from tokgraph.learning.graphs import TokenGraphs
from tokgraph.learning.splits import assign_folds


@dataclass
class Examples:
    """Training and validation texts together, in their seeded order."""

    graphs: TokenGraphs
    labels: np.ndarray  # class numbers; every class occurs
    groups: np.ndarray  # equal for copies of one text

    @property
    def n_classes(self) -> int:
        return int(self.labels.max()) + 1

    def folds(self, n_folds: int) -> np.ndarray:
        return np.array(assign_folds(self.labels.tolist(), self.groups.tolist(), n_folds))

    def save(self, path: Path) -> None:
        features, edges = self.graphs.features, self.graphs.edges
        arrays = {
            "x": np.concatenate(features),
            "edges": np.concatenate(edges),
            "x_ptr": np.cumsum([0, *map(len, features)]),
            "edge_ptr": np.cumsum([0, *map(len, edges)]),
            "labels": self.labels,
            "groups": self.groups,
            "is_validation": self.folds(2) == 1,
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        save_file(arrays, path)

    @classmethod
    def load(cls, path: Path) -> "Examples":
        arrays = load_file(path)
        features = np.split(arrays["x"], arrays["x_ptr"][1:-1])
        edges = np.split(arrays["edges"], arrays["edge_ptr"][1:-1])
        return cls(TokenGraphs(features, edges), arrays["labels"], arrays["groups"])


def class_weights(labels: np.ndarray) -> np.ndarray:
    """A weight per text, with a mean of 1, under which every class counts the same."""
    weights = 1 / np.bincount(labels)[labels]
    return (weights / weights.mean()).astype(np.float32)
