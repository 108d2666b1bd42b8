"""The student, alone and in front of the full model."""

import json
import re
import shutil

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, invoke, make_corpus, make_several
from test_export import by_its_readme, refusal

from tokgraph import Predictor, TokgraphError
from tokgraph.exports.cascade import LEAST_NEARNESS
from tokgraph.exports.folder import write_manifest
from tokgraph.exports.student import read_words
from tokgraph.exports.words import PATTERN, STEM, KeyTable, split_words
from tokgraph.shipping import distillation, regression
from tokgraph.shipping.pile import drawn_pile

# Words of several topics in one text make some texts hard.
PILE, NEW = (make_corpus(n, seed)[0] + make_several(n, seed)[0] for n, seed in [(400, 1), (150, 2)])
STRANGE = ["xqzj 0917 vvvv", "das Paket kam nie an", "我的快递还没有到"]


def distilled(model, folder, *options):
    (pile := folder / "pile.txt").write_text("\n".join(PILE))
    result = invoke("export", model, "-o", folder / "export", "--distil", pile, *options)
    assert result.exit_code == 0, result.exception
    return folder / "export", result.stdout


@pytest.fixture(scope="module")
def cascade(model_folder, tmp_path_factory):
    return distilled(model_folder, tmp_path_factory.mktemp("cascade"))


@pytest.fixture(scope="module")
def alone(model_folder, tmp_path_factory):
    return distilled(model_folder, tmp_path_factory.mktemp("alone"), "--student-only")[0]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.text() | st.text("aB1 _'İΣ\0\u3000我é"), max_size=5))
def test_words_are_those_of_the_pattern(texts):
    split = [re.findall(PATTERN, text.lower()) for text in texts]
    words, found = [word for text in split for word in text], split_words(texts)
    assert found.counts.tolist() == list(map(len, split))
    assert found.keys.tolist() == split_words(words).keys.tolist()
    assert found.stems.tolist() == split_words([word[:STEM] for word in words]).keys.tolist()
    assert len(set(found.keys.tolist())) == len(set(words))


def test_the_key_table_finds_what_a_dict_does():
    keys = split_words([f"word{n}" for n in range(40_000)]).keys
    assert KeyTable(keys[:30_000]).find(keys).tolist() == [*range(30_000)] + [-1] * 10_000


def test_the_cascade_keeps_its_printed_word_on_new_texts(cascade, model_folder, monkeypatch):
    folder, said = cascade
    share, agreement = map(float, re.search(r"passes on (.+)%, .* to (.+)%", said).groups())
    predictor, scored = Predictor.load(folder), []
    full = predictor.scorer
    monkeypatch.setattr(predictor, "scorer", lambda views: scored.extend(views[0]) or full(views))
    same = predictor.predict(NEW) == Predictor.load(model_folder).predict(NEW)
    assert 0 < share < 60 and abs(100 * len(scored) / len(NEW) - share) < 10
    assert agreement >= 99 and same.mean() > 0.97
    assert "holds words of the unlabelled texts" in (folder / "README.md").read_text()


def test_texts_unlike_the_pile_get_the_full_models_answer(cascade, model_folder):
    predictor, texts = Predictor.load(cascade[0]), [*STRANGE, "", "\u200b"]
    predictor.student.least_margin = np.zeros(())  # however sure it is
    found, expected = predictor.run(texts), Predictor.load(model_folder).run(texts)
    np.testing.assert_allclose(found.probabilities, expected.probabilities, atol=2e-3)
    assert found.counts == expected.counts
    assert not predictor.passes_on(predictor.student(read_words(["the rain and snow"])))[0]


def test_a_texts_answer_is_the_same_in_any_batch(cascade, alone):
    for predictor in map(Predictor.load, (cascade[0], alone)):
        texts = ["", *NEW[::10], "rain " * 1000, *STRANGE]
        each = np.concatenate([predictor.predict_proba([text]) for text in texts])
        np.testing.assert_allclose(each, predictor.predict_proba(texts), atol=1e-5)
        assert predictor.predict(texts).tolist() == predictor.answers(predictor.run(texts)).tolist()
        assert predictor.predict([]).shape == (0,) and predictor.predict_proba([]).shape == (0, 3)


def test_the_student_alone_answers_abstains_and_holds_no_model(alone, monkeypatch):
    predictor, (texts, labels) = Predictor.load(alone), make_corpus(90, seed=3)
    assert (predictor.predict(texts) == labels).mean() > 0.95
    mixed = [text for text, topics in zip(*make_several(150, 2), strict=True) if len(topics) != 1]
    shares = [
        predictor.assess(predictor.run(some))[1].astype(bool).mean() for some in (texts, mixed)
    ]
    assert shares[0] < 0.1 < 0.8 < shares[1]
    assert set(predictor.assess(predictor.run(STRANGE))[1]) == {"far from every class"}
    assert not list(alone.glob("*.onnx")) and not predictor.model.views[0].weights
    assert "only a student" in refusal("explain", alone, "rain")
    assert by_its_readme(alone, "Cheesey soup, today", monkeypatch) == "food"


def test_a_student_decides_and_abstains_as_an_uneven_model_does(alone):
    predictor = Predictor.load(alone)
    even, scale = predictor.predict(NEW), predictor.model.trust_scale
    predictor.model.calibration.shares = np.array([0.998, 0.001, 0.001])
    found = predictor.run(NEW)
    assert predictor.predict(NEW).tolist() == predictor.answers(found).tolist() != even.tolist()
    guesses = predictor.student(read_words(NEW))
    gaps = abs(scale.closeness(found.vectors) - guesses.nearness)
    table = predictor.model.trust_scale.nearness
    gaps = gaps[np.interp(guesses.nearness, *table) > LEAST_NEARNESS]
    assert np.median(gaps) < 0.1 * guesses.nearness.std()


def test_several_labels_in_a_table_of_low_rank(classifier, tmp_path, monkeypatch):
    classifier().fit(*make_several(80)).save(tmp_path / "model")
    monkeypatch.setattr(regression, "MOST_RANK", 3)
    monkeypatch.setattr(regression, "MOST_BYTES", 22 * 300)
    folder, _ = distilled(tmp_path / "model", tmp_path, "--student-only")
    predictor, texts = Predictor.load(folder), make_several(100, seed=5)[0]
    assert predictor.student.table.shape == (300, 3)
    assert (
        predictor.predict(texts) == Predictor.load(tmp_path / "model").predict(texts)
    ).mean() > 0.7
    for text in texts[:3]:
        assert by_its_readme(folder, text, monkeypatch) == predictor.predict([text])[0]


def test_a_student_that_is_often_wrong_passes_everything_on():
    margin = np.linspace(0, 1, 1000)
    assert distillation._least_margin(margin, margin > 0.4) == pytest.approx(0.392, abs=0.002)
    assert distillation._least_margin(margin[:50], np.ones(50, bool)) == distillation.NEVER


def test_the_pile_has_no_copies_and_no_order():
    pile = drawn_pile([*PILE, *map(str.upper, PILE), " "], [])
    assert pile == drawn_pile(PILE[::-1], []) and sorted(pile) == sorted(set(PILE))


@pytest.mark.parametrize("name", ["table", "pairs", "bias"])
def test_a_student_that_does_not_fit_is_refused(name, alone, tmp_path):
    folder = shutil.copytree(alone, tmp_path / "copy")
    arrays = safetensors.numpy.load_file(folder / "student.safetensors")
    arrays[name] = {"table": arrays["table"][1:], "pairs": -1 - arrays["pairs"]}.get(
        name, arrays["bias"] * np.nan
    )
    safetensors.numpy.save_file(arrays, folder / "student.safetensors")
    write_manifest(folder, [], student=True)
    with pytest.raises(TokgraphError, match="is damaged: student.safetensors"):
        Predictor.load(folder)


@pytest.mark.parametrize("folder", sorted(ROOT.glob("tests/exports/*")), ids=lambda p: p.name)
def test_an_export_of_every_format_keeps_its_answers(folder):
    expected, predictor = json.loads((folder / "expected.json").read_text()), Predictor.load(folder)
    found = predictor.run(expected["texts"])
    passed = predictor.passes_on(predictor.student(read_words(expected["texts"])))
    assert passed.tolist() == expected["passed_on"] and 0 < passed.mean() < 1
    np.testing.assert_allclose(found.probabilities, expected["probabilities"], atol=5e-3)
    np.testing.assert_allclose(predictor.assess(found)[0], expected["trust"], atol=0.03)
