"""What a model says about itself: its estimate, its probabilities and its suspects."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import FILLER, TOPICS, invoke, make_corpus, parse_csv, write_csv

from tokgraph import TokenGraphClassifier, TokgraphError
from tokgraph.encoding.runtime import Runtime
from tokgraph.graphs.dataset import TokenGraphs
from tokgraph.graphs.scorer import TorchScorer
from tokgraph.learning.examples import Examples
from tokgraph.learning.views import Encoded, fit_model
from tokgraph.model.task import SingleLabel
from tokgraph.protocol.metrics import calibration_error, wilson_interval
from tokgraph.protocol.splits import near_copy_groups
from tokgraph.recipes.presets import make_recipe
from tokgraph.tokens.spec import EncoderSpec

pytestmark = pytest.mark.filterwarnings("ignore:The training data")
SHARES = {"food": 0.04, "sport": 0.66, "weather": 0.3}


def noisy_corpus(n, seed):
    """Uneven classes that overlap: a text's topic words are its own class's only half the time."""
    rng, words = random.Random(seed), [word for topic in TOPICS.values() for word in topic]
    labels = [label for label, share in SHARES.items() for _ in range(round(share * n))]
    texts = [
        " ".join(
            [rng.choice(rng.choice([TOPICS[label], words])) for _ in "ab"] + rng.sample(FILLER, 4)
        )
        for label in labels
    ]
    return texts, np.array(labels)


TRAIN, (NEW, NEW_LABELS) = noisy_corpus(400, 0), noisy_corpus(2000, 1)


@pytest.fixture(scope="module")
def uneven(encoder):
    return TokenGraphClassifier(encoder=encoder).fit(*TRAIN)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_probabilities_fit_the_labelled_shares_and_predict_is_their_argmax(recipe, classifier):
    model = classifier(recipe).fit(*TRAIN)
    probabilities, predicted = model.predict_proba(NEW), model.predict(NEW)
    np.testing.assert_allclose(probabilities.mean(0), list(SHARES.values()), atol=0.07)
    assert calibration_error(probabilities.max(1), predicted == NEW_LABELS) < 0.1
    assert (predicted == model.classes_[probabilities.argmax(1)]).all()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(arrays(float, (4, 5), elements=st.floats(-20, 20)), st.integers(0, 4))
def test_calibration_never_changes_a_decision(logits, label):
    task = SingleLabel()
    posterior = task.probabilities(logits)
    found = task.agreeing(posterior, task.targets([label] * 4, 5))
    assert (found.argmax(1) == label).all()
    np.testing.assert_allclose(found.sum(1), 1)
    agreed = posterior.argmax(1) == label
    np.testing.assert_allclose(found[agreed], posterior[agreed], atol=1e-3)


def test_balanced_finds_a_rare_class_and_is_saved(uneven, encoder, tmp_path):
    data = write_csv(tmp_path / "in.csv", *TRAIN)
    invoke("train", data, "-o", tmp_path / "m", "--encoder", encoder, "--balanced")
    model, rare = TokenGraphClassifier.load(tmp_path / "m"), noisy_corpus(10_000, 2)[0][:400]
    assert model.class_weight == "balanced"
    assert np.mean(model.predict(rare) == "food") > 0.6
    assert model.predict_proba(NEW)[:, 0].mean() > 2 * uneven.predict_proba(NEW)[:, 0].mean()
    same = TokenGraphClassifier(encoder=encoder, class_weight="balanced").fit(*TRAIN)
    np.testing.assert_allclose(same.predict_proba(rare), model.predict_proba(rare), atol=1e-3)
    with pytest.raises(TokgraphError, match="class_weight"):
        TokenGraphClassifier(class_weight={"food": 3}).fit(*TRAIN)


def test_train_prints_each_classs_scores_and_what_guessing_gets(uneven, encoder, tmp_path):
    data = write_csv(tmp_path / "in.csv", *TRAIN)
    said = invoke("train", data, "-o", tmp_path / "m", "--encoder", encoder).stderr
    food = uneven.estimate_.per_class["food"]
    assert f"food     {food.precision:9.3f}  {food.recall:6.3f}" in said
    assert food.n == 16
    assert "Always guessing the largest class scores 66%" in said


def test_a_rare_class_does_not_fill_the_suspects(uneven):
    assert sum(suspect.label == "food" for suspect in uneven.suspects_[:10]) <= 3


def test_an_empty_text_gets_the_labelled_shares(uneven):
    with pytest.warns(UserWarning, match="empty"):
        np.testing.assert_allclose(uneven.predict_proba([""])[0], list(SHARES.values()), atol=0.01)
        assert uneven.predict(["\u200b"]).tolist() == ["sport"]


def test_empty_texts_are_not_trained_on(classifier, corpus):
    texts, labels = corpus
    with pytest.warns(UserWarning, match="Left out 3 texts for being empty"):
        model = classifier().fit(["", " ", "\u200b", *texts], ["food", "void", "sport", *labels])
    expected = classifier().fit(texts, labels)
    np.testing.assert_array_equal(model.predict_proba(texts), expected.predict_proba(texts))
    assert min(suspect.row for suspect in model.suspects_) == 3
    with pytest.raises(TokgraphError, match="only one class"):
        classifier().fit(["rain", "snow", ""], ["a", "a", "b"])


@pytest.mark.parametrize(
    "twin", ["{}", "{}.", "RT @someone: {}", "{} 4711", "Re: {}!! http://t.co/x"]
)
@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_copies_and_near_copies_count_once_and_do_not_leak(twin, recipe, classifier):
    texts, labels = make_corpus(120, seed=5)[0], random.Random(0).choices("xy", k=120)
    estimate = classifier(recipe).fit([*texts, *map(twin.format, texts)], labels * 2).estimate_
    assert estimate.n == pytest.approx(120 if recipe == "default" else 60, abs=1)
    assert estimate.accuracy < estimate.baseline + 0.08


@pytest.mark.parametrize(
    ("first", "second", "labels"),
    [
        ("home 😍", "home 😡", "aa"),
        ("it is good", "it is not good", "aa"),
        ("home :)", "home :(", "ab"),
        ("1 star", "5 star", "ab"),
        ("?!", "404", "aa"),
    ],
)
def test_texts_that_differ_in_what_can_decide_are_no_copies(first, second, labels):
    assert near_copy_groups([first, second], labels).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("n", "n_random", "n_scored"), [(8, 1, 101), (160, 20, 120), (320, 40, 40)]
)
def test_the_estimate_after_suggest_leaves_out_the_hard_texts(n, n_random, n_scored, classifier):
    (texts, labels), model = noisy_corpus(100, 2), classifier()
    places = model.fit(texts, labels).suggest(NEW, n)
    assert sum(places.at_random) == n_random
    more = [*texts, *(NEW[n] for n in places)], [*labels, *NEW_LABELS[places]]
    told = classifier().fit(*more, at_random=[None] * 100 + places.at_random)
    assert told.estimate_ == model.fit(*more).estimate_
    assert (told.estimate_.n, told.estimate_.leans_low) == (n_scored, n == 160)
    assert told.estimate_.low < told.score(NEW, NEW_LABELS) < told.estimate_.high
    with pytest.raises(TokgraphError, match="or None for each text"):
        classifier().fit(*more, at_random=places.at_random)


def test_a_sheet_says_which_rows_are_random_and_train_estimates_from_those(
    model_folder, corpus_csv, encoder, tmp_path
):
    known = dict(zip(*make_corpus(300, seed=8), strict=True))
    pile = write_csv(tmp_path / "pile.csv", known, range(300), ("text", "id"))
    rows = parse_csv(invoke("suggest", model_folder, pile, "-n", 16).stdout)
    assert [n for n, row in enumerate(rows) if row["drawn"] == "at random"] == [7, 15]
    lines = [",".join([*list(row.values())[:-1], known[row["text"]]]) for row in rows]
    (sheet := tmp_path / "sheet.csv").write_text("\n".join([",".join(rows[0]), *lines]))
    said = invoke("train", corpus_csv, sheet, "-o", tmp_path / "m", "--encoder", encoder).stderr
    assert "76 labelled rows" in said
    assert "from 62 held-out texts" in said


def test_two_labels_per_class_give_confidences_near_the_accuracy():
    # Each fold then has one text per class, whose spread says nothing about the final model's.
    rng, labels = np.random.default_rng(0), np.arange(1080) % 40
    means = rng.normal(size=(40, 96))
    features = [(means[n] + 2 * rng.normal(size=(1, 96))).astype(np.float16) for n in labels]
    graphs, spec = TokenGraphs.from_features(features, 1), EncoderSpec("", "", (1,), 8, "", 96)
    examples = Examples.of_labels(graphs.subset(range(80)), labels[:80], 40, np.arange(80))
    recipe = make_recipe("default")
    model, _ = fit_model([Encoded(spec, examples)], list(range(40)), recipe, 0, Runtime())
    found = model.probabilities(TorchScorer(model, Runtime()).logits(graphs))[80:]
    assert 0.6 < found.max(1).mean() / np.mean(found.argmax(1) == labels[80:]) < 1.1


def test_classes_with_one_text_lower_the_intervals_low_end(classifier, corpus):
    texts, labels = (
        [*corpus[0], *(f"{c * 3} {c}" for c in "bcdfghjklmnp")],
        [*corpus[1], *"bcdfghjklmnp"],
    )
    estimate = classifier().fit(texts, labels).estimate_
    assert estimate.n == 60
    right = np.arange(60) < round(60 * estimate.accuracy)
    assert estimate.low == pytest.approx(wilson_interval(right)[0] * 60 / 72)
