"""What the benchmarks of quality share: corpora from one folder, and means over seeds."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import click
import numpy as np

from tokgraph.protocol.splits import draw_split, seeded_order
from tokgraph.tables.corpus import Corpus, read_corpus

Figures = Iterator[tuple[str, float]]
TESTED = 2000  # texts per seed
FOLDER = "data/raw"
_read = cache(read_corpus)


def located(name: str) -> Path:
    """A file in the folder that the command was given."""
    context = click.get_current_context(silent=True)
    return Path(context.params["folder"] if context else FOLDER, name).absolute()


def corpus(name: str) -> Corpus:
    return _read(located(f"{name}.csv"))


def take(name: str, rows: Sequence[int]) -> tuple[list[str], list[Any]]:
    whole = corpus(name)
    return [whole.texts[n] for n in rows], [whole.labels[n] for n in rows]


def split(name: str, per_class: int, seed: int) -> tuple[list[int], list[int]]:
    """The labelled rows, and the others in an order of their own."""
    texts, labels = corpus(name).texts, corpus(name).labels
    drawn = draw_split(texts, labels, per_class, seed, name)
    test = set(drawn.test)
    return drawn.labelled, [row for row in seeded_order(texts, labels, -1) if row in test]


def shuffled(name: str, seed: int) -> tuple[tuple[list[str], list[Any]], list[int]]:
    """Texts and labels to test on, and a pool of other texts' rows in the seed's order."""
    order = seeded_order(corpus(name).texts, [0] * len(corpus(name).texts), -1)
    test = take(name, order[:TESTED])
    held_out = set(test[0])
    pool = [row for row in order[TESTED:] if corpus(name).texts[row] not in held_out]
    return test, np.random.default_rng(seed).permutation(pool).tolist()


def command(*functions: Callable[[int], Figures]) -> click.Command:
    """A command that runs these parts for each seed."""
    known = {part.__name__: part for part in functions}

    @click.command()
    @click.argument("parts", nargs=-1, type=click.Choice(list(known)))
    @click.option("--seed", "seeds", multiple=True, default=range(5), type=int)
    @click.option("--from", "folder", default=FOLDER, help="The folder with the corpora.")
    def main(parts: tuple[str, ...], seeds: tuple[int, ...], folder: str) -> None:
        """Print each figure's mean over the seeds, and its range."""
        for part in parts or known:
            found: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
            for seed in seeds:
                for name, value in known[part](seed):
                    found[name][seed].append(value)
            print(part)
            for name, by_seed in found.items():
                means = [float(np.mean(values)) for values in by_seed.values()]
                spread = f"({min(means):.3f} to {max(means):.3f})"
                print(f"  {name:<50}{np.mean(means):.3f} {spread}", flush=True)

    return main
