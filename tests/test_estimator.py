import random
from types import SimpleNamespace

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support import ROOT, make_corpus, parse_csv

from tokgraph import TokenGraphClassifier, TokgraphError
from tokgraph.learning import linear
from tokgraph.tokens.class_names import name_texts

both_recipes = pytest.mark.parametrize("recipe", ["default", "paper"])
NEW_TEXTS, NEW_LABELS = make_corpus(150, seed=1)


@both_recipes
def test_it_learns_and_says_how_well(recipe, classifier, corpus):
    model = classifier(recipe).fit(*corpus)
    assert model.score(NEW_TEXTS, NEW_LABELS) > 0.9
    assert 0.6 < model.estimate_.low < model.estimate_.accuracy <= model.estimate_.high
    np.testing.assert_allclose(model.predict_proba(NEW_TEXTS).sum(1), 1)


@both_recipes
def test_random_labels_give_an_estimate_near_chance(recipe, classifier):
    labels = random.Random(0).choices("xy", k=len(NEW_TEXTS))
    model = classifier(recipe).fit(NEW_TEXTS, labels)
    assert model.estimate_.low < 0.5 < model.estimate_.high
    if recipe == "default":
        assert model.predict_proba(make_corpus(60)[0]).max(1).mean() < 0.62


@both_recipes
def test_a_seed_repeats_whatever_ran_before_and_in_any_row_order(recipe, classifier, corpus):
    texts, labels = corpus
    first = classifier(recipe).fit(texts, labels).predict_proba(NEW_TEXTS)
    other = classifier(recipe, seed=1).fit(texts, labels).predict_proba(NEW_TEXTS)
    state = torch.get_rng_state()
    again = classifier(recipe).fit(texts[::-1], labels[::-1]).predict_proba(NEW_TEXTS)
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert torch.equal(state, torch.get_rng_state())


def test_a_text_is_classified_the_same_alone(model_folder):
    model = TokenGraphClassifier.load(model_folder)
    alone = [model.predict_proba([text])[0] for text in NEW_TEXTS[:20]]
    np.testing.assert_allclose(model.predict_proba(NEW_TEXTS)[:20], alone, atol=1e-3)


def test_scikit_learn_tools_work(classifier, corpus):
    model = classifier()
    assert is_classifier(model)
    assert clone(model).get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        model.predict(["rain"])
    steps = make_pipeline(FunctionTransformer(lambda texts: [t.upper() for t in texts]), model)
    assert cross_val_score(steps, *corpus, cv=2, scoring="f1_macro").min() > 0.8


def test_a_search_encodes_no_text_twice(classifier, corpus, encoded):
    grid = {"settings": [{"train.epochs": 2, "graph.n_hops": hops} for hops in (1, 2)]}
    search = GridSearchCV(classifier(), grid, cv=2, error_score="raise").fit(*corpus)
    assert search.best_score_ > 0.8
    assert len(encoded) == len(set(encoded)) == 60 + 3  # the texts and the class names


@pytest.mark.parametrize(
    "convert",
    [
        np.array,
        lambda values: pd.Series(values, index=range(len(values), 0, -1)),
        lambda values: pd.DataFrame({"column": values}),
        lambda values: datasets.Dataset.from_dict({"column": values})["column"],
    ],
)
def test_columns_of_any_kind_equal_lists(convert, classifier, corpus):
    expected = classifier().fit(*corpus).predict_proba(NEW_TEXTS)
    model = classifier().fit(*map(convert, corpus))
    np.testing.assert_array_equal(model.predict_proba(convert(NEW_TEXTS)), expected)


@pytest.mark.parametrize("names", [(42, 3, 10), ("z", "007", "None"), (2.5, -1.0, 0.0)])
def test_labels_keep_their_type_and_order_through_a_save(names, classifier, corpus, tmp_path):
    rename = dict(zip(["food", "sport", "weather"], names, strict=True))
    classifier().fit(corpus[0], [rename[label] for label in corpus[1]]).save(tmp_path / "model")
    model = TokenGraphClassifier.load(tmp_path / "model")
    predicted = model.predict(NEW_TEXTS)
    assert model.classes_.tolist() == sorted(names)
    assert type(predicted.tolist()[0]) is type(names[0])
    assert (predicted == model.classes_[model.predict_proba(NEW_TEXTS).argmax(1)]).all()
    assert np.mean(predicted == [rename[label] for label in NEW_LABELS]) > 0.9


def test_missing_labels_are_left_out_and_spellings_merged(classifier, corpus):
    texts, labels = corpus
    with pytest.warns(UserWarning) as notes:
        model = classifier().fit([*texts, "a", "b", "soup"], [*labels, None, np.nan, "Food "])
    assert model.classes_.tolist() == ["food", "sport", "weather"]
    assert [str(note.message).split()[0] for note in notes] == ["Merged", "Left"]


@both_recipes
@pytest.mark.filterwarnings("ignore:The training data")
def test_a_small_class_is_still_predicted(recipe, classifier):
    texts, labels = make_corpus(1500)
    texts, labels = texts[::3] + texts[1:15:3], labels[::3] + labels[1:15:3]
    model = classifier(recipe, train__epochs=3).fit(texts, labels)
    assert np.mean(model.predict(NEW_TEXTS[1::3]) == "sport") > 0.5


@both_recipes
@pytest.mark.parametrize("n", [3, 4, 6])
@pytest.mark.filterwarnings("ignore:The training data")
def test_one_or_two_examples_per_class_train(n, recipe, classifier, corpus):
    texts, labels = corpus[0][:n], corpus[1][:n]
    model = classifier(recipe).fit(texts, labels)
    assert model.predict(texts[:3]).tolist() == labels[:3]
    assert (model.estimate_ is None) == (n == 3)


def test_1000_labels_add_logistic_regression_and_still_learn(classifier, monkeypatch):
    fitted, fit = [], linear.fit_logistic
    monkeypatch.setattr(linear, "fit_logistic", lambda *a, **k: fitted.append(1) or fit(*a, **k))
    model = classifier(train__epochs=1).fit(*make_corpus(1000, seed=7))
    assert len(fitted) == 5  # one for each fold, and the final one
    assert min(model.score(NEW_TEXTS, NEW_LABELS), model.estimate_.low) > 0.97


def test_150_classes_of_two_examples_train(classifier):
    texts = [text + end for text in NEW_TEXTS for end in ("", " today")]
    labels = np.arange(300) // 2
    assert classifier().fit(texts, labels).score(texts, labels) > 0.9


def test_no_texts_give_no_predictions(model_folder):
    assert TokenGraphClassifier.load(model_folder).predict([]).shape == (0,)


def test_texts_whose_features_cannot_fit_in_memory_are_refused(
    classifier, corpus, encoded, monkeypatch
):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=1000))
    with pytest.raises(TokgraphError, match="Lower --max-length"):
        classifier().fit(*corpus)
    assert not encoded


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        ("rain", ["a", "b", "a", "b"], "single string"),
        (["rain", np.nan], ["a", "b"], "row 1"),
        (["rain", "snow"], ["a", "a"], "only one class"),
        (["rain", "snow"], ["a"], "2 texts and 1 label"),
        (["rain", "snow"], "ab", "one label per text"),
        ([], [], "no rows"),
        (NEW_TEXTS, NEW_TEXTS, "wrong column"),
        pytest.param(["a"] * 20_002, [0, 1] * 10_001, "limit is 20,000", id="too many"),
    ],
)
def test_bad_input_is_named_before_the_encoder_loads(texts, labels, message):
    with pytest.raises(TokgraphError, match=message):
        TokenGraphClassifier(encoder="./missing").fit(texts, labels)


def test_unlabelled_texts_change_the_model_and_are_not_kept(classifier, corpus, tmp_path):
    texts, labels = corpus[0][:12], corpus[1][:12]
    pool = make_corpus(400, seed=2)[0]
    skewed = pool[::3] + pool[1:30:3] + pool[2:30:3]
    alone = classifier().fit(texts, labels)
    model = classifier().fit(texts, labels, unlabelled=skewed)
    assert not np.allclose(model.predict_proba(NEW_TEXTS), alone.predict_proba(NEW_TEXTS))
    assert model.score(NEW_TEXTS, NEW_LABELS) > 0.9
    sizes = []
    for name, fitted in (("with", model), ("without", alone)):
        fitted.save(tmp_path / name)
        sizes.append(next((tmp_path / name).glob("*.safetensors")).stat().st_size)
    assert sizes[0] == sizes[1]
    saved = b"".join(path.read_bytes() for path in (tmp_path / "with").iterdir())
    assert not any(text.encode() in saved for text in texts + skewed)


def test_unlabelled_texts_are_never_dropped_in_silence(classifier, corpus):
    with pytest.warns(UserWarning, match="unlabelled texts were not used"):
        classifier().fit(*corpus, unlabelled=NEW_TEXTS[:5])
    with pytest.raises(TokgraphError, match="cannot use unlabelled"):
        classifier("paper").fit(*corpus, unlabelled=NEW_TEXTS)


@pytest.mark.parametrize(
    "codes",
    [[0, 1], ["0", "1"], ["A", "B"], ["LABEL_0", "LABEL_1"], ["class a", "class b"], [False, True]],
)
def test_codes_are_not_taken_for_class_names(codes):
    assert name_texts(codes) == []


def test_class_names_become_words():
    assert name_texts(["cardArrival", "top_up", "体育"]) == ["card arrival", "top up", "体育"]


@both_recipes
def test_real_reviews_are_learned_well_above_chance(recipe, monkeypatch):
    monkeypatch.delenv("TOKGRAPH_PRECISION")
    rows = parse_csv((ROOT / "data/raw/mr.csv").read_text(encoding="utf-8"))
    random.Random(100).shuffle(rows)
    texts, labels = [row["text"] for row in rows[:900]], [row["label"] for row in rows[:900]]
    model = TokenGraphClassifier(
        recipe,
        "sentence-transformers/all-MiniLM-L6-v2",
        settings={"train.epochs": 12, "train.learning_rate": 1e-3},
    ).fit(texts[:300], labels[:300])
    assert model.score(texts[300:], labels[300:]) > 0.62  # chance is 0.5, give or take 0.02
