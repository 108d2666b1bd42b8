"""Weighing several classifiers, and calibrating their sum, from their out-of-fold logits."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from tokgraph.learning.examples import class_weights
from tokgraph.learning.linear import minimize

PRIOR_SPREAD = 0.7  # of the log weights: few labels cannot justify trusting one classifier alone


def stack_weights(logits: Tensor, labels: Tensor, trust: Tensor) -> Tensor:
    """A positive weight for each classifier in `logits`, [classifiers, texts, classes].

    `trust` is how the weights would compare if the labels said nothing.
    """
    spread = (logits - logits.mean(2, keepdim=True)).square().mean((1, 2)).sqrt().clamp(min=1e-4)
    unit = trust / trust.mean() / spread
    importance = torch.from_numpy(class_weights(labels.numpy()))
    # Without smoothing, a few texts that are all right would make every answer certain.
    smoothing = 1 / (len(labels) + 1)

    def loss(logs: Tensor) -> Tensor:
        summed = torch.einsum("e,enc->nc", logs.clamp(-12, 6).exp() * unit, logits)
        losses = cross_entropy(summed, labels, reduction="none", label_smoothing=smoothing)
        surprise = (logs - logs.mean()).square().sum() / (2 * PRIOR_SPREAD**2)
        # A weak pull on the overall scale keeps unlucky folds from flattening every answer.
        return ((importance * losses).sum() + surprise + logs.mean().square() / 8) / len(labels)

    return minimize(loss, torch.zeros(len(logits)), steps=50).clamp(-12, 6).exp() * unit
