"""Whether two methods differ, tested on the same splits and the same texts."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

LEVEL = 0.05
Scores = list[dict[str, Any]]  # one entry per split, as in results/scores


@dataclass(frozen=True)
class Difference:
    """The first method's score minus the second's. `p` and the interval are Bonferroni's."""

    mean: float
    interval: tuple[float, float] | None  # None if every pair differs by the same amount
    p: float
    pairs: int
    unit: str  # what was paired: "splits" or "texts"

    @property
    def significant(self) -> bool:
        return self.p < LEVEL


def compare(first: Scores, second: Scores, metric: str, n_tests: int) -> Difference | None:
    """A paired t-test over the shared splits, or None if there is nothing to pair.

    One split gives no spread over splits, so its accuracy is paired by text instead. That speaks
    for this split alone.
    """
    by_seed = {run["seed"]: run for run in second}
    pairs = [(run, by_seed[run["seed"]]) for run in first if run["seed"] in by_seed]
    if len(pairs) == 1 or any(a["n"] != b["n"] for a, b in pairs):
        pairs = [(a["sample"], b["sample"]) for a, b in pairs if a["sample"] and b["sample"]]
    if len(pairs) > 1 and all(metric in run for pair in pairs for run in pair):
        return _t_test(np.array([a[metric] - b[metric] for a, b in pairs]), n_tests, "splits")
    if len(pairs) == 1 and metric == "accuracy" and pairs[0][0]["n"] > 1:
        return _t_test(_right(pairs[0][0]) - _right(pairs[0][1]), n_tests, "texts")
    return None


def _t_test(differences: np.ndarray, n_tests: int, unit: str) -> Difference:
    mean, n, interval = float(differences.mean()), len(differences), None
    if np.ptp(differences) > 1e-12:
        test = stats.ttest_1samp(differences, 0)
        low, high = map(float, test.confidence_interval(1 - LEVEL / n_tests))
        p, interval = float(test.pvalue), (low, high)
    else:  # t would divide by zero, but a few equal differences are no proof: count their signs
        p = float(stats.binomtest(n, n).pvalue) if abs(mean) > 1e-12 else 1.0
    return Difference(mean, interval, float(np.clip(p * n_tests, sys.float_info.min, 1)), n, unit)


def _right(sample: dict[str, Any]) -> np.ndarray:
    bits = np.frombuffer(bytes.fromhex(sample["right"]), np.uint8)
    return np.unpackbits(bits, count=sample["n"]).astype(float)
