"""The labelled graphs that a network learns from, their folds, and their collated form on disk."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file, save_file

from tokgraph.graphs.dataset import TokenGraphs
from tokgraph.model.task import MultiLabel, SingleLabel, Task
from tokgraph.protocol.splits import assign_folds


class Fold(NamedTuple):
    train: np.ndarray
    validation: np.ndarray


@dataclass
class Examples:
    """Training and validation texts together, in their seeded order.

    Parameters
    ----------
    graphs : a PyG dataset with one graph per text
    targets : a 0/1 matrix, [texts, classes]
    groups : a number per text, equal for copies and near copies
    task : what the targets mean
    at_random : by the place of each text that came from `suggest`, whether it was drawn at random
        or picked for being hard
    """

    graphs: TokenGraphs
    targets: np.ndarray
    groups: np.ndarray
    task: Task = SingleLabel()
    at_random: Mapping[int, bool] = field(default_factory=dict)

    @property
    def labels(self) -> np.ndarray:
        """The targets as scikit-learn's metrics take them."""
        return self.task.labels(self.targets)

    def subset(self, rows: np.ndarray) -> "Examples":
        """The examples at the places `rows`."""
        return Examples(self.graphs.subset(rows), self.targets[rows], self.groups[rows], self.task)

    def fold_numbers(self, n_folds: int) -> np.ndarray:
        """Which of `n_folds` stratified folds each text is in."""
        strata = self.task.strata(self.targets).tolist()
        return np.array(assign_folds(strata, self.groups.tolist(), n_folds))

    def folds(self, n_folds: int) -> list[Fold]:
        """If nothing can be held out, all `n_folds` train and validate on every text."""
        numbers, labels = self.fold_numbers(n_folds), self.task.strata(self.targets)
        # A class that lies in one fold is never held out: nothing would be left to learn it from.
        for label in np.unique(labels):
            if len(set(numbers[labels == label])) == 1:
                numbers[labels == label] = -1
        if numbers.max() < 0:
            return [Fold(np.arange(len(numbers)), np.arange(len(numbers)))] * n_folds
        return [
            Fold(np.flatnonzero(numbers != n), np.flatnonzero(numbers == n)) for n in range(n_folds)
        ]

    def save(self, path: Path) -> None:
        """Write the safetensors file `path`."""
        features, edges = self.graphs.features, self.graphs.edges
        arrays = {
            "x": np.concatenate(features or [np.zeros((0, 0), np.float16)]),
            "edges": np.concatenate(edges or [np.zeros((0, 2), np.int32)]),
            "x_ptr": np.cumsum([0, *map(len, features)]),
            "edge_ptr": np.cumsum([0, *map(len, edges)]),
            "labels": self.labels,
            "n_classes": np.array(self.targets.shape[1]),
            "groups": self.groups,
            "is_validation": self.fold_numbers(2) == 1,
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        save_file(arrays, path)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Examples":
        """Read a split's examples.

        Parameters
        ----------
        path : a `labelled.safetensors` from the `dataset` stage
        """
        arrays = load_file(path)
        features, edges = (
            np.split(arrays[name], arrays[ends][1:])[:-1]
            for name, ends in (("x", "x_ptr"), ("edges", "edge_ptr"))
        )
        labels = arrays["labels"]
        n_classes = int(arrays["n_classes"]) if "n_classes" in arrays else labels.max() + 1
        return cls.of_labels(TokenGraphs(features, edges), labels, n_classes, arrays["groups"])

    @classmethod
    def of_labels(
        cls, graphs: TokenGraphs, labels: np.ndarray, n_classes: int, groups: np.ndarray
    ) -> "Examples":
        """Examples whose task follows from the form of their labels.

        Parameters
        ----------
        graphs, groups : as in `Examples`
        labels : class numbers or, for several labels per text, a 0/1 matrix
        n_classes : with those that have no text
        """
        if labels.ndim == 2:
            return cls(graphs, labels.astype(np.float32), groups, MultiLabel())
        return cls(graphs, cls.task.targets(labels, n_classes), groups)
