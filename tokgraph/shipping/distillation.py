"""Teaching a student from a model's answers on unlabelled texts, and setting what it passes on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize

from tokgraph.base.errors import TokgraphError
from tokgraph.encoding.transformer import load_transformer
from tokgraph.exports.cascade import margins
from tokgraph.exports.student import Guesses, Student, read_words
from tokgraph.model.predictor import Predictor
from tokgraph.model.record import Model
from tokgraph.protocol.metrics import is_right
from tokgraph.shipping.pile import FEWEST_TEXTS
from tokgraph.shipping.regression import Lexicon, fit_student
from tokgraph.tokens.spec import EncoderSpec

MOST_CHANGED = 0.01  # the share of the full model's answers that the student may change
UNFAMILIAR = 0.02  # the share of the pile's own texts that counts as unlike it
FOLDS, ENOUGH_HELD_OUT = 5, 4000
NEVER = np.finfo(np.float32).max  # a margin that no text reaches


@dataclass
class Lesson:
    """How a student did on texts that it had not seen, against the full model."""

    n_texts: int
    n_held_out: int
    agreement_alone: float
    passed_on: float
    agreement: float

    def lines(self, alone: bool) -> list[str]:
        lines = [
            f"The student learned from {self.n_texts:,} texts, and holds their words.",
            f"On {self.n_held_out:,} held-out texts, it alone agrees with the full model on "
            f"{self.agreement_alone:.1%}.",
        ]
        if not alone:
            lines.append(
                f"It passes on {self.passed_on:.1%}, which brings the agreement to "
                f"{self.agreement:.1%}."
            )
        return lines


def distil(teacher: Predictor, encoder: EncoderSpec, pile: Sequence[str]) -> tuple[Student, Lesson]:
    """`pile` is from `drawn_pile`, and `encoder` is where the teacher's first one can be found."""
    embeddings = load_transformer(encoder, torch.float32).get_input_embeddings().weight
    lexicon = Lexicon(teacher.tokenizers[0].backend, embeddings.detach().numpy())
    return teach(teacher.model, lexicon, *_answers(teacher, pile))


def teach(
    model: Model, lexicon: Lexicon, texts: np.ndarray, logits: np.ndarray, nearness: np.ndarray
) -> tuple[Student, Lesson]:
    """Students of four fifths of the texts, tried on the fifth, set up the one that sees all."""
    standard = (nearness - nearness.mean()) / nearness.std().clip(min=1e-6)
    targets = np.column_stack([logits, standard])
    folds = np.array_split(np.arange(len(texts)), FOLDS)
    folds = [rows for rows in folds if rows[0] < ENOUGH_HELD_OUT]
    parts = []
    for rows in folds:
        student = fit_student(np.delete(texts, rows).tolist(), np.delete(targets, rows, 0), lexicon)
        parts.append(student(read_words(texts[rows].tolist())))
    guesses = Guesses(*(np.concatenate(part, dtype=float) for part in zip(*parts, strict=True)))
    expected = model.probabilities(logits[np.concatenate(folds)])

    student = fit_student(texts.tolist(), targets, lexicon)
    # Regression draws outputs toward their mean. Give them back the teacher's spread.
    scale, shift = _matching(model, guesses.logits, expected)
    spread = nearness.std() / guesses.nearness.std().clip(min=1e-6)
    scales = np.array([scale] * logits.shape[1] + [spread], np.float32)
    shifts = np.array([shift] * logits.shape[1] + [nearness.mean()], np.float32)
    student.head, student.bias = student.head * scales, student.bias * scales + shifts

    own = scale * guesses.logits + shift
    same = is_right(model.task.decide(model.probabilities(own)), model.task.decide(expected))
    student.least_familiarity = np.array(np.quantile(guesses.familiarity, UNFAMILIAR), np.float32)
    margin = np.where(guesses.familiarity < student.least_familiarity, -1, margins(model, own))
    student.least_margin = np.array(_least_margin(margin, same), np.float32)
    passed = margin < student.least_margin
    shares = (float(some.mean()) for some in (same, passed, same | passed))
    return student, Lesson(len(texts), len(same), *shares)


def _answers(teacher: Predictor, pile: Sequence[str]) -> tuple[np.ndarray, ...]:
    """The texts that the teacher reads, its logits, and their nearness to a class."""
    scale, parts = teacher.model.trust_scale, []
    for part in teacher.stream(pile):
        nearness = scale.closeness(part.vectors) if scale else np.zeros(len(part.empty))
        parts.append((part.empty, part.logits, nearness))
    empty, logits, nearness = map(np.concatenate, zip(*parts, strict=True))
    if (~empty).sum() < FEWEST_TEXTS:
        raise TokgraphError(f"The encoder reads fewer than {FEWEST_TEXTS} of the student's texts.")
    return np.array(pile, object)[~empty], logits[~empty], nearness[~empty]


def _matching(model: Model, logits: np.ndarray, expected: np.ndarray) -> tuple[float, float]:
    """The scale and shift of the logits that bring their probabilities nearest to the expected."""

    def distance(values: np.ndarray) -> float:
        found = model.probabilities(values[0] * logits + values[1])
        return np.square(found - expected).sum(1).mean()

    start = {"initial_simplex": [[1, 0], [1.3, 0], [1, 0.5]], "maxfev": 60}
    found = minimize(
        distance, [1, 0], method="Nelder-Mead", bounds=[(0.1, 10), (-10, 10)], options=start
    )
    return float(found.x[0]), float(found.x[1])


def _least_margin(margin: np.ndarray, same: np.ndarray) -> float:
    """The lowest at which few enough answers change, counting one more for a text yet to come.

    That is conformal risk control (Angelopoulos et al. 2022). Unfamiliar texts have a margin of -1.
    """
    order = np.argsort(-margin, kind="stable")
    changed = (np.cumsum(~same[order]) + 1) / (len(margin) + 1)
    allowed = margin[order][(changed <= MOST_CHANGED) & (margin[order] >= 0)]
    return float(allowed[-1]) if len(allowed) else float(NEVER)
