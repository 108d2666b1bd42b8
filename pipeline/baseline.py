"""Run another method on the same splits, from the default recipe's shards."""

import numpy as np

from pipeline.stage import ARTIFACTS, RESULTS, run
from tokgraph.baselines import encoder_lr
from tokgraph.corpora import read_rows, read_splits
from tokgraph.encoding.spec import EncoderSpec
from tokgraph.files import read_json
from tokgraph.params import load_params
from tokgraph.results import Run, write_results


def main(corpus: str, method: str) -> None:
    settings, rows = load_params().baselines[method], read_rows(ARTIFACTS / corpus)
    folder = ARTIFACTS / corpus / "default"
    spec = EncoderSpec.from_dict(read_json(folder / "encoder.json"))
    vectors = encoder_lr.text_vectors(folder / "features", spec, rows.n_texts)
    runs = []
    for split in read_splits(ARTIFACTS / corpus):
        labelled, test = vectors[rows.text_id[split.labelled]], vectors[rows.text_id[split.test]]
        chances = encoder_lr.probabilities(labelled, rows.label[split.labelled], test, settings)
        runs.append(Run(split.seed, np.array(split.test), chances.argmax(1), chances.max(1)))
    write_results(RESULTS, corpus, method, runs, rows)


if __name__ == "__main__":
    run(main)
