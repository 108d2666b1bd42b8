"""Run another method on the same splits."""

from pipeline.stage import ARTIFACTS, RESULTS, SETTINGS, run
from tokgraph.base.files import read_json
from tokgraph.baselines.common.lookup import find_method
from tokgraph.baselines.common.runner import run_method
from tokgraph.corpora import read_rows, read_splits, read_texts
from tokgraph.results import write_results
from tokgraph.settings import EncoderSettings


def main(corpus: str, key: str) -> None:
    method, given = find_method(key), read_json(SETTINGS / corpus / f"{key}.json")
    folder, rows = ARTIFACTS / corpus, read_rows(ARTIFACTS / corpus)
    runs = run_method(
        method,
        method.settings(**given["settings"]),
        tuple(read_texts(folder)),
        rows,
        read_splits(folder),
        given["encoder"] and EncoderSettings(**given["encoder"]),
        folder / f"{method.recipe}/features",
    )
    write_results(RESULTS, corpus, key, list(runs), rows)


if __name__ == "__main__":
    run(main)
