"""What the held-out texts say about a model: its calibration, its accuracy and its trust scale."""

import numpy as np
import torch
from torch import Tensor

from tokgraph.encoding.encoder import mean_vectors
from tokgraph.learning.abstaining import fit_trust_scale
from tokgraph.learning.examples import Examples
from tokgraph.learning.linear import minimize
from tokgraph.learning.training import Fit
from tokgraph.model.abstention import TrustScale
from tokgraph.model.calibration import Calibration
from tokgraph.model.record import Estimate, Model
from tokgraph.model.task import MultiLabel
from tokgraph.protocol.metrics import classification_scores, is_right, wilson_interval

OFFSET_SPREAD, SCALE_SPREAD = 1.0, 0.5  # prior deviations of the offsets, and of the log scale
RARE_MARGIN = 0.05  # a rare class's offset rests on few texts, so err toward finding it
FEW_PICKED = 0.1  # of all the texts: so few hard ones hardly bias the others' scores
ENOUGH_DRAWN = 30  # random rows of sheets, to estimate from those alone


def calibrate(examples: Examples, fit: Fit, balanced: bool) -> Calibration:
    """For the labelled shares or for equal ones. Without evidence, the offsets are their logs."""
    task, n_classes = examples.task, examples.targets.shape[1]
    sizes = examples.targets[_once(examples.groups)].sum(0, dtype=float).clip(min=1)
    shares = np.full(n_classes, 1 / n_classes) if balanced else sizes / sizes.sum()
    rows = _once(examples.groups[fit.held_out])
    targets = examples.targets[fit.held_out[rows]]
    scale, offsets, seen = np.array(1.0), np.log(shares), targets.any(0)
    if seen.sum() < 2:
        return Calibration(scale, offsets, shares)

    weights = torch.from_numpy(task.sample_weight(targets)) if balanced else 1
    # Without smoothing, a few texts that are all right would make every answer certain.
    smoothed = (len(rows) * targets + shares) / (len(rows) + 1)
    logits, wanted, prior = (
        torch.from_numpy(array[..., seen]).double()
        for array in (fit.final_logits[rows], smoothed, offsets)
    )

    def loss(values: Tensor) -> Tensor:
        losses = weights * task.loss(values[0].exp() * logits + prior + values[1:], wanted)
        penalty = (values[0] / SCALE_SPREAD) ** 2 + (values[1:] / OFFSET_SPREAD).square().sum()
        return losses.sum() + penalty / 2

    values = minimize(loss, torch.zeros(1 + len(prior)).double(), steps=50).numpy()
    offsets[seen] += values[1:]
    if balanced:
        offsets -= RARE_MARGIN * np.log(sizes / sizes.max())
    return Calibration(np.array(np.exp(values[0])), offsets, shares)


def calibrate_several(examples: Examples, fit: Fit) -> tuple[Calibration, MultiLabel]:
    """Platt's scaling for all classes at once, and the threshold with the best expected F1."""
    rows, plain = _once(examples.groups[fit.held_out]), MultiLabel(positive_weight=1)
    logits = torch.from_numpy(fit.final_logits[rows]).double()
    targets = torch.from_numpy(examples.targets[fit.held_out[rows]]).double()

    def loss(values: Tensor) -> Tensor:
        losses = plain.loss(
            values[0].exp() * logits + values[1], targets, 1 / (targets.numel() + 2)
        )
        return (
            losses.sum() + ((values[0] / SCALE_SPREAD) ** 2 + (values[1] / OFFSET_SPREAD) ** 2) / 2
        )

    log_scale, offset = minimize(loss, torch.zeros(2).double(), steps=50).tolist()
    shares = examples.targets[_once(examples.groups)].mean(0, dtype=float).clip(min=1e-3)
    calibration = Calibration(np.array(np.exp(log_scale)), np.full(len(shares), offset), shares)
    # For calibrated probabilities, that threshold is half of that F1.
    ranked = -np.sort(-calibration.posterior(logits.numpy(), plain), axis=None)
    expected = 2 * ranked.cumsum() / (np.arange(1, len(ranked) + 1) + ranked.sum())
    return calibration, MultiLabel(round(float(expected.max(initial=0.2)) / 2, 4))


def estimate(model: Model, examples: Examples, fit: Fit) -> Estimate | None:
    """From the held-out texts that are a random sample, with copies counted once.

    Hard texts are picked where the earlier ones leave gaps, so a model has no substitute for an
    earlier text that is held out. Once they are many, the first texts therefore score too low, and
    only those that `suggest` drew at random can say how good the model is at best.
    """
    rows, drawn = _sample(examples, fit), None
    if list(examples.at_random.values()).count(False) > FEW_PICKED * len(examples.targets):
        drawn = np.isin(fit.held_out[rows], list(examples.at_random))
        if drawn.sum() >= ENOUGH_DRAWN:
            rows, drawn = rows[drawn], None
    if not len(rows):
        return None
    actual = examples.labels[fit.held_out[rows]]
    predicted = model.task.labels(model.task.decide(model.probabilities(fit.logits[rows])))
    scores, right = (
        classification_scores(actual, predicted, model.classes),
        is_right(actual, predicted),
    )
    low, high = wilson_interval(right)
    # A class's only text cannot be held out, and is the kind that the model would miss.
    strata = model.task.strata(examples.targets)
    sample = [n for n in range(model.about.n_labelled) if examples.at_random.get(n, True)]
    low *= float(np.isin(strata[sample], strata[fit.held_out]).mean())
    if drawn is not None:
        high = max(high, wilson_interval(right[drawn])[1])
    return Estimate(
        **{key: scores[key] for key in ("accuracy", "n", "per_class")},
        micro_f1=scores.get("micro_f1"),
        low=low,
        high=high,
        baseline=float(np.unique(actual, axis=0, return_counts=True)[1].max() / len(rows)),
        leans_low=drawn is not None,
    )


def trust_scale(model: Model, examples: Examples, fit: Fit) -> TrustScale | None:
    """A threshold is a share of usual texts, so the ranks are the random sample's if it has any."""
    rows = _sample(examples, fit)
    if not len(rows := rows if len(rows) else _once(examples.groups[fit.held_out])):
        return None
    vectors = mean_vectors(examples.graphs.features, model.encoder)
    sure = model.task.confidence(model.probabilities(fit.final_logits[rows]))
    return fit_trust_scale(vectors, examples, fit.held_out[rows], sure)


def _sample(examples: Examples, fit: Fit) -> np.ndarray:
    """Places in `fit.held_out`."""
    rows = np.flatnonzero([examples.at_random.get(n, True) for n in fit.held_out.tolist()])
    return rows[_once(examples.groups[fit.held_out[rows]])]


def _once(groups: np.ndarray) -> np.ndarray:
    """The place of one text from each group of copies."""
    return np.unique(groups, return_index=True)[1]
