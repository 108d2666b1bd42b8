"""Accuracy on the test sets of others' tables: `python -m benchmarks.published [PART...]`.

Reads the files that docs/results.md names.
"""

from collections.abc import Callable
from functools import cache

from benchmarks import figures, labels
from benchmarks.figures import Figures, command, corpus, split, take
from tokgraph import TokenGraphClassifier

RECIPES = ("default", "accurate")


def _accuracy(recipe: str, train: labels.Labelled, name: str, seed: int) -> float:
    test = corpus(f"fixed_splits/{name}_test")
    model = TokenGraphClassifier(recipe, random_state=seed).fit(*train)
    return model.score(test.texts, test.labels)


def _drawn(name: str) -> Callable[[int], Figures]:
    """The seed draws the labels from the training set."""

    def part(seed: int) -> Figures:
        for recipe in RECIPES:
            for n in (8, 64):
                train = take(name, split(name, n, seed)[0])
                yield f"{recipe}, {n} per class", _accuracy(recipe, train, name, seed)

    part.__name__ = name
    return part


def _fixed(name: str) -> Callable[[int], Figures]:
    """There is one published draw, so every seed gets the same figure."""

    @cache
    def accuracy(recipe: str, n: int) -> float:
        train = corpus(f"fixed_splits/{name}_train_{n}")
        return _accuracy(recipe, (train.texts, train.labels), name, 0)

    def part(seed: int) -> Figures:
        for recipe in RECIPES:
            for n in (5, 10):
                yield f"{recipe}, {n} per class", accuracy(recipe, n)

    part.__name__ = name
    return part


def nlupp(seed: int) -> Figures:
    for recipe in RECIPES:
        yield f"{recipe}, micro-F1", labels.fit_several(*labels.nlupp_fold(seed), seed, recipe)[1]


def paper(seed: int) -> Figures:
    """`default` on the pipeline's splits of the paper's corpora, and a sample of the test texts."""
    for name in ("twitter", "mr", "snippets", "tagmynews"):
        labelled, rest = split(name, 40, seed)
        model = TokenGraphClassifier(random_state=seed).fit(*take(name, labelled))
        yield name, model.score(*take(name, rest[: figures.TESTED]))


DRAWN, FIXED = ("emotion", "sst5", "trec"), ("banking77", "clinc150")
PARTS = *map(_drawn, DRAWN), *map(_fixed, FIXED), nlupp, paper
main = command(*PARTS)

if __name__ == "__main__":
    main()
