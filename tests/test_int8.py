"""The encoder in int8."""

import multiprocessing
from dataclasses import replace

import numpy as np
import onnx
import pytest
from support import ROOT, build_encoder, make_corpus

from tokgraph import TokgraphError
from tokgraph.encoding import int8
from tokgraph.encoding.embedding import embed
from tokgraph.encoding.encoder import Encoder
from tokgraph.encoding.runtime import Runtime
from tokgraph.encoding.shards import shard_metadata, shard_path
from tokgraph.encoding.stores import DiskStore
from tokgraph.model.storage import load_model
from tokgraph.recipes.presets import PRESETS, make_recipe
from tokgraph.tables.corpus import read_corpus
from tokgraph.tokens.source import resolve_encoder
from tokgraph.tokens.tokenizer import Tokenizer

INT8 = Runtime("cpu", "int8", forced=True)
TEXTS = ["rain", "", "zebra crossing " * 9, *make_corpus(40)[0]]


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.getbasetemp() / "int8"
    monkeypatch.setenv("TOKGRAPH_CACHE", str(folder))
    return folder


def cosine(found, expected):
    """The mean over tokens, without the part that all tokens share."""
    found, expected = (np.concatenate(rows).astype(float) for rows in (found, expected))
    found, expected = found - expected.mean(0), expected - expected.mean(0)
    lengths = np.linalg.norm(found, axis=1) * np.linalg.norm(expected, axis=1)
    return ((found * expected).sum(1) / lengths).mean()


@pytest.mark.parametrize("family", ["roberta", "mpnet", "modernbert"])
def test_other_families_keep_their_nodes(family, tmp_path):
    spec = resolve_encoder(str(build_encoder(tmp_path, family)), layers=[1, -1], prefix="we like ")
    tokens = Tokenizer(spec)(TEXTS)
    found, expected = (Encoder(spec, runtime)(tokens) for runtime in (INT8, Runtime()))
    assert [rows.shape for rows in found] == [rows.shape for rows in expected]
    assert cosine(found, expected) > 0.999


def test_a_real_encoder_stays_close_and_a_text_ignores_its_batch(monkeypatch):
    spec = resolve_encoder("sentence-transformers/all-MiniLM-L6-v2")
    tokens = Tokenizer(spec)(read_corpus(ROOT / "data/raw/mr.csv").texts[:30])
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    encoder = Encoder(spec, INT8)
    together = encoder(tokens)
    assert cosine(together, Encoder(spec, Runtime())(tokens)) > 0.99
    for text, rows in zip(tokens, together, strict=True):
        np.testing.assert_array_equal(encoder([text])[0], rows)


def test_no_two_neighbouring_weights_can_overflow_16_bits(encoder):
    graph = onnx.load_from_string(int8.int8_graph(resolve_encoder(encoder))).graph
    arrays = map(onnx.numpy_helper.to_array, graph.initializer)
    weights = [array.astype(int) for array in arrays if array.dtype == np.int8 and array.ndim == 2]
    assert len(weights) == 3 * 6
    assert all(255 * abs(rows[::2] + rows[1::2]).max() < 2**15 for rows in weights)


def test_it_is_made_once_and_again_if_damaged(encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKGRAPH_CACHE", str(tmp_path))
    made, trace = [], int8.trace_encoder
    monkeypatch.setattr(int8, "trace_encoder", lambda *a, **k: made.append(a) or trace(*a, **k))
    spec = resolve_encoder(encoder)
    first = int8.int8_graph(spec)
    assert int8.int8_graph(replace(spec, max_length=16, spell_emoji=True)) == first
    assert len(made) == 1
    (kept,) = tmp_path.rglob("*.graph")
    kept.write_bytes(kept.read_bytes()[:-9] + bytes(9))
    assert int8.int8_graph(spec) == first
    assert len(made) == 2


def test_shards_and_caches_record_it(encoder, tmp_path):
    spec, store = resolve_encoder(encoder), DiskStore(tmp_path / "cache")
    tokens = Tokenizer(spec)(TEXTS[2:8])
    for runtime in (Runtime(), INT8):
        assert embed(Encoder(spec, runtime), store, [tokens], 6, tmp_path / "out") == 6
        assert shard_metadata(shard_path(tmp_path / "out", 0))["precision"] == runtime.precision


def test_the_variable_serves_training_and_predicting(classifier, corpus, encoded, monkeypatch):
    monkeypatch.setenv("TOKGRAPH_PRECISION", "int8")
    assert classifier().fit(*corpus).score(*make_corpus(30, seed=1)) > 0.9
    assert not encoded  # by torch
    monkeypatch.setenv("TOKGRAPH_DEVICE", "cuda")
    with pytest.raises(TokgraphError, match="int8 runs on the CPU"):
        Runtime.resolve()


def test_it_is_the_cpus_default_but_for_paper_stored_models_and_untested_families(
    encoder, tmp_path
):
    def precision(preset, name=encoder, runtime=None):
        settings = make_recipe(preset, encoder=name).encoder
        spec = resolve_encoder(**settings.model_dump())
        return (runtime or Runtime("cpu", "bf16")).precision_of(spec)

    assert {preset for preset in PRESETS if precision(preset) != "int8"} == {"paper"}
    assert precision("default", build_encoder(tmp_path, "modernbert")) == "fp32"
    assert precision("default", runtime=Runtime("cuda", "fp16")) == "fp16"
    assert precision("default", runtime=Runtime("cpu", "fp32", forced=True)) == "fp32"
    assert not load_model(ROOT / "tests/formats/2/default").encoder.int8


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_worker_encodes(encoder, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    spec = resolve_encoder(encoder)
    tokens, model = Tokenizer(spec)(TEXTS), Encoder(spec, INT8)
    expected, context = model(tokens)[0], multiprocessing.get_context("fork")
    answers = context.Queue()
    context.Process(target=lambda: answers.put(model(tokens)[0]), daemon=True).start()
    np.testing.assert_array_equal(answers.get(timeout=60), expected)
