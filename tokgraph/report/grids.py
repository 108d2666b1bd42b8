"""The comparison's tables, before they take a format."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tokgraph.report.comparison import METRICS, Comparison
from tokgraph.report.published import ONLY_QUOTED
from tokgraph.report.significance import LEVEL
from tokgraph.study.results import summarize

MARKS = "*‡"  # one for each reference


@dataclass
class Grid:
    title: str
    header: list[str]
    rows: list[list[Any]]
    notes: list[str] = field(default_factory=list)


def score_grids(comparison: Comparison) -> list[Grid]:
    """One table per metric, with a row per method and a column per corpus."""
    grids = []
    for metric, title in METRICS.items():
        rows = []
        for key in comparison.methods:
            cells = [_cell(comparison, corpus, key, metric) for corpus in comparison.corpora]
            rows.append([comparison.title(key), *cells, _tested_on(comparison, key)])
        rows += _quoted_rows(comparison, metric)
        grids.append(Grid(title, ["Method", *comparison.corpora, "Tested on"], rows))
    marks = zip(MARKS, comparison.references, strict=False)
    grids[-1].notes = [
        f"Means over splits ± their sample standard deviation, with {comparison.labels_per_class} "
        "labels per class, of which the paper's methods hold half out for validation.",
        "In brackets: quoted from Table 1 of Donabauer and Kruschwitz (2025).",
        "† Transductive: sees the test texts, without their labels, while it learns.",
        "; ".join(f"{mark} differs from {name}" for mark, name in marks)
        + f" (paired t-test on the same splits and texts, Bonferroni, p < {LEVEL}). "
        "A single split is paired by text, for accuracy only.",
        "A sample is a fixed set of each corpus's rows, the same for all methods.",
    ]
    return grids


def score_numbers(comparison: Comparison) -> Grid:
    """The same table with one number a cell, for programs and spreadsheets."""
    records = []
    for (corpus, key), scores in comparison.scores.items():
        record = {"corpus": corpus, "method": key, **summarize(scores)}
        record |= {"splits": len(scores), "test_texts": scores[0]["n"]}
        record["transductive"] = comparison.methods[key]["transductive"]
        record["fit_seconds"], record["seconds_per_1000"] = (
            round(seconds, 3) for seconds in comparison.seconds(corpus, key)
        )
        for metric in METRICS:
            record[f"{metric}_quoted"] = comparison.quoted(key, corpus, metric)
            for reference in comparison.references:
                difference = comparison.difference(corpus, reference, key, metric)
                record[f"{metric}_p_{reference}"] = difference and float(f"{difference.p:.3g}")
        records.append(record)
    return Grid("Scores", list(records[0]), [list(record.values()) for record in records])


def difference_grids(comparison: Comparison) -> list[Grid]:
    """For each reference, how far its accuracy is ahead of each other method's."""
    grids = []
    for reference in comparison.references:
        rows = [
            [
                comparison.title(key),
                *(_lead(comparison, c, reference, key) for c in comparison.corpora),
            ]
            for key in comparison.methods
            if key != reference
        ]
        grids.append(Grid(f"The lead of {reference}", ["Against", *comparison.corpora], rows))
    grids[-1].notes = [
        "Points of accuracy on the same splits and texts, with a 95% interval that is widened by "
        "Bonferroni's rule for the methods in a column. n.s. (not significant): it holds 0."
    ]
    return [grid for grid in grids if grid.rows]


def _cell(comparison: Comparison, corpus: str, key: str, metric: str) -> str:
    scores = comparison.scores[corpus, key]
    summary = summarize(scores)
    spread = f" ± {summary[f'{metric}_std']:.3f}" if len(scores) > 1 else ""
    tests = (comparison.difference(corpus, name, key, metric) for name in comparison.references)
    marks = "".join(m for m, test in zip(MARKS, tests, strict=False) if test and test.significant)
    quoted = _bracketed(comparison.quoted(key, corpus, metric))
    return " ".join(
        filter(None, [f"{comparison.mean(corpus, key, metric):.3f}{spread}", marks, quoted])
    )


def _quoted_rows(comparison: Comparison, metric: str) -> Iterator[list[str]]:
    for key, title in ONLY_QUOTED.items():
        cells = [
            _bracketed(comparison.quoted(key, corpus, metric)) for corpus in comparison.corpora
        ]
        if any(cells) and key not in comparison.methods:
            yield [title, *cells, "quoted only"]


def _bracketed(quoted: float | None) -> str:
    return "" if quoted is None else f"({quoted:.3f})"


def _tested_on(comparison: Comparison, key: str) -> str:
    splits = len(comparison.scores[comparison.corpora[0], key])
    sampled = any(comparison.is_sampled(corpus, key) for corpus in comparison.corpora)
    return f"{splits} split{'s' * (splits > 1)}{', sample' * sampled}"


def _lead(comparison: Comparison, corpus: str, reference: str, key: str) -> str:
    lead = comparison.difference(corpus, reference, key, "accuracy")
    if not lead:
        return "not tested"
    verdict = "n.s." if not lead.significant else "win" if lead.mean > 0 else "loss"
    return f"{100 * lead.mean:+.1f} ({100 * lead.low:+.1f} to {100 * lead.high:+.1f}) {verdict}"
