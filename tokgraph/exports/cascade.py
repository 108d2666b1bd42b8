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
LEAST_NEARNESS = 0.15  # a score; the student's guess is too rough to refuse a familiar text by
STEPS = np.geomspace(0.01, 10, 64)  # distances from a centre, among vectors of length 1


class Cascade(Predictor):
    """The student answers what it is sure of, and only the other texts are tokenized and scored.

    Without tokenizers there is no full model, and the student answers all.
    """

    def __init__(
        self, model: Model, scorer: Scorer, tokenizers: list[Tokenizer], student: Student
    ) -> None:
        super().__init__(model, scorer, tokenizers)
        self.student, self.is_alone = student, not tokenizers
        self._rays: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def predict(self, texts: Any) -> np.ndarray:
        """A student takes longer over probabilities and vectors than over labels."""
        if not self.is_alone or not isinstance(self.model.task, SingleLabel):
            return super().predict(texts)
        labels, offsets = [np.zeros(0, int)], decision_offsets(self.model)
        for chunk in in_chunks(as_texts(texts), "Predicting", STUDENT_CHUNK):
            words = read_words(chunk)
            best = (self.student(words).logits + offsets).argmax(1)
            labels.append(np.where(words.counts, best, -1))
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
        """For abstaining: as near to the class as the student expects, or far if unfamiliar."""
        spec, labels = self.model.encoder, guesses.logits.argmax(1)
        vectors = np.zeros((len(labels), spec.width // len(spec.layers)), np.float32)
        if not (scale := self.model.trust_scale):
            return vectors
        is_familiar = guesses.familiarity >= self.student.least_familiarity
        least = np.interp(LEAST_NEARNESS, scale.nearness[1], scale.nearness[0])
        wanted = np.where(is_familiar, guesses.nearness.clip(min=least), -np.inf)
        for label in np.unique(labels).tolist():
            if label not in self._rays:
                self._rays[label] = self._ray(label)
            start, nearness = self._rays[label]
            steps = np.interp(wanted[labels == label], nearness[::-1], STEPS[::-1])
            vectors[labels == label] = start + steps.astype(np.float32)[:, None] * self._away
        return vectors

    def _ray(self, label: int) -> tuple[np.ndarray, np.ndarray]:
        """A point at the class's centre, and the falling nearness at `STEPS` away from it."""
        scale = self.model.trust_scale
        assert scale
        start = (scale.middle + scale.centres[label]).astype(np.float32)
        return start, np.minimum.accumulate(scale.closeness(start + STEPS[:, None] * self._away))

    @cached_property
    def _away(self) -> np.ndarray:
        """A direction at right angles to the classes' centres. [1, size]."""
        assert self.model.trust_scale
        centres = self.model.trust_scale.centres.astype(float)
        some = np.cos(np.arange(centres.shape[1]))
        away = some - centres.T @ np.linalg.lstsq(centres.T, some)[0]
        return unit_rows(away[None]).astype(np.float32)


def decision_offsets(model: Model) -> np.ndarray:
    """With one label per text, the answer is the largest of these plus the logits."""
    if not (calibration := model.calibration):
        return np.zeros(len(model.classes), np.float32)
    offsets = calibration.deciding_offsets(model.about.recipe.train.balanced)
    return (offsets / calibration.scale).astype(np.float32)


def margins(model: Model, logits: np.ndarray) -> np.ndarray:
    """How far each text is from another answer."""
    logits = logits.astype(float)
    return model.task.margin(logits + decision_offsets(model), model.probabilities(logits))
