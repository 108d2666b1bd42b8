"""The scikit-learn interface."""

import numbers
import warnings
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from tokgraph.base.errors import TokgraphError
from tokgraph.classify import fit_texts, text_graphs
from tokgraph.encoding.tokenizer import TokenCounts
from tokgraph.learning.graphs import TokenGraphs
from tokgraph.model import Model
from tokgraph.recipes import make_recipe
from tokgraph.storage import load_model, save_model
from tokgraph.tables.corpus import as_texts
from tokgraph.tables.labels import check_classes, clean_labels
from tokgraph.tables.limits import MAX_SUGGESTIONS
from tokgraph.token_encoder import Keep
from tokgraph.trust.assessment import Assessor
from tokgraph.trust.explanation import Explanation, explain
from tokgraph.trust.suggestions import suggest

SEARCH_TEXTS = 20_000  # the most that a cross-validation would predict at once


class TokenGraphClassifier(ClassifierMixin, BaseEstimator):
    """Classifies short texts with a graph attention network over a frozen encoder's tokens.

    Args:
        recipe: "default", "fast", "multilingual" or "paper".
        encoder: A Hugging Face name or a local folder, in place of the recipe's encoder.
        random_state: Seeds the folds and the training.
        settings: Other values of the recipe to change, named as in params.yaml, such as
            `{"graph.n_hops": 2, "encoder.max_length": 64}`.

    Attributes:
        classes_: The labels, sorted, in the order of `predict_proba`'s columns.
        estimate_: Accuracy on held-out labelled texts: `accuracy`, `low`, `high` and `n`.
        suspects_: After `fit`, the labelled rows, the most likely mislabelled first: `row`,
            `label`, `prediction` and `suspicion`.
    """

    def __init__(
        self,
        recipe: str = "default",
        encoder: str | PathLike[str] | None = None,
        random_state: Any = 0,
        settings: dict[str, Any] | None = None,
    ) -> None:
        self.recipe = recipe
        self.encoder = encoder
        self.random_state = random_state
        self.settings = settings

    def fit(self, texts: Any, labels: Any, unlabelled: Any = None) -> Self:
        """Rows whose label is None or NaN are left out."""
        recipe = make_recipe(self.recipe, self.settings, encoder=self.encoder)
        texts = as_texts(texts)
        extra = [] if unlabelled is None else as_texts(unlabelled, "unlabelled")
        labels, notes = clean_labels(_as_labels(labels))
        notes += check_classes(texts, labels, "The training data")
        if missing := labels.count(None):
            notes.append(f"Left out {missing:,} of the texts for having no label.")
        model, self.suspects_, more = fit_texts(texts, labels, recipe, self._seed(), extra)
        _warn(notes + more)
        return self._holding(model, fitted_here=True)

    def predict_proba(self, texts: Any) -> np.ndarray:
        """Shape [texts, classes]. An empty text gets the same probability for every class."""
        check_is_fitted(self)
        counts = TokenCounts()
        chunks = map(self.model_.probabilities, self._graphs(texts, counts))
        probabilities = np.concatenate([np.zeros((0, len(self.classes_))), *chunks])
        _warn(counts.notes(self.model_.encoder))
        return probabilities

    def predict(
        self, texts: Any, abstain: bool = False, threshold: float | None = None
    ) -> np.ndarray:
        """With `abstain` or a `threshold`, objects: None where `assess` gives a reason."""
        if abstain or threshold is not None:
            return self.assess(texts, threshold)["prediction"]
        best = self.predict_proba(texts).argmax(1)
        return self.classes_[best]

    def assess(self, texts: Any, threshold: float | None = None) -> dict[str, np.ndarray]:
        """The columns of `predict --abstain`: prediction, confidence, trust and reason.

        A text whose trust is below `threshold` (0.05) has a reason, and None for a prediction.
        """
        check_is_fitted(self)
        assessor, counts = Assessor(self.model_, threshold), TokenCounts()
        rows: list[tuple[Any, ...]] = []
        for graphs in self._graphs(texts, counts):
            chances = self.model_.probabilities(graphs)
            trust, reasons = assessor(graphs, chances)
            best = [self.model_.classes[n] for n in chances.argmax(1)]
            answers = [None if why else label for label, why in zip(best, reasons, strict=True)]
            rows += zip(answers, chances.max(1), trust, reasons, strict=True)
        _warn(counts.notes(self.model_.encoder))
        kinds = {"prediction": object, "confidence": float, "trust": float, "reason": object}
        table = np.array(rows, list(kinds.items()))
        return {name: table[name] for name in kinds}

    def explain(self, text: str) -> Explanation:
        """`.label`, and `.words` with a signed score each. A notebook shows it in colour."""
        check_is_fitted(self)
        if not isinstance(text, str):
            raise TokgraphError(f"Expected one text as a string and found {type(text).__name__}.")
        return explain(self.model_, as_texts([text])[0])

    def suggest(self, texts: Any, n: int, exclude: Any = ()) -> list[int]:
        """The places of the `n` texts most worth labelling, leaving out those in `exclude`."""
        check_is_fitted(self)
        if not isinstance(n, numbers.Integral) or not 1 <= n <= MAX_SUGGESTIONS:
            raise TokgraphError(f"n is {n!r}: should be a number from 1 to {MAX_SUGGESTIONS:,}.")
        texts, exclude = as_texts(texts), as_texts(exclude, "exclude")
        return suggest(
            self.model_, range(len(texts)), texts.__getitem__, int(n), exclude, self._keep(texts)
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model folder. An earlier model there is replaced; anything else is refused."""
        check_is_fitted(self)
        save_model(self.model_, Path(path))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        model = load_model(Path(path))
        recipe = model.about.recipe
        settings = recipe.model_dump(exclude={"preset": True, "encoder": {"name"}})
        estimator = cls(recipe.preset, model.encoder.name, model.about.seed, settings)
        return estimator._holding(model, fitted_here=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _holding(self, model: Model, fitted_here: bool) -> Self:
        self.model_, self._fitted_here = model, fitted_here
        self.classes_, self.estimate_ = np.array(model.classes), model.about.estimate
        return self

    def _graphs(self, texts: Any, counts: TokenCounts) -> Iterator[TokenGraphs]:
        texts = as_texts(texts)
        return text_graphs(
            texts, self.model_.encoder, self.model_.n_hops, counts, self._keep(texts)
        )

    def _keep(self, texts: list[str]) -> Keep:
        # In a search, the texts predicted now are trained on or predicted again by the next clone.
        return "memory" if self._fitted_here and len(texts) <= SEARCH_TEXTS else None

    def _seed(self) -> int:
        generator = check_random_state(self.random_state)  # also refuses what is no seed
        if isinstance(self.random_state, numbers.Integral):
            return int(self.random_state)
        return int(generator.randint(2**31))


def _as_labels(labels: Any) -> list[Any]:
    if isinstance(labels, str | bytes) or not np.iterable(labels):
        raise TokgraphError(f"Expected one label per text and found {type(labels).__name__}.")
    if tuple(getattr(labels, "shape", ()))[1:] == (1,):
        return np.asarray(labels, dtype=object)[:, 0].tolist()
    # A `datasets` ClassLabel column marks a missing label with -1. Its numbers stay numbers,
    # because scikit-learn's scorers compare predictions with that same column.
    if getattr(getattr(labels, "features", None), "names", None):
        return [None if number == -1 else number for number in labels]
    return list(labels)


def _warn(notes: list[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=3)
