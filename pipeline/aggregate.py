"""Summarize every method's splits into results/metrics.json."""

from pipeline.stage import RESULTS, run
from tokgraph.base.files import read_json, write_json
from tokgraph.study.params import load_params
from tokgraph.study.results import summarize


def main() -> None:
    # From params, not from the folder, where a removed corpus leaves its files behind.
    params = load_params()
    metrics = {
        corpus: {
            method: summarize(scores)
            for method in [*params.recipes, *params.baselines]
            if (scores := read_json(RESULTS / f"scores/{corpus}/{method}.json"))  # or it cannot run
        }
        for corpus in params.corpora
    }
    write_json(RESULTS / "metrics.json", metrics)


if __name__ == "__main__":
    run(main)
