"""Emoji, other scripts and very long texts."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, invoke, make_corpus, write_csv
from transformers import AutoTokenizer

from tokgraph import Predictor, TokenGraphClassifier
from tokgraph.learning.language import recipe_for
from tokgraph.recipes.presets import make_recipe
from tokgraph.tokens.source import resolve_encoder
from tokgraph.tokens.tokenizer import TokenCounts, Tokenizer

ENGLISH = ["Where is my parcel?", "I was charged twice", "RT @u_1 lol #fail http://t.co/xq 😡"]
OTHERS = [
    "Mein Paket wurde nicht geliefert",
    "Kargom hâlâ gelmedi",
    "Почему списали деньги дважды",
    "我的包裹还没有到",
    "荷物がまだ届いていません",
    "พัสดุยังไม่มาถึง",
]


def preset_tokenizer(name):
    return Tokenizer(resolve_encoder(**make_recipe(name).encoder.model_dump()))


def test_an_emoji_decides_a_class(classifier):
    texts = make_corpus(40)[0]
    marked = [f"{text}{emoji}" for emoji in "😍😡" for text in texts[:20]]
    model = classifier().fit(marked, ["happy"] * 20 + ["angry"] * 20)
    new = [f"{text} {emoji}" for emoji in "😍😡" for text in texts[20:]]
    assert model.score(new, ["happy"] * 20 + ["angry"] * 20) > 0.95


def test_emoji_become_names_with_their_offsets_and_cost_no_word_but_under_paper():
    text = " work😍😍😍late 👍🏽 ♥"
    pieces = [(token, text[a:b]) for token, a, b in preset_tokenizer("default").pieces(text)]
    assert pieces[:2] == [("work", "work"), ("smiling", "😍😍😍")]
    assert pieces[-5:-2] == [("late", "late"), ("thumbs", "👍"), ("up", "👍")]
    assert pieces[-1] == ("♥", "♥")
    assert preset_tokenizer("paper").pieces(text)[0][0] == "[UNK]"


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.characters(categories=["So", "Sk", "Sm", "Sc"], min_codepoint=128))
def test_no_symbol_takes_its_neighbours_with_it(encoder, symbol):
    tokenizer = Tokenizer(resolve_encoder(encoder, spell_emoji=True))
    pieces = tokenizer.pieces(f"rain{symbol}\ufe0fsnow")
    assert (pieces[0], pieces[-1]) == (("rain", 0, 4), ("snow", 6, 10))


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_stored_model_keeps_its_tokens(version):
    assert not Predictor.load(ROOT / f"tests/formats/{version}/default").model.encoder.spell_emoji


@pytest.mark.parametrize("text", OTHERS)
def test_other_languages_get_the_multilingual_recipe_unless_an_encoder_is_named(text):
    recipe, (note,) = recipe_for([text] * 3 + ENGLISH * 2, "default", {"graph.n_hops": 2}, None)
    assert recipe == make_recipe("multilingual", {"graph.n_hops": 2})
    assert "3 of 9 texts do not look English" in note
    named = make_recipe("default").encoder.name
    for asked in (("default", {}, named), ("fast", {"encoder": {"name": named}}, None)):
        assert recipe_for([text], *asked)[0].encoder.name == named
    assert recipe_for([text], "paper", {}, None) == (make_recipe("paper"), [])
    assert recipe_for([text] + ENGLISH * 3, "default", {}, None) == (make_recipe("default"), [])


def test_train_says_that_it_switched(tmp_path):
    data = write_csv(tmp_path / "in.csv", OTHERS, "aaabbb")
    assert "multilingual recipe was used" in invoke("train", data, "-o", tmp_path / "m").stderr
    assert TokenGraphClassifier.load(tmp_path / "m").recipe == "multilingual"


@pytest.mark.parametrize(("recipe", "expected"), [("default", 4), ("multilingual", 0)])
def test_texts_in_a_script_that_the_encoder_lacks_are_counted(recipe, expected):
    preset_tokenizer(recipe)(ENGLISH + OTHERS, counts := TokenCounts())
    assert counts.unreadable == expected


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(st.sampled_from(["rain ", " " * 60, "x" * 150, "\u200b" * 50, "a b "]), max_size=30)
)
def test_cutting_a_long_text_early_changes_no_token(encoder, parts):
    text, counts = "".join(parts), TokenCounts()
    (tokens,) = Tokenizer(resolve_encoder(encoder, max_length=12))([text], counts)
    whole = AutoTokenizer.from_pretrained(encoder)
    assert tokens.ids == whole(text, truncation=True, max_length=12).input_ids
    assert counts.cut == (len(whole(text).input_ids) > 12)


def test_only_the_start_of_a_long_text_is_tokenized(model_folder, monkeypatch):
    predictor, sizes, rewritten = Predictor.load(model_folder), [], Tokenizer._rewritten
    monkeypatch.setattr(
        Tokenizer, "_rewritten", lambda s, t: sizes.append(len(t)) or rewritten(s, t)
    )
    texts = [f"{n} " + "rain " * 19_990 for n in range(700)]
    found = predictor.run(texts)
    assert (found.counts.cut, max(sizes)) == (700, 896)
    np.testing.assert_allclose(
        found.probabilities[-1], predictor.predict_proba(texts[-1:])[0], atol=1e-3
    )
