"""Write results/report.html, and its tables in results/tables."""

from pipeline.stage import ARTIFACTS, RESULTS, SETTINGS, run
from tokgraph.base.files import read_json
from tokgraph.report.comparison import Comparison
from tokgraph.report.output import write_report
from tokgraph.study.params import load_params


def main() -> None:
    params, methods = load_params(), read_json(SETTINGS / "methods.json")
    corpora = [name for name in params.corpora if params.origin(name) == name]
    budgets: dict[str, dict[int, str]] = {}
    for name in params.corpora:
        if params.per_class(name) != params.split.per_class:
            budgets.setdefault(params.origin(name), {})[params.per_class(name)] = name
    recipes, per_class = list(params.recipes), params.split.per_class
    write_report(Comparison(RESULTS, corpora, methods, recipes, per_class, budgets), ARTIFACTS)


if __name__ == "__main__":
    run(main)
