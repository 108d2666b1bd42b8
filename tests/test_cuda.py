"""The CUDA path against the CPU's. Skipped where there is no GPU."""

import numpy as np
import pytest
import torch
from support import build_blind_encoder, build_encoder, make_corpus, make_several

from tokgraph import Predictor, TokenEncoder, TokenGraphClassifier, TokgraphError
from tokgraph.encoding.embedding import embed
from tokgraph.encoding.encoder import Encoder
from tokgraph.encoding.runtime import Runtime
from tokgraph.encoding.shards import read_column, shard_metadata, shard_path
from tokgraph.encoding.stores import DiskStore
from tokgraph.tokens.source import resolve_encoder
from tokgraph.tokens.tokenizer import Tokenizer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
TEXTS, LABELS = make_corpus(4096, seed=1)


@pytest.fixture(autouse=True)
def on_the_gpu(monkeypatch):
    monkeypatch.delenv("TOKGRAPH_DEVICE")
    monkeypatch.delenv("TOKGRAPH_PRECISION")


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "mpnet", "modernbert"])
def test_shards_from_many_threads_equal_the_cpus_features(family, tmp_path):
    spec = resolve_encoder(str(build_encoder(tmp_path / "encoder", family)), layers=[1, -1])
    tokens = Tokenizer(spec)(["", *TEXTS[1:]])
    shards, out = [tokens[n : n + 1024] for n in range(0, 4096, 1024)], tmp_path / "out"
    embed(Encoder(spec, Runtime.resolve()), DiskStore(tmp_path), shards, 4096, out)
    about = shard_metadata(shard_path(out, 0))
    assert about["device"] == "cuda"
    assert about["precision"] == ("fp32" if family == "modernbert" else "fp16")
    found, expected = read_column(out, "features", range(4096)), Encoder(spec, Runtime())(tokens)
    np.testing.assert_allclose(np.concatenate(found), np.concatenate(expected), atol=0.02)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_model_from_the_gpu_learns_and_predicts_the_same_on_a_cpu(
    recipe, classifier, corpus, tmp_path, monkeypatch
):
    state = torch.cuda.get_rng_state()
    model = classifier(recipe).fit(*corpus, TEXTS[:200] if recipe == "default" else None)
    assert torch.equal(torch.cuda.get_rng_state(), state)
    assert model.score(TEXTS, LABELS) > 0.9
    assert model.explain("the rain").label == "weather"
    model.save(tmp_path / "model")
    expected = model.predict_proba(TEXTS)
    monkeypatch.setenv("TOKGRAPH_DEVICE", "cpu")
    monkeypatch.setenv("TOKGRAPH_PRECISION", "fp32")
    found = Predictor.load(tmp_path / "model").predict_proba(TEXTS)
    np.testing.assert_allclose(found, expected, atol=0.02)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_seed_repeats(recipe, classifier, corpus):
    first, second = (classifier(recipe).fit(*corpus).predict_proba(TEXTS[:200]) for _ in range(2))
    np.testing.assert_allclose(first, second, atol=1e-5)


def test_several_labels_and_names_alone_are_learned(classifier):
    assert classifier().fit(*make_several(120)).score(*make_several(200, seed=1)) > 0.9
    named = classifier().set_params(classes=sorted(set(LABELS)))
    assert named.fit([], [], TEXTS[:300]).score(TEXTS, LABELS) > 0.9
    assert named.fit(TEXTS[:2], LABELS[:2], TEXTS[:300]).score(TEXTS, LABELS) > 0.8


def test_two_views_are_weighed(corpus, encoder, tmp_path):
    settings = {"second_encoder.name": encoder, "train.epochs": 4}
    model = TokenGraphClassifier("accurate", build_blind_encoder(tmp_path), settings=settings)
    assert model.fit(*corpus).score(TEXTS, LABELS) > 0.9


def test_a_full_card_is_one_line(tmp_path):
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(0.0)
    try:
        with pytest.raises(TokgraphError, match="out of memory"):
            TokenEncoder(build_encoder(tmp_path, seed=5, hidden_size=2048)).encode(TEXTS)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
