"""A student in front of the full model, or alone."""

from functools import cached_property
from typing import Any

import numpy as np

from tokgraph.base.errors import TokgraphError
from tokgraph.base.progress import in_chunks
from tokgraph.exports.student import MOST_CHARS, Guesses, Student, read_words
from tokgraph.model.abstention import unit_rows
from tokgraph.model.predictor import Predictor, Scorer, Scores
from tokgraph.model.record import Model
from tokgraph.model.task import SingleLabel
from tokgraph.tables.corpus import as_texts
from tokgraph.tokens.tokenizer import TokenCounts, Tokenizer

STUDENT_CHUNK = 2048  # texts


class Cascade(Predictor):
    """The student answers what it is sure of, and only the other texts are tokenized and scored.

    Without tokenizers there is no full model, and the student answers all.
    """

    def __init__(
        self, model: Model, scorer: Scorer, tokenizers: list[Tokenizer], student: Student
    ) -> None:
        super().__init__(model, scorer, tokenizers)
        self.student, self.is_alone = student, not tokenizers

    def predict(self, texts: Any) -> np.ndarray:
        """A student takes longer over probabilities and vectors than over labels."""
        if not self.is_alone or not decides_by_logits(self.model):
            return super().predict(texts)
        labels = [np.zeros(0, int)]
        for chunk in in_chunks(as_texts(texts), "Predicting", STUDENT_CHUNK):
            words = read_words(chunk)
            labels.append(np.where(words.counts, self.student(words).logits.argmax(1), -1))
        return self.model.task.answers(np.concatenate(labels), self.model.classes)

    def score(self, texts: list[str], counts: TokenCounts) -> Scores:
        words = read_words(texts)
        guesses, empty = self.student(words), words.counts == 0
        logits, vectors = guesses.logits.astype(float), self._vectors(guesses)
        if self.is_alone:
            counts.empty += int(empty.sum())
            counts.cut += sum(len(text) > MOST_CHARS for text in texts)
        elif len(rows := np.flatnonzero(self.passes_on(guesses))):
            logits[rows], vectors[rows], empty[rows] = super().score(
                [texts[n] for n in rows], counts
            )
        return logits, vectors, empty

    def passes_on(self, guesses: Guesses) -> np.ndarray:
        """Which texts the student is unsure of, or finds unlike its pile."""
        unsure = margins(self.model, guesses.logits) < self.student.least_margin
        return unsure | (guesses.familiarity < self.student.least_familiarity)

    @property
    def tokenizers(self) -> list[Tokenizer]:
        if self.is_alone:
            raise TokgraphError("This export holds only a student. Use the model for this.")
        return super().tokenizers

    def _vectors(self, guesses: Guesses) -> np.ndarray:
        """For abstaining: at the expected cosine to a class's centre, or zeros if unfamiliar."""
        if not self.model.trust_scale:
            spec = self.model.encoder
            return np.zeros((len(guesses.logits), spec.width // len(spec.layers)), np.float32)
        centres, away = self._directions
        vectors = centres.take(guesses.logits.argmax(1), 0)
        vectors += np.sqrt(guesses.nearness.clip(1e-3, 1) ** -2 - 1)[:, None] * away
        vectors[guesses.familiarity < self.student.least_familiarity] = 0
        return vectors

    @cached_property
    def _directions(self) -> tuple[np.ndarray, np.ndarray]:
        """The classes' centres, and a direction at right angles to them."""
        assert self.model.trust_scale
        centres = self.model.trust_scale.centres.astype(float)
        some = np.cos(np.arange(centres.shape[1]))
        away = some - centres.T @ np.linalg.lstsq(centres.T, some)[0]
        return centres.astype(np.float32), unit_rows(away[None]).astype(np.float32)


def decides_by_logits(model: Model) -> bool:
    """Whether the largest logit is the answer. Otherwise the calibration has a say."""
    calibrated = model.calibration and model.about.recipe.train.balanced
    return isinstance(model.task, SingleLabel) and not calibrated


def margins(model: Model, logits: np.ndarray) -> np.ndarray:
    """How far each text is from another answer."""
    probabilities = model.probabilities(logits := logits.astype(float))
    deciding = logits if decides_by_logits(model) else np.log(probabilities.clip(min=1e-300))
    return model.task.margin(deciding, probabilities)
