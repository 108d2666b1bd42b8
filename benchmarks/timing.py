"""Timing, samples and output that the benchmarks share."""

import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median
from typing import Any

from tokgraph.tables.corpus import read_corpus

Runners = Mapping[str, Callable[[], object]]

# A child's peak memory starts from its parent's, so a small process in between does the measuring.
# It takes a log file and a command, and logs the seconds, the MB and the command.
METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[2:], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
with open(sys.argv[1], "a") as log:
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    print(time.perf_counter() - start, megabytes, *sys.argv[2:], file=log)
"""


def race(runners: Runners, rounds: int) -> dict[str, float]:
    """Each runner's median seconds. They take turns, so a slow spell of the machine hits all."""
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(rounds):
        for name, runner in runners.items():
            start = time.perf_counter()
            runner()
            times[name].append(time.perf_counter() - start)
    return {name: median(values) for name, values in times.items()}


def measure(program: str | Path, *arguments: object, **options: Any) -> tuple[float, float]:
    """The seconds of a program, by name in this environment, and the MB of its largest process."""
    with tempfile.TemporaryDirectory() as folder:
        log, path = Path(folder, "log"), Path(sys.executable).parent / program
        command = list(map(str, [sys.executable, "-c", METER, log, path, *arguments]))
        done = subprocess.run(command, capture_output=True, text=True, **options)
        if done.returncode:
            raise RuntimeError(done.stderr)
        seconds, peak = log.read_text().split()[:2]
    return float(seconds), float(peak)


def sample(path: Path, n: int) -> list[str]:
    """Distinct texts, so that nothing is gained by encoding repeats once."""
    texts = list(dict.fromkeys(read_corpus(path).texts))
    return random.Random(0).sample(texts, min(n, len(texts)))


def many(path: Path, n: int) -> tuple[list[str], list[Any]]:
    """Any number of distinct texts, with their labels: the corpus's, over again with a number."""
    corpus = read_corpus(path)
    rows = list(dict(zip(corpus.texts, corpus.labels, strict=True)).items())
    random.Random(0).shuffle(rows)
    texts = [" ".join([*rows[i % len(rows)][0].split(), str(i // len(rows))]) for i in range(n)]
    return texts, [rows[i % len(rows)][1] for i in range(n)]


def show(title: str, seconds: dict[str, float], amount: float = 0, unit: str = "") -> None:
    """Print each time, and how many times faster than it the first one is."""
    print(f"\n{title}")
    ours = next(iter(seconds.values()))
    for name, value in seconds.items():
        rate = f"{amount / value:10,.0f} {unit}/s" if amount else ""
        print(f"  {name:<44}{value:9.3f} s{rate}{value / ours:8.2f}x", flush=True)
