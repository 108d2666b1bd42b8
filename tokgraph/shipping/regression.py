"""Fitting a student's table to its teacher's outputs, by ridge regression.

A word's row is the sum of three parts: its own, one that it shares with the words of its stem, and
a linear map of the encoder's input embedding of it. The last gives a row to words that the pile
lacks. Once fitted, the three are added up, so that predicting is a look-up.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from tokgraph.exports.student import Student, Vocabulary, read_words
from tokgraph.exports.words import PATTERN, STEM
from tokgraph.model.abstention import unit_rows
from tokgraph.shipping.pile import words_of
from tokgraph.tokens.tokenizer import Backend

PENALTY = 1.0
PAIR_SCALE = EMBEDDING_SCALE = 0.7  # of these features, where a word's own is 1 on average
MOST_RANK = 128  # with more outputs than this, the table holds their principal components
MOST_BYTES = 40_000_000  # of the table with its words; the rarest make way
PSEUDO_COUNT = 0.5  # keeps a word that is rare everywhere from counting as familiar or as not
UNKNOWN = -1.0  # the log-ratio of a word that neither the pile nor the encoder has


class Lexicon:
    """What the encoder knows of words: which are common, and their input embeddings."""

    def __init__(self, backend: Backend, embeddings: np.ndarray) -> None:
        self._tokenizer, self._pieces = backend.tokenizer, dict[str, list[int]]()
        self.embeddings = EMBEDDING_SCALE * unit_rows(embeddings - embeddings.mean(0))
        tokens = self._tokenizer.decode_batch(
            [[n] for n in range(self._tokenizer.get_vocab_size())]
        )
        whole = (token.strip().lower() for token in tokens)
        words = dict.fromkeys(word for word in whole if re.fullmatch(PATTERN, word))
        # Vocabularies list their tokens about by frequency, after an alphabet of all scripts.
        self.words = sorted(words, key=lambda word: len(word) == 1 and not word.isascii())

    def pieces(self, words: list[str]) -> sparse.csr_array:
        """How often each word has each token. [words, tokens]."""
        new = [word for word in words if word not in self._pieces]
        found = self._tokenizer.encode_batch_fast([f" {w}" for w in new], add_special_tokens=False)
        self._pieces.update(zip(new, (encoding.ids for encoding in found), strict=True))
        ids = [self._pieces[word] for word in words]
        columns = np.fromiter(chain.from_iterable(ids), int)
        return _counted(columns, np.array(list(map(len, ids))), len(self.embeddings))

    def shares(self, words: list[str]) -> np.ndarray:
        """Of each word in language at large, by Zipf's law."""
        ranks = {word: rank for rank, word in enumerate(self.words)}
        found = np.array([ranks.get(word, len(ranks)) for word in words])
        return 1 / (found + 50) / np.log(len(ranks) / 50 + 2)


def fit_student(texts: Sequence[str], targets: np.ndarray, lexicon: Lexicon) -> Student:
    """`targets` is [texts, outputs]. The student has no thresholds yet."""
    bias = targets.mean(0)
    head = np.linalg.svd(targets - bias, full_matrices=False)[2][:MOST_RANK]
    vocabulary = _vocabulary(texts, lexicon, MOST_BYTES // (2 * len(head) + 16))
    words, n_words = vocabulary.words, len(vocabulary.words)
    rows = vocabulary.rows(read_words(list(texts)))
    singles = _counted(rows.words, rows.counts, n_words)
    pairs = _counted(rows.pairs, rows.counts, len(vocabulary))[:, n_words:]

    seen = singles.sum(0)
    rarity = np.log(2 + len(texts) / (1 + seen))
    weighted = sparse.diags_array(rarity / np.average(rarity, weights=seen), dtype=np.float32)
    stems = np.unique([word[:STEM] for word in words], return_inverse=True)[1]
    own = sparse.hstack(
        [weighted, weighted @ _counted(stems, np.ones_like(stems), n_words)]
    ).tocsr()
    pieces = weighted @ lexicon.pieces(words)
    per_text = sparse.diags_array(rows.counts.clip(min=1) ** -0.5, dtype=np.float32)
    singles, pairs = per_text @ singles, PAIR_SCALE * per_text @ pairs

    embedded = singles @ pieces @ lexicon.embeddings
    dual = _ridge([embedded, singles @ own, pairs], (targets - bias) @ head.T)
    word_rows = pieces @ (lexicon.embeddings @ (embedded.T @ dual)) + own @ (
        (singles @ own).T @ dual
    )
    table = np.concatenate([word_rows, PAIR_SCALE * pairs.T @ dual]).astype(np.float16)
    familiarity = _familiarity(seen, seen.sum() * lexicon.shares(words))
    floats = (np.array(part, np.float32) for part in (head, bias, familiarity, 0, 0))
    return Student(vocabulary, table, *floats)


def _familiarity(seen: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The log-ratio of each word's count to that in language at large, and last an unknown one's.

    The mean over the pile is taken off, with each word counted as if it were new.
    """
    ratio, as_new = (
        np.log((counts + PSEUDO_COUNT) / (expected + PSEUDO_COUNT))
        for counts in (seen, (seen - 1).clip(min=0))
    )
    return np.append(ratio, UNKNOWN) - np.average(as_new, weights=seen)


def _vocabulary(texts: Sequence[str], lexicon: Lexicon, most_rows: int) -> Vocabulary:
    split = list(map(words_of, texts))
    own = [word for word, _ in Counter(chain.from_iterable(split)).most_common()]
    wanted = dict.fromkeys([*own, *(word[:STEM] for word in own), *lexicon.words])
    place = {word: n for n, word in enumerate(list(wanted)[: most_rows // 2])}
    pairs = Counter(chain.from_iterable(pairwise(map(place.get, words)) for words in split))
    known = [pair for pair, _ in pairs.most_common() if None not in pair]
    return Vocabulary(
        list(place), np.array(known[: most_rows - len(place)], np.int32).reshape(-1, 2)
    )


def _counted(columns: np.ndarray, counts: np.ndarray, width: int) -> sparse.csr_array:
    """How often each row names each column, where row n has the next `counts[n]`. -1 is none."""
    rows, known = np.repeat(np.arange(len(counts)), counts), columns >= 0
    ones = np.ones(known.sum(), np.float32)
    return sparse.csr_array((ones, (rows[known], columns[known])), (len(counts), width))


def _ridge(blocks: list, targets: np.ndarray) -> np.ndarray:
    """Dual coefficients: a block of features, [texts, some], has the weights `block.T @ dual`."""

    def product(flat: np.ndarray) -> np.ndarray:
        dual = flat.reshape(targets.shape)
        return sum((block @ (block.T @ dual) for block in blocks), PENALTY * dual).ravel()

    system = LinearOperator((targets.size, targets.size), product, dtype=np.float32)
    solution, _ = cg(system, targets.astype(np.float32).ravel(), rtol=0.005, maxiter=200)
    return solution.reshape(targets.shape)
