"""Predictions that may be "none of these"."""

from numbers import Real

import numpy as np

from tokgraph.base.errors import TokgraphError
from tokgraph.encoding.spec import EncoderSpec
from tokgraph.learning.graphs import TokenGraphs
from tokgraph.learning.trust import Trust
from tokgraph.learning.vectors import mean_vectors
from tokgraph.model import Model

DEFAULT_THRESHOLD = 0.05
EMPTY, FAR, UNCERTAIN = "empty text", "far from every class", "uncertain"


class Assessor:
    """Abstains on texts whose trust is below the threshold: about that share of usual texts."""

    def __init__(self, model: Model, threshold: float | None = None) -> None:
        self.threshold = DEFAULT_THRESHOLD if threshold is None else threshold
        if not isinstance(self.threshold, Real) or not 0 <= self.threshold < 1:
            raise TokgraphError(f"The threshold is {threshold!r}: should be from 0 to below 1.")
        if not model.trust:
            raise TokgraphError(
                "This model cannot abstain: it is from tokgraph 0.1, or had too few texts to hold "
                "any out. Train it again, with at least two texts of each class."
            )
        self.trust: Trust = model.trust
        self.encoder: EncoderSpec = model.encoder

    def __call__(
        self, graphs: TokenGraphs, probabilities: np.ndarray
    ) -> tuple[np.ndarray, list[str | None]]:
        """Each text's trust, and the reason to abstain on it, if there is one."""
        vectors = mean_vectors(graphs.features, self.encoder)
        ranks = self.trust.ranks(probabilities.max(1), vectors) * vectors.any(1, keepdims=True)
        reasons = [
            self._reason(*row) if len(nodes) else EMPTY
            for row, nodes in zip(ranks, graphs.features, strict=True)
        ]
        return ranks[:, 0], reasons

    def _reason(self, trust: float, sure: float, near: float) -> str | None:
        if trust >= self.threshold:
            return None
        # A text that is far away is often uncertain for that very reason.
        return FAR if near <= max(sure, self.threshold) else UNCERTAIN
