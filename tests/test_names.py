"""Learning from the classes' names, with no labels or with a class that has none."""

import numpy as np
import pytest
from sklearn.base import clone
from support import ROOT, invoke, make_corpus, parse_csv, write_csv

from tokgraph import TokenGraphClassifier, TokgraphError
from tokgraph.tables.corpus import read_classes

NEW, NEW_LABELS = make_corpus(150, seed=1)
PILE, CLASSES = make_corpus(300, seed=2)[0], ["weather", "food", "sport"]


@pytest.fixture
def named(classifier):
    return lambda classes=CLASSES: classifier().set_params(classes=classes)


def test_names_alone_classify_and_a_pile_helps(named, tmp_path):
    alone, helped = named().fit([], []), named().fit([], [], unlabelled=PILE)
    assert 0.5 < alone.score(NEW, NEW_LABELS) <= helped.score(NEW, NEW_LABELS)
    assert helped.score(NEW, NEW_LABELS) > 0.9
    assert (helped.estimate_, helped.suspects_) == (None, [])
    assert len(helped.suggest(PILE, 5)) == 5
    helped.save(tmp_path / "model")
    loaded = TokenGraphClassifier.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(NEW), helped.predict_proba(NEW))
    assert clone(loaded).fit(NEW, NEW_LABELS).model_.about.recipe.train.method == "crossfit"


def test_descriptions_stand_for_codes(named):
    model = named({7: "bread soup", 3: "goal team", 5: "rain snow"}).fit([], [], PILE)
    assert model.predict(["cheese and rice", "the coach", "frost today"]).tolist() == [7, 3, 5]
    with pytest.raises(TokgraphError, match='"3" is a code'):
        named([3, 5, 7]).fit([], [])


@pytest.mark.parametrize("n_labelled", [1, 2, 40])
def test_a_class_with_no_example_is_still_predicted(n_labelled, named, corpus):
    rows = [row for row in zip(*corpus, strict=True) if row[1] != "weather"][:n_labelled]
    with pytest.warns(UserWarning, match='no example of "weather"'):
        model = named().fit([text for text, _ in rows], [label.upper() for _, label in rows], PILE)
    assert model.classes_.tolist() == sorted(CLASSES)
    assert model.model_.about.n_labelled == n_labelled
    assert np.mean(model.predict(NEW[2::3]) == "weather") > 0.6


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        (["food", "Food "], "each once"),
        (["a b", "c d"], 'lacks the label "food"'),
        ("ab", "a list"),
    ],
)
def test_a_bad_list_of_classes_is_named(classes, message, named, corpus):
    with pytest.raises(TokgraphError, match=message):
        named(classes).fit(*corpus)


@pytest.mark.parametrize(
    ("name", "content", "description"),
    [
        ("c.txt", "billing\r\n\r\n late, lost \r\n", ""),
        ("c.csv", 'billing\n"late, lost"\n', ""),
        ("c.txt", "label\nbilling\nlate, lost\n", ""),
        ("c.csv", "Description;Label\ncharges;billing\n;late, lost\n", "charges"),
        (
            "c.jsonl",
            '{"label": "billing", "description": "charges"}\n{"label": "late, lost"}',
            "charges",
        ),
    ],
)
def test_a_file_of_classes_is_lines_or_a_table(name, content, description, tmp_path):
    (tmp_path / name).write_bytes(content.encode())
    assert read_classes(tmp_path / name) == {"billing": description, "late, lost": ""}


def test_the_command_equals_python_and_says_that_it_has_no_estimate(named, encoder, tmp_path):
    (tmp_path / "classes.txt").write_text("\n".join(CLASSES))
    pile = write_csv(tmp_path / "pile.csv", PILE, range(300), ("text", "id"))
    options = "--classes", tmp_path / "classes.txt", "--unlabelled", pile, "--encoder", encoder
    assert "no estimate" in invoke("train", "-o", tmp_path / "m", *options).stderr
    found = TokenGraphClassifier.load(tmp_path / "m").predict_proba(NEW)
    np.testing.assert_allclose(found, named().fit([], [], PILE).predict_proba(NEW), atol=1e-3)
    assert "or --classes" in invoke("train", "-o", tmp_path / "m").stderr


def test_the_default_encoder_routes_tickets_from_names_alone():
    rows = parse_csv((ROOT / "examples/tickets.csv").read_text(encoding="utf-8"))
    model = TokenGraphClassifier(classes=["account", "billing", "delivery"]).fit([], [])
    assert model.score([row["text"] for row in rows], [row["label"] for row in rows]) > 0.7
