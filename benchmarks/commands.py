"""The commands as new processes: start-up, and `predict` on small and large files."""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.timing import race, sample, show
from tokgraph import TokenGraphClassifier
from tokgraph.tables.corpus import read_corpus
from tokgraph.token_encoder import loaded

# A child's peak memory starts from its parent's, so a small process in between does the measuring.
WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure(*arguments: object) -> tuple[float, float]:
    """A command's seconds, and its peak memory in MB."""
    command = [
        sys.executable,
        "-c",
        WATCHER,
        Path(sys.executable).with_name("tokgraph"),
        *arguments,
    ]
    seconds, peak = map(float, subprocess.check_output(list(map(str, command))).split())
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


def run(path: Path, recipe: str, n_rows: int) -> None:
    show("Start-up", {"tokgraph --help": median(measure("--help")[0] for _ in range(5))})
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
