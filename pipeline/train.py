"""Train one model per split, and predict its test texts."""

import time
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from pipeline.stage import ARTIFACTS, RESULTS, run
from tokgraph.base.files import read_json, write_json
from tokgraph.corpora import read_rows
from tokgraph.encoding.shards import read_names
from tokgraph.encoding.spec import EncoderSpec
from tokgraph.learning.examples import Examples
from tokgraph.learning.graphs import stream_shards
from tokgraph.learning.training import Curve, mean_curve
from tokgraph.learning.workers import side_by_side
from tokgraph.model import best_guesses, fit_model
from tokgraph.params import load_params
from tokgraph.results import Run, write_results
from tokgraph.settings import Recipe
from tokgraph.storage import load_model, save_model


def train_split(corpus: str, name: str, recipe: Recipe, seed: int) -> tuple[Curve, float]:
    """The learning curve, and the seconds that fitting took."""
    folder, output = ARTIFACTS / corpus / name, RESULTS / f"runs/{corpus}/{name}/seed-{seed}"
    datasets, start = folder / f"datasets/seed-{seed}", time.perf_counter()
    pool = pq.read_table(datasets / "unlabelled.parquet")["text_id"].to_pylist()
    model, fit = fit_model(
        Examples.load(datasets / "labelled.safetensors"),
        read_json(ARTIFACTS / corpus / "classes.json"),
        EncoderSpec.from_dict(read_json(folder / "encoder.json")),
        recipe,
        seed,
        names=read_names(folder / "names"),
        unlabelled=stream_shards(folder, pool if recipe.train.unlabelled else []),
    )
    seconds = time.perf_counter() - start
    save_model(model, output)
    pyarrow.csv.write_csv(pa.Table.from_pylist(fit.curve), output / "curve.csv")
    return fit.curve, seconds


def main(corpus: str, name: str) -> None:
    params, rows = load_params(), read_rows(ARTIFACTS / corpus)
    recipe, seeds = params.recipe(name, corpus), params.split.seeds
    jobs = [partial(train_split, corpus, name, recipe, seed) for seed in seeds]
    # Cross-fitting has large matrices: it uses the cores by itself, and copies would cost memory.
    done = side_by_side(jobs) if recipe.train.method == "holdout" else [job() for job in jobs]
    curves, seconds = zip(*done, strict=True)
    write_json(RESULTS / f"plots/{corpus}/{name}-curve.json", mean_curve(list(curves)))

    folder, n_texts = ARTIFACTS / corpus / name, rows.n_texts
    models = [load_model(RESULTS / f"runs/{corpus}/{name}/seed-{seed}") for seed in seeds]
    start = time.perf_counter()
    guesses = best_guesses(models, stream_shards(folder, range(n_texts)), n_texts)
    pace, runs = (time.perf_counter() - start) / n_texts / len(seeds), []
    for seed, model, fitting, (best, sure) in zip(seeds, models, seconds, guesses, strict=True):
        test = pq.read_table(folder / f"datasets/seed-{seed}/test.parquet")
        places, ids = np.array(test["place"]), np.array(test["text_id"])
        runs.append(Run(seed, places, best[ids], sure[ids], model.about.n_labelled, fitting, pace))
    write_results(RESULTS, corpus, name, runs, rows)


if __name__ == "__main__":
    run(main)
