"""Writing the report: one page, and its tables and a picture as files of their own."""

from dataclasses import replace
from pathlib import Path

from tokgraph.base.files import read_json
from tokgraph.pages import render
from tokgraph.report import charts
from tokgraph.report.answers import answer_grid, find_answers, headline, recipe_meanings
from tokgraph.report.comparison import METRICS, Comparison
from tokgraph.report.details import read_details
from tokgraph.report.formats import as_csv, as_latex, as_markdown
from tokgraph.report.grids import (
    budget_grid,
    difference_grids,
    score_grids,
    score_numbers,
    without_repeats,
)


def write_report(comparison: Comparison, artifacts: Path) -> None:
    results, corpora = comparison.results, comparison.corpora
    details = {
        (corpus, key): read_details(
            results / f"runs/{corpus}/{key}",
            [run["seed"] for run in scores],
            artifacts / corpus / "texts.parquet",
        )
        for (corpus, key), scores in comparison.scores.items()
        if corpus in corpora
    }
    answers = find_answers(comparison)
    best, scores = answer_grid(comparison, answers), score_grids(comparison)
    differences = difference_grids(comparison)
    budgets = {corpus: budget_grid(comparison, corpus) for corpus in comparison.budgets}
    grids = [best, *scores, *differences, *budgets.values()]
    classes = [
        replace(found.per_class, title=f"{key} on {corpus}")
        for (corpus, key), found in details.items()
        if found and key in comparison.recipes
    ]
    # The baselines have no scores with several labels per text, and would leave the picture.
    pictured = [c for c in corpora if comparison.main_metric(c) == "accuracy"] or corpora
    tables = {
        "table.md": as_markdown(without_repeats(grids)),
        "table.tex": as_latex(grids),
        "table.csv": as_csv(score_numbers(comparison)),
        "classes.md": as_markdown(classes),
        "classes.tex": as_latex(classes),
        "accuracy-time.svg": charts.time_chart(comparison, pictured, kinds=[0, 1]),
    }
    page = render(
        "report.html",
        comparison=comparison,
        metrics=METRICS,
        answers=answers,
        headline=headline(answers),
        recipes=recipe_meanings(comparison),
        answer_notes=best.notes[: -len(comparison.recipes)],
        files=list(tables),
        grids=list(without_repeats(scores + differences)),
        budgets={
            corpus: (grid, charts.inline(charts.budget_chart(comparison, corpus)))
            for corpus, grid in zip(budgets, without_repeats(budgets.values()), strict=True)
        },
        charts={c: list(map(charts.inline, _corpus_charts(comparison, c))) for c in corpora},
        details=details,
    )
    (results / "tables").mkdir(exist_ok=True)
    for name, content in tables.items():
        (results / "tables" / name).write_bytes(content.encode())
    (results / "report.html").write_bytes(page.encode())


def _corpus_charts(comparison: Comparison, corpus: str) -> list[str]:
    drawn = [charts.time_chart(comparison, [corpus], kinds=[0])]
    if not all(comparison.methods[key]["transductive"] for key in comparison.run_on(corpus)):
        drawn.append(charts.time_chart(comparison, [corpus], kinds=[1]))
    for name in filter(comparison.run_on(corpus).__contains__, comparison.recipes):
        path = comparison.results / f"plots/{corpus}/{name}-curve.json"
        if path.exists() and (curve := read_json(path)):
            drawn.append(charts.curve_chart(name, curve))
    return drawn
