import json
import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import TOPICS, invoke

from tokgraph import TokenGraphClassifier, TokgraphError
from tokgraph.uses.words import word_spans

FAMILY = "👨‍👩‍👧"
PIECES = [
    "rain",
    "zebra",
    "cafe\u0301",
    "ÉTÉ",
    "天气",
    FAMILY,
    "👍🏽",
    ":-)",
    "[SEP]",
    " ",
    "\t\n",
    "İ",
]


@pytest.fixture(scope="module")
def model(model_folder):
    return TokenGraphClassifier.load(model_folder)


def test_words_are_what_a_reader_sees():
    text = f"  Don't cafe\u0301, 今天OK {FAMILY}👍🏽🇩🇪!! :-) नमस्ते"
    words = [
        "Don't",
        "cafe\u0301",
        ",",
        "今",
        "天",
        "OK",
        FAMILY,
        "👍🏽",
        "🇩🇪",
        "!!",
        ":-)",
        "नमस्ते",
    ]
    assert [text[start:end] for start, end in word_spans(text)] == words


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), st.sampled_from(["", " \n"]))
def test_offsets_point_into_the_text_as_given(model, text, margin):
    text = f"{margin}{text} snow{margin}"
    found = model.explain(text)
    assert all(text[word.start : word.end] == word.text for word in found.words)
    assert "".join(word.text for word in found.words) == "".join(text.split())
    assert "".join(piece for piece, *_ in found.pieces()) == text
    assert text[slice(*found.tokens[-1][1:])] == "snow"
    assert found.label == model.predict([text])[0]


def test_token_offsets_skip_a_prefix_and_follow_subwords(classifier, corpus):
    model = classifier(encoder__prefix="query: ").fit(*corpus)
    assert model.explain(" Rain  zé").tokens == [("rain", 1, 5), ("z", 7, 8), ("##e", 8, 9)]


def test_a_score_is_what_deleting_the_word_does_to_the_log_odds(model):
    found = model.explain("the rain and snow storm goal")
    scores = {word.text: word.score for word in found.words}
    assert found.label == "weather"
    assert scores["goal"] < 0 < min(scores["rain"], scores["snow"])
    whole, shorter = model.predict_proba([found.text, "the and snow storm goal"])[:, 2]
    expected = math.log(whole / (1 - whole)) - math.log(shorter / (1 - shorter))
    assert scores["rain"] == pytest.approx(expected, abs=0.01)


def test_each_word_of_a_long_text_is_deleted_alone_and_unread_ones_score_0(model):
    words = [
        *["the", "a", "very", "today", "was", "good", "rain", "soup", "goal", "we", "like"] * 8
    ]
    found = model.explain(" ".join(words))
    read = words[: len(found.tokens)]
    texts = [" ".join(read[:n] + read[n + 1 :]) for n in range(len(read))]
    chance = model.predict_proba([" ".join(read), *texts])[:, model.classes_ == found.label][:, 0]
    odds = np.log(chance / (1 - chance))
    assert len(read) == 62
    np.testing.assert_allclose([w.score for w in found.words[:62]], odds[0] - odds[1:], atol=0.01)
    assert {word.score for word in found.words[62:]} == {0}


def test_each_tokens_attention_adds_up_to_one(model):
    source, target, share = np.array(model.explain("we like the new team").attention).T
    assert np.abs(source - target).max() == 1
    np.testing.assert_allclose(np.bincount(target.astype(int), share), [1] * 5, atol=1e-3)


@pytest.mark.parametrize("text", ["", " \u200b", ["rain"]])
def test_nothing_to_explain_is_an_error(text, model):
    with pytest.raises(TokgraphError):
        model.explain(text)


def test_the_command_gives_json_and_a_page_in_which_text_stays_text(classifier, corpus, tmp_path):
    labels = [f"<script>{label}" for label in corpus[1]]
    model = classifier(train__conv="gat").fit(corpus[0], labels)
    model.save(tmp_path / "model")
    texts, page = ['rain <script>alert(1)</script> "><img src=x>', "soup"], tmp_path / "page.html"
    for _ in range(2):  # its own page may be replaced
        result = invoke("explain", tmp_path / "model", *texts, "--json", "--html", page)
    first, second = json.loads(result.stdout)
    assert first["words"][0].keys() == {"text", "start", "end", "score"}
    assert second["label"] == "<script>food"
    for html in (page.read_text(encoding="utf-8"), model.explain(texts[0])._repr_html_()):
        assert not {"script", "img", "link"} & set(re.findall(r"<(\w+)", html))
        assert "&lt;script&gt;weather" in html
    assert page.read_text(encoding="utf-8").count('aria-label="Token graph"') == 2

    page.write_text("Someone's notes")
    assert invoke("explain", tmp_path / "model", "rain", "--html", page).exit_code == 1
    assert page.read_text() == "Someone's notes"


def test_a_terminal_gets_colour_but_no_control_characters_of_the_text(model_folder):
    shown = invoke("explain", model_folder, "the rain\x1b]0;title\x07", color=True).stdout
    assert re.search(r"\x1b\[48;5;\d+mrain", shown)
    assert "\x1b]" not in shown
    assert invoke("explain", model_folder, TOPICS["food"][0]).stdout.startswith("food (")


def test_a_network_without_attention_is_explained_too(classifier, corpus):
    found = classifier("paper", train__conv="sage").fit(*corpus).explain("the rain")
    assert (found.attention, found.label) == ([], "weather")
