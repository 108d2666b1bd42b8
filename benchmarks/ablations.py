"""What each part of the default recipe adds: `python -m benchmarks.ablations CORPUS...`.

Reads the shards and splits that `dvc repro` left, and scores on a fixed sample of the test rows.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.stage import ARTIFACTS
from tokgraph.corpora import read_rows, read_splits
from tokgraph.encoding.shards import read_column
from tokgraph.encoding.spec import EncoderSpec
from tokgraph.files import read_json
from tokgraph.learning.ensemble import Ensemble
from tokgraph.learning.examples import Examples
from tokgraph.learning.graphs import TokenGraphs
from tokgraph.model import fit_model
from tokgraph.recipes import make_recipe

TEST_ROWS = 2000
VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "no edges": {"graph.n_hops": 0},
    "mean readout": {"train.readout": "mean"},
    "no input or node dropout": {"train.input_dropout": 0, "train.node_dropout": 0},
    "no class names": {"train.class_names": False},
    "last layer only": {"encoder.layers": [-1]},
}


def accuracies(corpus: str) -> dict[str, list[float]]:
    folder, rows = ARTIFACTS / corpus / "default", read_rows(ARTIFACTS / corpus)
    whole = EncoderSpec.from_dict(read_json(folder / "encoder.json"))
    names = read_column(
        folder / "names", "features", range(len(read_json(folder / "names/texts.json")))
    )
    sample = np.random.default_rng(0).permutation(len(rows.label))[:TEST_ROWS]
    features = read_column(folder / "features", "features", rows.text_id[sample])
    found = defaultdict(list)
    for split in read_splits(ARTIFACTS / corpus):
        examples = Examples.load(folder / f"datasets/seed-{split.seed}/labelled.safetensors")
        is_test = np.isin(sample, split.test)
        for variant, changes in VARIANTS.items():
            recipe = make_recipe("default", changes)
            layers = whole.layers[-len(recipe.encoder.layers) :]
            spec = replace(
                whole, layers=layers, width=whole.width // len(whole.layers) * len(layers)
            )
            train, test, named = (
                TokenGraphs.from_features([x[:, -spec.width :] for x in some], recipe.graph.n_hops)
                for some in (
                    examples.graphs.features,
                    features,
                    names if recipe.train.class_names else [],
                )
            )
            labelled = replace(examples, graphs=train)
            network = fit_model(labelled, rows.classes, spec, recipe, split.seed, named.features)[
                0
            ].network
            assert isinstance(network, Ensemble)
            vectors, by_member = network.all_parts([test])
            linear, graph = network.cpu().linear(vectors), network.graph_weight * by_member.mean(0)
            paths = {variant: linear + graph}
            if variant in ("default", "no edges"):
                paths[f"{variant}, graph networks alone"] = graph
            if variant == "default":
                paths["default, linear path alone"] = linear
            for name, logits in paths.items():
                right = logits.argmax(1).numpy() == rows.label[sample]
                found[name].append(right[is_test].mean())
    return found


if __name__ == "__main__":
    for corpus in sys.argv[1:]:
        for name, values in accuracies(corpus).items():
            print(f"{corpus:<22}{name:<34}{np.mean(values):.3f}", flush=True)
