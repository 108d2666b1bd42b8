"""A recipe with two encoders."""

import json
import shutil

import numpy as np
import pytest
from sklearn.base import clone
from support import build_blind_encoder, make_corpus, make_several

from tokgraph import Predictor, TokenGraphClassifier, TokgraphError
from tokgraph.recipes.presets import PRESETS, make_recipe
from tokgraph.tokens.source import PINNED

NEW, NEW_LABELS = make_corpus(150, seed=1)


@pytest.fixture(scope="module")
def blind(tmp_path_factory):
    return str(build_blind_encoder(tmp_path_factory.mktemp("views") / "blind"))


def accurate(first, second):
    settings = {"second_encoder.name": second, "train.epochs": 4}
    return TokenGraphClassifier("accurate", first, settings=settings)


@pytest.fixture(scope="module")
def both(blind, encoder, corpus, tmp_path_factory):
    model, folder = accurate(blind, encoder).fit(*corpus), tmp_path_factory.mktemp("both")
    model.save(folder)
    return model, folder


def test_the_view_that_knows_decides_and_is_stored(both, corpus):
    model, folder = both
    assert model.score(NEW, NEW_LABELS) > 0.9
    assert model.estimate_.accuracy > 0.9
    assert max(model.explain("we like rain").words, key=lambda word: word.score).text == "rain"
    loaded = TokenGraphClassifier.load(folder)
    np.testing.assert_array_equal(loaded.predict_proba(NEW), model.predict_proba(NEW))
    assert len(clone(loaded).fit(*corpus).model_.views) == 2
    assert (folder / "README.md").read_text().count("encoder: ") == 2


def test_a_view_that_does_not_help_is_dropped_and_costs_nothing(blind, encoder, corpus, classifier):
    with pytest.warns(UserWarning, match="did not help"):
        model = accurate(encoder, blind).fit(*corpus)
    assert [spec.name for spec in model.model_.encoders] == [encoder]
    alone = classifier().fit(*corpus)
    np.testing.assert_array_equal(model.predict_proba(NEW), alone.predict_proba(NEW))


def test_two_views_learn_several_labels_and_one_learns_from_names(blind, encoder):
    model = accurate(blind, encoder).fit(*make_several(120))
    assert model.score(*make_several(200, seed=1)) > 0.85
    named = accurate(encoder, blind).set_params(classes=sorted(set(NEW_LABELS))).fit([], [], NEW)
    assert len(named.model_.views) == 1


def test_copies_of_both_encoders_are_found_by_their_names(both, tmp_path):
    model, folder = both
    for spec in model.model_.encoders:
        shutil.copytree(spec.name, tmp_path / spec.name.rpartition("/")[2])
    moved = Predictor.load(folder, encoder=tmp_path)
    assert all(spec.name.startswith(str(tmp_path)) for spec in moved.model.encoders)
    np.testing.assert_allclose(moved.predict_proba(NEW), model.predict_proba(NEW), atol=1e-6)


def test_a_record_that_lost_its_second_view_is_refused(both, tmp_path):
    record = json.loads((shutil.copytree(both[1], tmp_path / "m") / "model.json").read_text())
    (tmp_path / "m/model.json").write_text(json.dumps(record | {"second": None}))
    with pytest.raises(TokgraphError, match="damaged"):
        Predictor.load(tmp_path / "m")


def test_every_presets_encoder_is_pinned_and_a_length_is_for_both():
    assert {one.name for name in PRESETS for one in make_recipe(name).encoders} == set(PINNED)
    recipe = make_recipe("accurate", {"encoder.max_length": 32})
    assert [one.max_length for one in recipe.encoders] == [32, 32]
