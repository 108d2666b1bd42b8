import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import numpy as np
import pytest
import torch
from support import make_corpus, run

from tokgraph import Predictor, TokenGraphClassifier, TokgraphError

TEXTS = make_corpus(40, seed=4)[0]


def test_it_answers_as_the_estimator_does(model_folder):
    predictor, estimator = Predictor.load(model_folder), TokenGraphClassifier.load(model_folder)
    np.testing.assert_array_equal(predictor.predict_proba(TEXTS), estimator.predict_proba(TEXTS))
    assert predictor.predict(TEXTS).tolist() == estimator.predict(TEXTS).tolist()
    assert predictor.classes_.tolist() == ["food", "sport", "weather"]
    assert predictor.predict_proba([]).shape == (0, 3)


def test_an_empty_text_has_no_class_and_notes_are_data(model_folder, recwarn):
    predictor, texts = Predictor.load(model_folder), ["rain", "", "\u200b", "goal " * 99]
    assert predictor.predict(texts).tolist() == ["weather", None, None, "sport"]
    found = predictor.run(texts)
    assert np.isnan(found.probabilities).all(1).tolist() == found.empty.tolist() == [0, 1, 1, 0]
    assert (found.counts.empty, found.counts.cut, found.vectors.shape) == (2, 1, (4, 32))
    assert not [warning for warning in recwarn if "text" in str(warning.message)]


def test_it_streams_an_endless_source(model_folder):
    assert len(next(Predictor.load(model_folder).stream(cycle(TEXTS))).labels) == 1024


def test_the_import_and_a_models_record_need_no_torch(model_folder):
    script = (
        "import sys, pathlib; from tokgraph import Predictor; from tokgraph.model import storage;"
        "print(storage.load_model(pathlib.Path(sys.argv[1])).classes, 'torch' in sys.modules)"
    )
    assert run(sys.executable, "-c", script, model_folder) == "['food', 'sport', 'weather'] False\n"


def test_a_fitted_estimator_goes_to_a_joblib_worker_and_back(classifier, corpus):
    model = classifier().fit(*corpus)
    expected = model.predict_proba(TEXTS)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(TEXTS), expected)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_fits_in_threads_equal_serial_ones(recipe, classifier, corpus):
    def fit(seed):
        return classifier(recipe, seed).fit(*corpus).predict_proba(TEXTS)

    serial = list(map(fit, range(3)))
    with ThreadPoolExecutor(3) as threads:
        np.testing.assert_array_equal(list(threads.map(fit, range(3))), serial)


def test_library_code_leaves_the_environment_alone(classifier, corpus, encoded, monkeypatch):
    for name in ("HF_HUB_DISABLE_TELEMETRY", "LRU_CACHE_CAPACITY"):
        monkeypatch.delenv(name, raising=False)
    model = classifier()
    torch.optim.Adam([torch.zeros(1)])  # torch sets a variable of its own on first use
    before = dict(os.environ)
    model.fit(*corpus).explain("rain")
    assert dict(os.environ) == before


def test_an_unusable_gpu_is_never_started(classifier, corpus, encoded, tmp_path, monkeypatch):
    monkeypatch.delenv("TOKGRAPH_DEVICE")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)  # as with an old driver
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_rng_state", lambda *_: pytest.fail("started CUDA"))
    classifier().fit(*corpus).save(tmp_path / "model")
    assert Predictor.load(tmp_path / "model").predict(["rain"]).tolist() == ["weather"]


@pytest.mark.parametrize(("device", "message"), [("tpu", "use cpu, cuda"), ("mps", "Cannot comp")])
@pytest.mark.skipif(sys.platform == "darwin", reason="may have mps")
def test_a_device_that_is_not_there_is_one_line(device, message, model_folder, monkeypatch):
    monkeypatch.setenv("TOKGRAPH_DEVICE", device)
    with pytest.raises(TokgraphError, match=message):
        Predictor.load(model_folder)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_worker_forked_after_loading_and_predicting_answers(model_folder):
    script = """
import os, signal, sys, torch
from tokgraph import Predictor
predictor = Predictor.load(sys.argv[1])
predictor.predict(["rain and snow"]), torch.ones(10**6).sum()  # starts OpenMP's threads
if os.fork() == 0:
    signal.alarm(20)
    print(predictor.predict([f"goal team {n}" for n in range(500)])[0], flush=True)
    os._exit(0)
os.wait()
"""
    assert "sport" in run(sys.executable, "-c", script, model_folder, OMP_NUM_THREADS=2)
