"""Writing the report: one page, and its tables and a picture as files of their own."""

from dataclasses import replace
from pathlib import Path
from statistics import fmean, geometric_mean

from tokgraph.base.files import read_json
from tokgraph.pages import render
from tokgraph.report.charts import Chart, curve_chart, time_chart
from tokgraph.report.comparison import Comparison
from tokgraph.report.details import Details, read_details
from tokgraph.report.formats import as_csv, as_latex, as_markdown
from tokgraph.report.grids import Grid, difference_grids, score_grids, score_numbers


def write_report(comparison: Comparison, artifacts: Path) -> None:
    results, corpora = comparison.results, comparison.corpora
    details = {
        (corpus, key): read_details(
            results / f"runs/{corpus}/{key}",
            [run["seed"] for run in scores],
            artifacts / corpus / "texts.parquet",
        )
        for (corpus, key), scores in comparison.scores.items()
    }
    scores, differences = score_grids(comparison), difference_grids(comparison)
    classes = _class_grids(comparison, details)
    page = render(
        "report.html",
        comparison=comparison,
        grids=scores + differences,
        details=details,
        times={corpus: _time_charts(comparison, [corpus]) for corpus in corpora},
        curves={corpus: _curve_charts(comparison, corpus) for corpus in corpora},
    )
    files = {
        "report.html": page,
        "tables/table.md": as_markdown(scores + differences),
        "tables/table.tex": as_latex(scores + differences),
        "tables/table.csv": as_csv(score_numbers(comparison)),
        "tables/classes.md": as_markdown(classes),
        "tables/classes.tex": as_latex(classes),
        "tables/accuracy-time.svg": render("picture.svg", charts=_time_charts(comparison, corpora)),
    }
    (results / "tables").mkdir(exist_ok=True)
    for name, content in files.items():
        (results / name).write_bytes(content.encode())


def _class_grids(
    comparison: Comparison, details: dict[tuple[str, str], Details | None]
) -> list[Grid]:
    return [
        replace(found.per_class, title=f"{key} on {corpus}")
        for (corpus, key), found in details.items()
        if found and key in comparison.recipes
    ]


def _time_charts(comparison: Comparison, corpora: list[str]) -> list[Chart]:
    """Over several corpora, the mean accuracy against the geometric mean of the times."""
    title = (
        f"Accuracy on {corpora[0]}"
        if len(corpora) == 1
        else f"Mean accuracy on {len(corpora)} corpora"
    )
    charts = []
    for n, x_label in enumerate(["seconds to fit", "seconds to predict 1,000 texts"]):
        points = {
            comparison.title(key): (
                geometric_mean(max(comparison.seconds(c, key)[n], 1e-3) for c in corpora),
                fmean(comparison.mean(c, key, "accuracy") for c in corpora),
            )
            for key, method in comparison.methods.items()
            # A transductive method has done its work on the test texts by the end of fitting.
            if n == 0 or not method["transductive"]
        }
        if points:
            ours = [comparison.title(name) for name in comparison.recipes]
            charts.append(time_chart(title, x_label, points, ours))
    return charts


def _curve_charts(comparison: Comparison, corpus: str) -> list[Chart]:
    paths = {
        name: comparison.results / f"plots/{corpus}/{name}-curve.json"
        for name in comparison.recipes
    }
    curves = {name: read_json(path) for name, path in paths.items() if path.exists()}
    return [
        curve_chart(f"Learning curve of {name}", curve) for name, curve in curves.items() if curve
    ]
