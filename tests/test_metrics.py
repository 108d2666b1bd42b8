import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score, f1_score

from tokgraph.metrics import calibration_error, classification_scores, wilson_interval

quick = settings(derandomize=True, deadline=None, max_examples=40)


@quick
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1))
def test_scores_agree_with_scikit_learn(pairs):
    actual, predicted = np.array(pairs).T
    scores = classification_scores(actual, predicted, list("abcde"))
    assert scores["accuracy"] == pytest.approx(accuracy_score(actual, predicted))
    assert scores["macro_f1"] == pytest.approx(f1_score(actual, predicted, average="macro"))


@quick
@given(st.integers(0, 30), st.integers(1, 30))
def test_the_interval_agrees_with_scipy(right, wrong):
    expected = binomtest(right, right + wrong).proportion_ci(method="wilson")
    found = wilson_interval(right / (right + wrong), right + wrong)
    assert found == pytest.approx(tuple(expected), abs=1e-4)


def test_calibration_error_weighs_each_bins_gap():
    confidence, right = np.array([1.0, 1.0, 0.5, 0.5]), np.array([True, False, True, False])
    assert calibration_error(confidence, right) == 0.25
