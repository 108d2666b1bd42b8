import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score

from tokgraph.protocol.metrics import calibration_error, classification_scores, wilson_interval

quick = settings(derandomize=True, deadline=None, max_examples=40)


@quick
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1))
def test_scores_agree_with_scikit_learn(pairs):
    actual, predicted = np.array(pairs).T
    scores = classification_scores(actual, predicted, list("abcde"))
    assert scores["accuracy"] == pytest.approx(accuracy_score(actual, predicted))
    assert scores["macro_f1"] == pytest.approx(f1_score(actual, predicted, average="macro"))


def test_no_prediction_is_wrong_and_no_class():
    scores = classification_scores(np.array([0, 0, 1]), np.array([0, -1, 1]), "abc")
    assert scores["per_class"]["a"] == {"precision": 1, "recall": 0.5, "f1": 2 / 3, "n": 2}
    assert (list(scores["per_class"]), scores["accuracy"]) == (["a", "b"], 2 / 3)


def test_the_interval_is_wilsons():
    assert wilson_interval(np.arange(10) < 8) == pytest.approx((0.4902, 0.9433), abs=1e-4)


def test_calibration_error_weighs_each_bins_gap():
    confidence, right = np.array([1.0, 1.0, 0.5, 0.5]), np.array([True, False, True, False])
    assert calibration_error(confidence, right) == 0.25
