"""Models and shards of every released format, as that release wrote them."""

import json

import numpy as np
import pytest
from support import ROOT

from tokgraph import Predictor
from tokgraph.encoding.encoder import mean_vectors
from tokgraph.graphs.dataset import TokenGraphs
from tokgraph.tokens.tokenizer import TokenCounts


@pytest.mark.parametrize("folder", sorted((ROOT / "tests/formats").iterdir()), ids=lambda p: p.name)
def test_stored_models_give_their_probabilities_on_stored_shards(folder):
    graphs = TokenGraphs.from_shards(folder, range(3))
    for recipe, expected in json.loads((folder / "probabilities.json").read_text()).items():
        predictor = Predictor.load(folder / recipe)
        vectors = mean_vectors(graphs.features, predictor.model.encoder)
        scores = (
            predictor.scorer.logits(*[graphs] * len(predictor.model.views)),
            vectors,
            graphs.empty,
        )
        found = predictor.interpret(*scores, TokenCounts())
        assert predictor.classes_.tolist() == ["food", "sport", "weather"]
        np.testing.assert_allclose(found.probabilities, expected, atol=1e-4)
        if predictor.model.trust_scale or (folder / "trust.json").exists():
            trust = json.loads((folder / "trust.json").read_text())[recipe]
            np.testing.assert_allclose(predictor.assess(found)[0], trust, atol=1e-3)
