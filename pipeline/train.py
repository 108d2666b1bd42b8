"""Train one model per split, and predict its test texts."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from pipeline.stage import ARTIFACTS, RESULTS, run
from tokgraph.corpora import read_rows
from tokgraph.encoding.shards import read_column
from tokgraph.encoding.spec import EncoderSpec
from tokgraph.files import read_json, write_json
from tokgraph.learning.examples import Examples
from tokgraph.learning.graphs import stream_shards
from tokgraph.learning.training import mean_curve
from tokgraph.model import best_guesses, fit_model
from tokgraph.params import load_params
from tokgraph.results import Run, confusion_counts, run_scores, write_predictions
from tokgraph.storage import save_model


def main(corpus: str, name: str) -> None:
    params, rows = load_params(), read_rows(ARTIFACTS / corpus)
    recipe, seeds = params.recipe(name, corpus), params.split.seeds
    folder, output = ARTIFACTS / corpus / name, RESULTS / "runs" / corpus / name
    encoder = EncoderSpec.from_dict(read_json(folder / "encoder.json"))
    n_texts = int(rows.text_id.max()) + 1
    names = read_column(
        folder / "names", "features", range(len(read_json(folder / "names/texts.json")))
    )

    models, curves = [], []
    for seed in seeds:
        examples = Examples.load(folder / f"datasets/seed-{seed}/labelled.safetensors")
        pool = pq.read_table(folder / f"datasets/seed-{seed}/unlabelled.parquet")["text_id"]
        unlabelled = stream_shards(folder, pool.to_pylist() if recipe.train.unlabelled else [])
        model, fit = fit_model(examples, rows.classes, encoder, recipe, seed, names, unlabelled)
        save_model(model, output / f"seed-{seed}")
        pyarrow.csv.write_csv(pa.Table.from_pylist(fit.curve), output / f"seed-{seed}/curve.csv")
        models.append(model)
        curves.append(fit.curve)

    runs = []
    guesses = best_guesses(models, stream_shards(folder, range(n_texts)), n_texts)
    for seed, (predicted, confidence) in zip(seeds, guesses, strict=True):
        test = pq.read_table(folder / f"datasets/seed-{seed}/test.parquet")
        places, ids = np.array(test["place"]), np.array(test["text_id"])
        runs.append(Run(seed, places, predicted[ids], confidence[ids]))
        write_predictions(output / f"seed-{seed}/predictions.parquet", runs[-1], rows)

    write_json(RESULTS / f"scores/{corpus}/{name}.json", [run_scores(r, rows) for r in runs])
    write_json(RESULTS / f"plots/{corpus}/{name}-curve.json", mean_curve(curves))
    write_json(RESULTS / f"plots/{corpus}/{name}-confusion.json", confusion_counts(runs, rows))


if __name__ == "__main__":
    run(main)
