"""All methods' scores on all corpora, read from the small files in results/scores."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tokgraph.base.files import read_json
from tokgraph.report import published
from tokgraph.report.significance import Difference, Scores, compare

METRICS = {"accuracy": "Accuracy", "macro_f1": "Macro-F1"}


@dataclass
class Comparison:
    results: Path
    corpora: list[str]
    methods: dict[str, dict[str, Any]]  # title, transductive, and whose shards it reads
    recipes: list[str]
    labels_per_class: int

    def __post_init__(self) -> None:
        # The paper's own order first, then today's tools, then the recipes.
        rank = {key: n for n, key in enumerate(published.ORDER)}
        order = sorted(self.methods, key=lambda k: (k in self.recipes, rank.get(k, len(rank))))
        self.methods = {key: self.methods[key] for key in order}
        self.scores: dict[tuple[str, str], Scores] = {
            (corpus, key): read_json(self.results / f"scores/{corpus}/{key}.json")
            for corpus in self.corpora
            for key in self.methods
        }

    @property
    def references(self) -> list[str]:
        """The recipes that every other method is tested against."""
        return [name for name in ("paper", "default") if name in self.recipes] or self.recipes[:1]

    def title(self, key: str) -> str:
        return self.methods[key]["title"] + " †" * self.methods[key]["transductive"]

    def quoted(self, key: str, corpus: str, metric: str) -> float | None:
        same_budget = self.labels_per_class == published.LABELS_PER_CLASS
        return published.published(key, corpus, metric) if same_budget else None

    def difference(self, corpus: str, reference: str, key: str, metric: str) -> Difference | None:
        """How far the reference is ahead of the method."""
        if key == reference:
            return None
        ours, theirs = self.scores[corpus, reference], self.scores[corpus, key]
        return compare(ours, theirs, metric, n_tests=len(self.methods) - 1)

    def is_sampled(self, corpus: str, key: str) -> bool:
        return self.scores[corpus, key][0]["n"] < self.scores[corpus, self.recipes[0]][0]["n"]

    def seconds(self, corpus: str, key: str) -> tuple[float, float]:
        """From text to a model, and for 1,000 new texts.

        Both are the first split's, since later splits reuse its work on the whole corpus.
        """
        first, encoding = self.scores[corpus, key][0], 0.0
        if recipe := self.methods[key]["shards"]:
            encoding = read_json(self.results / f"scores/{corpus}/{recipe}.encoder.json")
        fit = first["fit_seconds"] + encoding * first["n_labelled"]
        return fit, 1000 * (first["seconds_per_text"] + encoding)

    def mean(self, corpus: str, key: str, metric: str) -> float:
        return float(np.mean([run[metric] for run in self.scores[corpus, key]]))
