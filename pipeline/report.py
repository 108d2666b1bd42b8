"""Write results/report.html, and its tables in results/tables."""

from pipeline.stage import ARTIFACTS, RESULTS, SETTINGS, run
from tokgraph.base.files import read_json
from tokgraph.report.comparison import Comparison
from tokgraph.report.output import write_report
from tokgraph.study.params import load_params


def main() -> None:
    params, methods = load_params(), read_json(SETTINGS / "methods.json")
    corpora, recipes = list(params.corpora), list(params.recipes)
    write_report(Comparison(RESULTS, corpora, methods, recipes, params.split.per_class), ARTIFACTS)


if __name__ == "__main__":
    run(main)
