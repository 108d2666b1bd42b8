import json
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import FILLER, ROOT, build_encoder, build_unigram_encoder, parse_csv
from transformers import AutoModel, AutoTokenizer

from tokgraph import TokenEncoder, TokgraphError
from tokgraph.encoding.encoder import Encoder
from tokgraph.encoding.runtime import Runtime
from tokgraph.tokens.source import resolve_encoder
from tokgraph.tokens.tokenizer import TokenCounts, Tokenizer

TEXTS = ["rain", "the team was very good today", "bread and soup", "zebra", "rain", "a new cake"]


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "mpnet", "modernbert"])
def test_features_are_the_models_own_without_special_tokens(family, tmp_path):
    folder = build_encoder(tmp_path, family)
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder)
    features = TokenEncoder(folder, layers=[1, -1]).encode(TEXTS)
    for text, rows in zip(TEXTS, features, strict=True):
        output = model(tokenizer(text, return_tensors="pt").input_ids, output_hidden_states=True)
        expected = torch.cat([output.hidden_states[1], output.last_hidden_state], dim=2)[0, 1:-1]
        torch.testing.assert_close(rows, expected, atol=2e-3, rtol=2e-3)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.lists(st.sampled_from(FILLER), max_size=9).map(" ".join), max_size=8))
def test_a_text_has_one_node_per_token_whatever_its_batch(encoder, texts):
    model = TokenEncoder(encoder)
    for text, rows in zip(texts, model.encode(texts), strict=True):
        assert rows.shape == (len(text.split()), 32)
        torch.testing.assert_close(rows, model.encode([text])[0], atol=2e-3, rtol=2e-3)


def test_a_padded_batch_as_on_a_gpu_gives_the_same_nodes(encoder):
    spec = resolve_encoder(encoder)
    tokens, model = Tokenizer(spec)(TEXTS), Encoder(spec, Runtime())
    expected = model(tokens)
    model.layout = "padded"
    model.model.set_attn_implementation("sdpa")
    for padded, alone in zip(model(tokens), expected, strict=True):
        np.testing.assert_allclose(padded, alone, atol=2e-3, rtol=2e-3)


def test_a_batch_that_runs_out_of_memory_is_halved(encoder, monkeypatch):
    spec = resolve_encoder(encoder)
    tokens, model = Tokenizer(spec)(FILLER), Encoder(spec, Runtime())
    expected, forward = model(tokens), model._forward

    def small_memory(batch):
        if len(batch) > 3:
            raise torch.OutOfMemoryError
        return forward(batch)

    monkeypatch.setattr(model, "_forward", small_memory)
    np.testing.assert_allclose(model(tokens), expected, atol=2e-3, rtol=2e-3)


def test_a_repeated_text_is_encoded_once(encoder, encoded):
    TokenEncoder(encoder).encode(["rain", "snow", "Rain ", "rain"])
    assert len(encoded) == 2


def test_a_prefix_is_context_but_no_node(encoder):
    plain = TokenEncoder(encoder).encode(["rain and snow"])[0]
    prefixed, empty = TokenEncoder(encoder, prefix="query: ").encode(["rain and snow", ""])
    assert prefixed.shape == plain.shape
    assert not torch.allclose(prefixed, plain)
    assert len(empty) == 0


def test_e5_gets_its_prefix_and_other_encoders_none(encoder, tmp_path):
    assert resolve_encoder(str(shutil.copytree(encoder, tmp_path / "e5-base"))).prefix == "query: "
    assert resolve_encoder(encoder).prefix == ""


def test_e5_is_known_by_its_files_whatever_the_folder_is_called(encoder, tmp_path):
    AutoModel.from_pretrained("intfloat/e5-small-v2").save_pretrained(tmp_path / "renamed")
    snapshot = shutil.copytree(encoder, tmp_path / "models--intfloat--e5-base/snapshots/0a1b")
    for folder in (tmp_path / "renamed", snapshot):
        assert resolve_encoder(str(folder)).prefix == "query: "
    assert resolve_encoder(str(snapshot), prefix="").prefix == ""


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        ({"prompts": {"query": "q: ", "document": "d: "}}, "q: "),
        ({"prompts": {"query": "q: ", "own": "o: "}, "default_prompt_name": "own"}, "o: "),
        ({"prompts": {"query": "q: ", "Classification": "c: "}}, "c: "),
        ({"prompts": {"query": ""}, "default_prompt_name": None}, ""),
    ],
)
def test_a_stated_prompt_is_the_prefix(stated, expected, encoder, tmp_path):
    folder = shutil.copytree(encoder, tmp_path / "copy")
    (folder / "config_sentence_transformers.json").write_text(json.dumps(stated))
    assert resolve_encoder(str(folder)).prefix == expected


@pytest.mark.parametrize("kind", ["relative_key", "relative_key_query"])
def test_positions_that_would_be_ignored_are_refused(kind, encoder, tmp_path):
    config = shutil.copytree(encoder, tmp_path / "copy") / "config.json"
    config.write_text(
        json.dumps(json.loads(config.read_text()) | {"position_embedding_type": kind})
    )
    with pytest.raises(TokgraphError, match="relative_key"):
        TokenEncoder(config.parent)


def test_typed_control_tokens_are_ordinary_text(encoder):
    (tokens,) = Tokenizer(resolve_encoder(encoder))(["rain [SEP] [MASK] [PAD] [CLS]"])
    special = AutoTokenizer.from_pretrained(encoder).all_special_ids
    assert tokens.n_nodes > 5
    assert not set(tokens.ids[tokens.start : tokens.stop]) & set(special)


def test_cut_unknown_and_empty_texts_are_counted(encoder):
    spec, counts = resolve_encoder(encoder, max_length=8), TokenCounts()
    tokens = Tokenizer(spec)(["rain " * 7, "rain " * 6, "天气 很好", "\u200b"], counts)
    assert [text.n_nodes for text in tokens] == [6, 6, 4, 0]
    assert counts == TokenCounts(cut=1, unreadable=1, empty=1)
    assert "--max-length" in counts.notes(spec)[0]
    assert "multilingual" in counts.notes(spec)[1]


def test_max_length_stops_at_the_encoders_positions(encoder):
    assert len(TokenEncoder(encoder, max_length=500).encode(["rain " * 400])[0]) == 62


@pytest.mark.parametrize("name", ["./missing", "/no/such/folder", "tests/missing", "a/b/c"])
def test_a_path_is_never_tried_on_the_hub(name):
    with pytest.raises(TokgraphError, match="is not a folder"):
        TokenEncoder(name)


def test_a_layer_past_the_last_is_named(encoder):
    with pytest.raises(TokgraphError, match="layer 9"):
        TokenEncoder(encoder, layers=[9])


def test_pickled_or_truncated_weights_are_refused(encoder, tmp_path):
    folder = shutil.copytree(encoder, tmp_path / "copy")
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:999])
    with pytest.raises(TokgraphError, match="Cannot load the encoder"):
        TokenEncoder(folder).encode(["rain"])
    weights.unlink()
    torch.save(AutoModel.from_pretrained(encoder).state_dict(), folder / "pytorch_model.bin")
    with pytest.raises(TokgraphError, match="safetensors"):
        TokenEncoder(folder).encode(["rain"])


@pytest.mark.parametrize(
    ("family", "native", "expected"),
    [("bert", True, "bf16"), ("bert", False, "fp32"), ("modernbert", True, "fp32")],
)
def test_bf16_is_used_only_where_it_is_fast_and_exact(
    family, native, expected, tmp_path, monkeypatch
):
    monkeypatch.delenv("TOKGRAPH_PRECISION")
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    assert (
        Runtime.resolve().precision_of(resolve_encoder(str(build_encoder(tmp_path, family))))
        == expected
    )


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_16_bits_stay_close_to_fp32_on_a_real_encoder(precision, monkeypatch):
    rows = parse_csv((ROOT / "data/raw/mr.csv").read_text(encoding="utf-8"))
    model = TokenEncoder("sentence-transformers/all-MiniLM-L6-v2", layers=[1, -1])
    exact = torch.cat(model.encode([row["text"] for row in rows[:12]]))
    monkeypatch.setenv("TOKGRAPH_PRECISION", precision)
    rounded = torch.cat(model.encode([row["text"] for row in rows[:12]]))
    assert not torch.equal(rounded, exact)
    assert torch.cosine_similarity(rounded, exact).min() > 0.999


def test_a_unigram_tokenizer_keeps_control_tokens_as_text_and_its_offsets(tmp_path):
    folder = build_unigram_encoder(tmp_path)
    tokenizer, text = (
        Tokenizer(resolve_encoder(str(folder), prefix="a: ")),
        "  rain </s> <pad> snow",
    )
    (tokens,), pieces = tokenizer([text]), tokenizer.pieces(text)
    special = AutoTokenizer.from_pretrained(folder).all_special_ids
    assert not set(tokens.ids[tokens.start : tokens.stop]) & set(special)
    assert all(text[start:end] == token.strip("▁") for token, start, end in pieces if token != "▁")
    assert len(pieces) == len(TokenEncoder(folder, prefix="a: ").encode([text])[0])
