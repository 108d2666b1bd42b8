"""All methods' scores on all corpora, read from the small files in results/scores."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tokgraph.base.files import read_json
from tokgraph.report import published
from tokgraph.report.significance import Difference, Scores, compare

METRICS = {"accuracy": "Accuracy", "macro_f1": "Macro-F1", "micro_f1": "Micro-F1"}


@dataclass
class Comparison:
    results: Path
    corpora: list[str]
    methods: dict[str, dict[str, Any]]  # title, transductive, shards, and drops_punctuation
    recipes: list[str]
    labels_per_class: int
    # By corpus and number of labels per class, the entries that run it again with that number.
    budgets: dict[str, dict[int, str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # The paper's own order first, then today's tools, then the recipes.
        rank = {key: n for n, key in enumerate(published.ORDER)}
        order = sorted(self.methods, key=lambda k: (k in self.recipes, rank.get(k, len(rank))))
        self.methods = {key: self.methods[key] for key in order}
        # Without the methods that cannot run on a corpus.
        self.scores: dict[tuple[str, str], Scores] = {
            (entry, key): scores
            for corpus in self.corpora
            for entry in [corpus, *self.budgets.get(corpus, {}).values()]
            for key in self.methods
            if (scores := read_json(self.results / f"scores/{entry}/{key}.json"))
        }

    @property
    def references(self) -> list[str]:
        """The recipes that every other method is tested against."""
        return [name for name in ("paper", "default") if name in self.recipes] or self.recipes[:1]

    def title(self, key: str) -> str:
        return self.methods[key]["title"] + " †" * self.methods[key]["transductive"]

    def run_on(self, corpus: str) -> list[str]:
        return [key for key in self.methods if (corpus, key) in self.scores]

    def with_metric(self, metric: str) -> list[str]:
        """The corpora that have it. Micro-F1 is for those with several labels per text."""
        return [
            corpus
            for corpus in self.corpora
            if any(metric in self.scores[corpus, key][0] for key in self.run_on(corpus))
        ]

    def main_metric(self, corpus: str) -> str:
        return "micro_f1" if corpus in self.with_metric("micro_f1") else "accuracy"

    def by_budget(self, corpus: str) -> dict[int, str]:
        """The entries for a corpus, itself among them, from the fewest labels per class up."""
        return dict(
            sorted(({self.labels_per_class: corpus} | self.budgets.get(corpus, {})).items())
        )

    def ranked(self, corpora: list[str], metric: str) -> list[str]:
        """The methods by their mean over the corpora, best first. Those that lack some follow."""
        means = {
            key: [self.mean(c, key, metric) for c in corpora if (c, key) in self.scores]
            for key in self.methods
        }
        return sorted(filter(means.get, means), key=lambda k: (-len(means[k]), -sum(means[k])))

    def quoted(self, key: str, corpus: str, metric: str) -> float | None:
        same_budget = self.labels_per_class == published.LABELS_PER_CLASS
        return published.published(key, corpus, metric) if same_budget else None

    def difference(self, corpus: str, reference: str, key: str, metric: str) -> Difference | None:
        """How far the reference is ahead of the method."""
        ours, theirs = (self.scores.get((corpus, name)) for name in (reference, key))
        if key == reference or not ours or not theirs:
            return None
        return compare(ours, theirs, metric, n_tests=len(self.run_on(corpus)) - 1)

    def is_sampled(self, corpus: str, key: str) -> bool:
        most = max(self.scores[corpus, other][0]["n"] for other in self.run_on(corpus))
        return self.scores[corpus, key][0]["n"] < most

    def misses_emoticons(self, corpus: str, key: str) -> bool:
        """Twitter's labels come from its emoticons."""
        return corpus == "twitter" and bool(self.methods[key].get("drops_punctuation"))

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

    def spread(self, corpus: str, key: str, metric: str) -> float | None:
        """The sample standard deviation over the splits, if there are several."""
        values = [run[metric] for run in self.scores[corpus, key]]
        return float(np.std(values, ddof=1)) if values[1:] else None
