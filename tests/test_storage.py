import json
import shutil

import numpy as np
import pytest
from sklearn.base import clone
from support import build_encoder

from tokgraph import TokenGraphClassifier, TokgraphError
from tokgraph.encoding.encoder import shared_encoder
from tokgraph.model import storage


@pytest.fixture
def folder(model_folder, tmp_path):
    return shutil.copytree(model_folder, tmp_path / "model")


def test_a_model_is_json_safetensors_and_a_card(folder):
    assert sorted(path.suffix for path in folder.iterdir()) == [".json", ".md", ".safetensors"]
    record = json.loads((folder / "model.json").read_text())
    assert record["format_version"] == 2
    assert record["classes"] == ["food", "sport", "weather"]
    assert record["encoder"]["revision"].startswith("sha256:")
    assert record["recipe"]["graph"] == {"n_hops": 1}


def test_a_loaded_model_keeps_the_settings_that_made_it(classifier, corpus, tmp_path):
    model = classifier("paper", seed=3, graph__n_hops=2).fit(*corpus)
    model.save(tmp_path / "model")
    loaded = TokenGraphClassifier.load(tmp_path / "model")
    for other in (loaded, clone(loaded).fit(*corpus)):
        np.testing.assert_array_equal(
            other.predict_proba(corpus[0]), model.predict_proba(corpus[0])
        )


def test_a_save_replaces_a_model_and_a_failed_one_does_not(folder, classifier, corpus, monkeypatch):
    before = TokenGraphClassifier.load(folder).predict_proba(["rain"])
    new = classifier("paper").fit(*corpus)
    with monkeypatch.context() as failing, pytest.raises(ZeroDivisionError):
        failing.setattr(storage, "write_json", lambda *_: 1 / 0)
        new.save(folder)
    np.testing.assert_array_equal(TokenGraphClassifier.load(folder).predict_proba(["rain"]), before)
    new.save(folder)
    assert TokenGraphClassifier.load(folder).recipe == "paper"
    assert len(list(folder.iterdir())) == 3


@pytest.mark.parametrize("name", ["notes.txt", "README.md", "model.json"])
def test_a_folder_that_holds_something_else_is_refused(name, model_folder, tmp_path):
    (tmp_path / name).write_text("mine")
    for target in (tmp_path, tmp_path / name):
        with pytest.raises(TokgraphError, match="Choose another"):
            TokenGraphClassifier.load(model_folder).save(target)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("pattern", ["*.json", "*.safetensors"])
def test_a_truncated_file_is_one_line(pattern, folder):
    (path,) = folder.glob(pattern)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(TokgraphError, match=r"\A[^\n]*is damaged[^\n]*\Z"):
        TokenGraphClassifier.load(folder)


def test_a_newer_format_is_named(folder):
    (folder / "model.json").write_text('{"format": "tokgraph-model", "format_version": 99}')
    with pytest.raises(TokgraphError, match="format version 99"):
        TokenGraphClassifier.load(folder)


def test_an_encoder_folder_that_has_changed_is_noticed(corpus, tmp_path):
    encoder = build_encoder(tmp_path / "encoder")
    TokenGraphClassifier(encoder=encoder).fit(*corpus).save(tmp_path / "model")
    build_encoder(encoder, seed=1)
    shared_encoder.cache_clear()  # as in a new process
    with pytest.raises(TokgraphError, match="have changed"):
        TokenGraphClassifier.load(tmp_path / "model").predict(["rain"])


def test_a_label_stays_text_in_the_card(classifier, corpus, tmp_path):
    labels = [f"```\n<script>{label}" for label in corpus[1]]
    classifier().fit(corpus[0], labels).save(tmp_path / "model")
    lines = (tmp_path / "model/README.md").read_text().splitlines()
    assert [line[:5] for line in lines if "<script>" in line] == ['    "'] * 3
