"""How far scores on a test file can be trusted: 95% intervals, and a paired test.

Copies of a text are one trial, however many rows they fill. `sizes` has each trial's rows.
"""

import sys
from typing import Any

import numpy as np
from scipy import sparse
from scipy.stats import binomtest

from tokgraph.protocol.metrics import wilson_interval

Interval = tuple[float, float]
LEVEL = 0.05
N_BLOCKS, BLOCK = 20, 100  # of bootstrap draws
PSEUDO_TEXTS = 2  # over all classes, so that a few texts that are all right leave room for doubt


def trials(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each set of rows that are equal in all the columns, and each set's size."""
    rows = np.column_stack(columns)
    _, first, sizes = np.unique(rows, axis=0, return_index=True, return_counts=True)
    return first, sizes


def share_interval(right: np.ndarray, sizes: np.ndarray) -> Interval:
    """Wilson's, for the share of rows that are right, at Kish's effective number of trials."""
    share = float(np.average(right, weights=sizes))
    n = round(sizes.sum() ** 2 / np.square(sizes).sum())
    low, high = wilson_interval(np.arange(n) < round(share * n))
    return min(low, share), max(high, share)


def f1_intervals(
    actual: sparse.csr_array, predicted: sparse.csr_array, sizes: np.ndarray, counts: np.ndarray
) -> tuple[Interval, Interval]:
    """For macro-F1 and micro-F1, by a seeded bootstrap.

    The 0/1 matrices have a row for each kind of trial, of which there are `counts`. As in Clopper
    and Pearson's interval, the lower end adds some errors and the upper end some hits. Macro-F1
    on few texts per class is too low, so the upper end also makes up for the bootstrap's bias.
    """
    if not len(used := np.flatnonzero((actual + predicted).sum(0))):
        return (0.0, 1.0), (0.0, 1.0)
    hits, errors = actual.multiply(predicted)[:, used], abs(actual - predicted)[:, used]

    def f1(weights: np.ndarray, more_hits: Any = 0, more_errors: Any = 0) -> np.ndarray:
        """[2, draws], from the weights of each kind of trial, [draws, kinds]."""
        hit, error = weights @ hits, weights @ errors
        present = hit + error > 0
        hit, error = 2 * (hit + present * more_hits), error + present * more_errors
        macro = (hit / (hit + error).clip(min=1e-9)).sum(1) / present.sum(1).clip(min=1)
        return np.stack([macro, hit.sum(1) / (hit + error).sum(1).clip(min=1e-9)])

    rng, blocks = np.random.default_rng(0), []
    for _ in range(N_BLOCKS):
        drawn = sizes * rng.multinomial(counts.sum(), counts / counts.sum(), BLOCK)
        extra = rng.gamma(PSEUDO_TEXTS / len(used), size=(BLOCK, len(used)))
        blocks.append([f1(drawn), f1(drawn, more_errors=extra), f1(drawn, more_hits=extra)])
    plain, lower, upper = np.concatenate(blocks, axis=2)
    found = f1((sizes * counts)[None])[:, 0]
    bias = (found - plain.mean(1)).clip(min=0)
    low = np.quantile(lower, LEVEL / 2, axis=1).clip(0, found).tolist()
    high = (np.quantile(upper, 1 - LEVEL / 2, axis=1) + 2 * bias).clip(found, 1).tolist()
    return (low[0], high[0]), (low[1], high[1])


def paired_p(n_fixed: int, n_broken: int) -> float:
    """McNemar's exact test: the chance of so uneven a count from two equally good models."""
    if not n_fixed + n_broken:
        return 1.0
    return max(float(binomtest(n_fixed, n_fixed + n_broken).pvalue), sys.float_info.min)
