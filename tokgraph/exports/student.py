"""The student: a table with a row for each word, and for each pair of neighbours in its pile.

A text's outputs are the sum of its rows over the root of its length, through one linear layer.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from tokgraph.exports.words import KeyTable, Words, split_words

WORDS_FILE, ARRAYS_FILE = "student-words.txt", "student.safetensors"
MOST_CHARS = 2000  # of a text; about as many as the full model reads


class Rows(NamedTuple):
    """Each word's row in the table, and that of the pair that it ends; -1 where there is none."""

    words: np.ndarray
    pairs: np.ndarray
    counts: np.ndarray  # of each text's words


class Vocabulary:
    """`pairs` holds two places in `words` for each pair. Their rows follow the words'."""

    def __init__(self, words: list[str], pairs: np.ndarray) -> None:
        self.words, self.pairs = words, pairs
        found = split_words(words)
        if (found.counts != 1).any():
            raise ValueError(f"{WORDS_FILE} should have one word a line.")
        if pairs.dtype.kind != "i" or ((pairs < 0) | (pairs >= len(words))).any():
            raise ValueError(f"{ARRAYS_FILE} has pairs of words that are not listed.")
        self._words, self._pairs = KeyTable(found.keys), KeyTable(self._pair_keys(*pairs.T))

    def __len__(self) -> int:
        return len(self.words) + len(self.pairs)

    def rows(self, found: Words) -> Rows:
        words = self._words.find(found.keys)
        unknown = np.flatnonzero(words < 0)
        words[unknown] = self._words.find(found.stems[unknown])
        pairs = self._pairs.find(self._pair_keys(_previous(words, found.counts), words))
        return Rows(words, np.where(pairs < 0, -1, pairs + len(self.words)), found.counts)

    def _pair_keys(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return (first.astype(np.int64) * (len(self.words) + 1) + second).view(np.uint64)


def _previous(words: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The word before each word, or -1 at the start of a text."""
    before = np.roll(words, 1)
    before[(counts.cumsum() - counts)[counts > 0]] = -1
    return before


def read_words(texts: list[str]) -> Words:
    is_short = max(map(len, texts), default=0) <= MOST_CHARS
    return split_words(texts if is_short else [text[:MOST_CHARS] for text in texts])


class Guesses(NamedTuple):
    """A student's outputs, with one row per text."""

    logits: np.ndarray
    nearness: np.ndarray  # what it expects of `TrustScale.closeness`
    familiarity: np.ndarray  # how much likelier its words are in the pile than elsewhere


@dataclass(eq=False)
class Student:
    vocabulary: Vocabulary
    table: np.ndarray  # float16 [rows, rank]
    head: np.ndarray  # [rank, classes + 1]: the logits, then the nearness
    bias: np.ndarray  # [classes + 1]
    familiarity: np.ndarray  # of each word, and last of an unknown one
    # It passes on a text that falls below either.
    least_margin: np.ndarray
    least_familiarity: np.ndarray

    def __call__(self, found: Words) -> Guesses:
        words, pairs, counts = self.vocabulary.rows(found)
        rows, starts = np.where(pairs < 0, words, pairs), counts.cumsum() - counts
        sums = np.zeros((len(counts), self._rows.shape[1]), np.float32)
        # The first words of all texts, then the second: numpy's reduceat takes twice as long.
        order = np.argsort(-counts, kind="stable")
        longer, starts = np.bincount(counts)[:0:-1].cumsum()[::-1], starts[order]
        for place, n_texts in enumerate(longer.tolist()):
            sums[:n_texts] += self._rows.take(rows.take(starts[:n_texts] + place), 0)
        sums = sums.take(np.argsort(order), 0) / np.sqrt(counts.clip(min=1), dtype="f")[:, None]
        outputs = sums[:, :-1] @ self.head + self.bias
        return Guesses(outputs[:, :-1], outputs[:, -1], np.where(counts, sums[:, -1], -np.inf))

    @cached_property
    def _rows(self) -> np.ndarray:
        """With familiarity as a last column, and a last row for an unknown word.

        A pair's row has its second word's added, so that each word of a text needs one look-up.
        """
        n_words, rows = len(self.vocabulary.words), np.pad(self.table.astype(np.float32), (0, 1))
        rows[:n_words, -1], rows[-1, -1] = self.familiarity[:-1], self.familiarity[-1]
        rows[n_words:-1] += rows[self.vocabulary.pairs[:, 1]]
        return rows

    def save(self, folder: Path) -> None:
        (folder / WORDS_FILE).write_bytes("\n".join(self.vocabulary.words).encode())
        arrays = {name: getattr(self, name) for name in _ARRAYS} | {"pairs": self.vocabulary.pairs}
        content = safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})
        (folder / ARRAYS_FILE).write_bytes(content)

    @classmethod
    def load(cls, words: Path, arrays: Path, n_classes: int) -> "Student":
        found = safetensors.numpy.load(arrays.read_bytes())
        vocabulary = Vocabulary(words.read_bytes().decode().split("\n"), found.pop("pairs"))
        rank, n_outputs = len(found["head"]), n_classes + 1
        shapes = [(len(vocabulary), rank), (rank, n_outputs), (n_outputs,)]
        shapes += [(len(vocabulary.words) + 1,), (), ()]
        if any(found[name].shape != shape for name, shape in zip(_ARRAYS, shapes, strict=True)):
            raise ValueError(f"{ARRAYS_FILE} does not fit the model.")
        if not all(np.isfinite(array).all() for array in found.values()):
            raise ValueError(f"{ARRAYS_FILE} holds values that are not finite.")
        return cls(vocabulary, **found)


_ARRAYS = "table", "head", "bias", "familiarity", "least_margin", "least_familiarity"
