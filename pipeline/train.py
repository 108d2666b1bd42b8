"""Train one model per split, and predict its test texts."""

import time
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from pipeline.stage import ARTIFACTS, RESULTS, run
from tokgraph.base.files import read_json, write_json
from tokgraph.base.progress import progress
from tokgraph.encoding.runtime import Runtime
from tokgraph.encoding.shards import read_names
from tokgraph.graphs.dataset import stream_shards
from tokgraph.graphs.scorer import TorchScorer
from tokgraph.learning.examples import Examples
from tokgraph.learning.fitting import fit_model
from tokgraph.learning.training import Curve, mean_curve
from tokgraph.learning.workers import side_by_side
from tokgraph.model.predictor import Predictor
from tokgraph.model.record import Model
from tokgraph.model.storage import load_model, save_model
from tokgraph.recipes.settings import Recipe
from tokgraph.study.corpora import read_labels
from tokgraph.study.params import load_params
from tokgraph.study.results import Run, write_results
from tokgraph.tokens.spec import EncoderSpec
from tokgraph.tokens.tokenizer import TokenCounts


def train_split(
    corpus: str, name: str, recipe: Recipe, seed: int, runtime: Runtime
) -> tuple[Curve, float]:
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
        runtime,
        names=read_names(folder / "names"),
        unlabelled=stream_shards(folder, pool if recipe.train.unlabelled else []),
    )
    seconds = time.perf_counter() - start
    columns = load_params().corpora[corpus].text_column or []
    model.about = model.about.model_copy(update={"text_columns": columns})
    save_model(model, output)
    pyarrow.csv.write_csv(pa.Table.from_pylist(fit.curve), output / "curve.csv")
    return fit.curve, seconds


def predict_corpus(
    models: list[Model], runtime: Runtime, folder: Path, n_texts: int
) -> tuple[np.ndarray, np.ndarray]:
    """Labels and confidences, [models, texts], from one pass over the shards."""
    labels = np.zeros((len(models), n_texts), np.int16)
    confidence, start = np.zeros(labels.shape, np.float32), 0
    scorers = [TorchScorer(model, runtime) for model in models]
    with progress("Predicting", n_texts) as bar:
        for graphs in stream_shards(folder, range(n_texts)):
            rows = slice(start, start := start + len(graphs))
            for n, scorer in enumerate(scorers):
                scores = scorer.logits(graphs), np.zeros((len(graphs), 0)), graphs.empty
                found = Predictor(scorer.model, scorer).interpret(*scores, TokenCounts())
                labels[n, rows], confidence[n, rows] = found.labels, np.nan_to_num(found.confidence)
            bar.update(len(graphs))
    return labels, confidence


def main(corpus: str, name: str) -> None:
    params, rows = load_params(), read_labels(ARTIFACTS / corpus)
    recipe, seeds, runtime = params.recipe(name, corpus), params.split.seeds, Runtime.resolve()
    jobs = [partial(train_split, corpus, name, recipe, seed, runtime) for seed in seeds]
    # Cross-fitting has large matrices: it uses the cores by itself, and copies would cost memory.
    forks = recipe.train.method == "holdout"
    done = side_by_side(jobs, runtime.device) if forks else [job() for job in jobs]
    curves, seconds = zip(*done, strict=True)
    write_json(RESULTS / f"plots/{corpus}/{name}-curve.json", mean_curve(list(curves)))

    folder, n_texts = ARTIFACTS / corpus / name, rows.n_texts
    models = [load_model(RESULTS / f"runs/{corpus}/{name}/seed-{seed}") for seed in seeds]
    start = time.perf_counter()
    labels, confidence = predict_corpus(models, runtime, folder, n_texts)
    pace, runs = (time.perf_counter() - start) / n_texts / len(seeds), []
    for seed, model, fitting, best, sure in zip(
        seeds, models, seconds, labels, confidence, strict=True
    ):
        test = pq.read_table(folder / f"datasets/seed-{seed}/test.parquet")
        places, ids = np.array(test["place"]), np.array(test["text_id"])
        runs.append(Run(seed, places, best[ids], sure[ids], model.about.n_labelled, fitting, pace))
    write_results(RESULTS, corpus, name, runs, rows)


if __name__ == "__main__":
    run(main)
