"""The linear algebra, against scikit-learn."""

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import PairwiseKernel, WhiteKernel
from sklearn.linear_model import LogisticRegression

from tokgraph.learning import linear
from tokgraph.model.task import SingleLabel

TASK = SingleLabel()


def blobs(sizes, width=6, seed=0):
    rng, labels = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    noise = rng.normal(size=(len(labels), width)) @ rng.normal(size=(width, width)) / 2
    vectors = (rng.normal(size=(len(sizes), width))[labels] + noise).astype(np.float32)
    return torch.from_numpy(vectors), labels, torch.from_numpy(TASK.targets(labels, len(sizes)))


@pytest.mark.parametrize("seed", range(3))
def test_the_discriminant_is_lda_with_a_shrunken_covariance(seed, monkeypatch):
    class Shrunken:
        def fit(self, rows):
            self.covariance_ = (np.cov(rows.T, bias=True) + np.eye(6) * rows.var(0).mean()) / 2

    monkeypatch.setattr(linear, "SHRINKAGE", 90)  # as many as there are texts
    monkeypatch.setattr(linear, "DENOISING", 0)
    vectors, labels, targets = blobs([30, 30, 30], seed=seed)
    theirs = LinearDiscriminantAnalysis("lsqr", covariance_estimator=Shrunken())
    expected = theirs.fit(vectors.numpy(), labels).predict_proba(vectors.numpy())
    variance = linear.within_variance(vectors, targets) * 87 / 90  # theirs is biased
    found = linear.fit_discriminant(vectors, targets, variance)[0](vectors).softmax(1)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_class_with_no_text_takes_its_mean_from_its_name():
    vectors, labels, targets = blobs([30, 30, 30])
    names = 5 * torch.eye(6)[:3]
    for fitted in linear.fit_discriminant(vectors[labels < 2], targets[labels < 2], 1.0, names):
        assert fitted(names[2:]).argmax() == 2


def test_denoising_helps_with_classes_that_lie_on_a_line(monkeypatch):
    rng, labels = np.random.default_rng(0), np.arange(3040) % 5
    vectors = torch.tensor(rng.normal(size=(3040, 400))).float()
    vectors[:, 0] += torch.tensor(3.0 * labels)
    vectors -= vectors.mean(0)
    train = vectors[:40], torch.from_numpy(TASK.targets(labels[:40], 5))

    def accuracy():
        return np.mean(linear.fit_discriminant(*train, 1.0)[0](vectors).argmax(1).numpy() == labels)

    denoised = accuracy()
    monkeypatch.setattr(linear, "DENOISING", 0)
    assert denoised > accuracy() + 0.03


def test_the_even_discriminant_ignores_how_far_out_a_class_lies():
    vectors, _, targets = blobs([30, 30, 30])
    means = targets.T @ vectors / 30
    moved = vectors + targets[:, :1] * 3 * means[0]
    before, after = (linear.fit_discriminant(x, targets, 1.0)[1](vectors) for x in (vectors, moved))
    assert torch.equal(before.argmax(1), after.argmax(1))


@pytest.mark.parametrize("seed", range(3))
def test_logistic_regression_is_scikit_learns_with_balanced_classes(seed):
    vectors, labels, targets = blobs([60, 20, 10], seed=seed)
    theirs = LogisticRegression(C=0.1, class_weight="balanced", tol=1e-8).fit(vectors, labels)
    found = linear.fit_logistic(vectors, targets, TASK, penalty=5.0)(vectors).softmax(1)
    np.testing.assert_allclose(found, theirs.predict_proba(vectors), atol=5e-3)


def test_with_many_texts_stacking_is_logistic_regression_on_the_logits():
    rng, labels = np.random.default_rng(0), np.arange(20_000) % 2
    odds = (2 * labels - 1) + rng.normal(size=(2, 20_000)) * [[1], [2]]
    logits = torch.tensor(np.stack([0 * odds, odds], axis=2)).float()
    targets = torch.from_numpy(TASK.targets(labels, 2))
    theirs = LogisticRegression(C=1e6, fit_intercept=False).fit(odds.T, labels)
    found = linear.stack(logits, targets, TASK, torch.ones(2)).weights
    np.testing.assert_allclose(found, theirs.coef_[0], rtol=0.02)


def test_layer_weights_maximise_a_gaussian_process_likelihood_under_their_prior():
    telling, labels, targets = blobs([15, 15, 15])
    layers = [telling, torch.randn(45, 6, generator=torch.Generator().manual_seed(0))]
    layers = [torch.nn.functional.normalize(layer) for layer in layers]
    centred = (targets - targets.mean(0)).double()
    prior = np.log([0.2, 0.8, 0.5])

    def loss(logs):
        weights, drift = np.exp(logs), (logs - prior)[:2]
        inputs = np.hstack([w**0.5 * x.numpy() for w, x in zip(weights, layers, strict=False)])
        kernel = PairwiseKernel(metric="linear") + WhiteKernel(weights[2] + 1e-3 * weights.sum())
        process = GaussianProcessRegressor(kernel, optimizer=None)
        process.fit(inputs, (centred / centred.std()).numpy())
        return -process.log_marginal_likelihood_value_ / 3 + np.var(drift) / 2

    expected = np.exp(minimize(loss, prior).x[:2])
    found = linear.layer_scales(torch.cat(layers, 1), torch.from_numpy(labels), 2)[::6] ** 2
    assert found[0] > 0.5
    np.testing.assert_allclose(found, expected / expected.sum(), atol=0.02)
