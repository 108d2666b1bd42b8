"""Timing, samples and output that the benchmarks share."""

import random
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median

from tokgraph.tables.corpus import read_corpus

Runners = Mapping[str, Callable[[], object]]


def race(runners: Runners, rounds: int) -> dict[str, float]:
    """Each runner's median seconds. They take turns, so a slow spell of the machine hits all."""
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(rounds):
        for name, runner in runners.items():
            start = time.perf_counter()
            runner()
            times[name].append(time.perf_counter() - start)
    return {name: median(values) for name, values in times.items()}


def sample(path: Path, n: int) -> list[str]:
    """Distinct texts, so that nothing is gained by encoding repeats once."""
    texts = list(dict.fromkeys(read_corpus(path).texts))
    return random.Random(0).sample(texts, min(n, len(texts)))


def show(title: str, seconds: dict[str, float], amount: float = 0, unit: str = "") -> None:
    """Print each time, and how many times faster than it the first one is."""
    print(f"\n{title}")
    ours = next(iter(seconds.values()))
    for name, value in seconds.items():
        rate = f"{amount / value:10,.0f} {unit}/s" if amount else ""
        print(f"  {name:<36}{value:9.3f} s{rate}{value / ours:8.2f}x", flush=True)
