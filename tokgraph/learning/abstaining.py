"""Fitting the scale that a model abstains by, with a Mahalanobis distance (Lee et al. 2018)."""

import numpy as np
from scipy.special import expit, logit
from sklearn.utils.extmath import randomized_svd

from tokgraph.learning.examples import Examples
from tokgraph.model.abstention import TrustScale, measures, unit_rows, whitened

FOLDS, DIRECTIONS, SHRINKAGE = 8, 32, 2.0
MIX = np.array([0.6, 0.4])  # distance finds texts on other topics, and the cosine near misses
REACH = 2.5  # in deviations, which takes in about 99% of usual texts
MOST_POINTS = 500  # of the stored ranking
DEVIATIONS = np.linspace(-16, 4, 161)
# In the lower tail, scores are near a normal distribution's shares. Confidence says little about a
# text that is far away, so it cannot make up for that: it has a ceiling, and nearness a cliff.
CONFIDENCE_SCORES = np.exp(1.6 * DEVIATIONS.clip(max=0)) / 2
NEARNESS_SCORES = np.exp(1.6 * (DEVIATIONS + (DEVIATIONS + 1.5).clip(max=0))) / 2


def fit_trust_scale(
    vectors: np.ndarray, examples: Examples, rows: np.ndarray, sure: np.ndarray
) -> TrustScale:
    """`rows` are the held-out texts, and `sure` is the confidence that each got."""
    # A text is no evidence for itself, so it is measured in a space fitted without its fold.
    found, targets = np.zeros((len(vectors), 2)), examples.targets
    for _, fold in examples.folds(FOLDS):
        others = np.setdiff1d(np.arange(len(vectors)), fold) if len(fold) < len(vectors) else fold
        centres, middle, damping = _space(vectors[others], targets[others])
        found[fold] = measures(whitened(vectors[fold], middle, damping), centres)
    mix = MIX / found[rows].std(0).clip(min=1e-4)
    near, odds = found[rows] @ mix, logit(sure.astype(float).clip(1e-12, 1 - 1e-12))
    nearness = np.stack([near.mean() + max(near.std(), 0.1) * DEVIATIONS, NEARNESS_SCORES])
    confidence = np.stack(
        [expit(odds.mean() + max(odds.std(), 0.1) * DEVIATIONS), CONFIDENCE_SCORES]
    )
    product = _ranking(np.interp(sure, *confidence) * np.interp(near, *nearness))
    centres, middle, damping = _space(vectors, targets)
    to_others = (len(vectors) * unit_rows(vectors) @ middle - 1) / (len(vectors) - 1)
    reach = np.array(to_others.mean() - REACH * to_others.std(ddof=1))
    return TrustScale(centres, confidence, nearness, product, middle, damping, mix, reach)


def _space(vectors: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`TrustScale`'s centres, middle and damping."""
    middle = unit_rows(vectors).mean(0)
    points = unit_rows(vectors) - middle
    means = targets.T @ points / targets.sum(0)[:, None].clip(min=1)
    residuals = points - targets @ means / targets.sum(1, keepdims=True).clip(min=1)
    _, sizes, directions = randomized_svd(residuals, DIRECTIONS, n_iter=2, random_state=0)
    floor = SHRINKAGE * np.square(residuals).sum() / residuals.shape[1] + 1e-9
    damping = np.sqrt(1 - (1 + sizes**2 / floor) ** -0.5)[:, None] * directions
    return means - means @ damping.T @ damping, middle, damping


def _ranking(values: np.ndarray) -> np.ndarray:
    """A new value falls below the k-th of n with a chance of k / (n + 1)."""
    ranks = np.unique(np.linspace(1, len(values), MOST_POINTS).round().astype(int))
    points, shares = np.sort(values)[ranks - 1], ranks / (len(values) + 1)
    # Below the first, ranks fall off fast, so that they keep their order but hardly count.
    below = np.linspace(0, 1, 16, endpoint=False)
    return np.array(
        [[*points[0] * below, *points, 2 * points[-1]], [*shares[0] * below**2, *shares, 1]]
    )
