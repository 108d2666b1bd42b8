"""The commands as new processes: start-up, and `predict` on small and large files."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import race, sample, show
from tokgraph import TokenGraphClassifier
from tokgraph.tables.corpus import read_corpus
from tokgraph.token_encoder import loaded


def measure(*arguments: object) -> tuple[float, float]:
    """A command's seconds, and its peak memory in MB."""
    command = [str(word) for word in (Path(sys.executable).with_name("tokgraph"), *arguments)]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )


def run(path: Path, recipe: str, n_rows: int) -> None:
    show("Start-up", race({"tokgraph --help": lambda: measure("--help")}, 5))
    corpus, pool = read_corpus(path), sample(path, n_rows)
    # Numbered, so that every row is distinct and has to be encoded.
    texts = [f"{pool[n % len(pool)]} {n // len(pool)}".replace("\n", " ") for n in range(n_rows)]
    step = len(corpus.texts) // 280
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = TokenGraphClassifier(recipe).fit(corpus.texts[::step], corpus.labels[::step])
        model.save(folder / "model")
        print(f"\n`tokgraph predict` on texts of {path.name} with the {recipe} recipe")
        results = {}
        for size in (1, n_rows // 10, n_rows):
            (folder / "in.txt").write_text("\n".join(texts[:size]), encoding="utf-8")
            results[size] = measure(
                "predict", folder / "model", folder / "in.txt", "-o", folder / "out.csv"
            )
            print("  {:>7,} rows {:8.1f} s {:6,.0f} MB".format(size, *results[size]), flush=True)
    some, encoder = texts[: n_rows // 10], loaded(model.model_.encoder)
    alone = race({"encoder": lambda: sum(map(len, encoder.stream(some)))}, 1)["encoder"]
    share = (n_rows / results[n_rows][0]) / (len(some) / alone)
    print(f"  encoder alone: {len(some) / alone:,.0f} texts/s; the large run reaches {share:.0%}")
