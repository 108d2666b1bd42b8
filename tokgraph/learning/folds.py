"""Cross-validation folds."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tokgraph.learning.examples import Examples


@dataclass
class Fold:
    train: np.ndarray
    held: np.ndarray


def make_folds(examples: Examples, n_folds: int) -> list[Fold]:
    """If nothing can be held out, every fold trains on all texts and is judged on them too."""
    numbers = examples.folds(n_folds)
    # A class that lies in one fold is never held out: nothing would be left to learn it from.
    for label in range(examples.n_classes):
        if len(set(numbers[examples.labels == label])) == 1:
            numbers[examples.labels == label] = -1
    if numbers.max() < 0:
        return [Fold(np.arange(len(numbers)), np.arange(len(numbers)))] * n_folds
    return [
        Fold(np.flatnonzero(numbers != n), np.flatnonzero(numbers == n)) for n in range(n_folds)
    ]


def out_of_fold(by_fold: Tensor, folds: list[Fold]) -> Tensor:
    """From each fold's logits for all texts, [folds, texts, classes], those for its held texts."""
    return torch.cat([logits[fold.held] for logits, fold in zip(by_fold, folds, strict=True)])
