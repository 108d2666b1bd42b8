"""Splitting many texts into words at once, in numpy, for the student.

The encoder's tokenizer alone would take ten times as long as all that the student does. Here a
word is never a Python string: it is a hash, read off the running sum over the joined texts.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

# A word is a run of letters and digits in lower case. Any other character but a space is a word by
# itself, and so is each one from U+2E80 on, where scripts have no spaces.
PATTERN = r"[^\W_\u2e80-\U0010ffff]+|\S"
STEM = 5  # letters, by which a word that is not known is looked up again
_SPACE, _LETTER, _SINGLE = range(3)
_BASE = 0x9E3779B97F4A7C15  # odd, and so invertible modulo 2**64
_MOST_CHARS = 2**16  # at once, which stay in the CPU's cache


class Words(NamedTuple):
    """The words of some texts, end to end."""

    keys: np.ndarray  # uint64 [words]
    stems: np.ndarray  # the same, of each word's first `STEM` letters
    counts: np.ndarray  # of each text's words


def split_words(texts: Sequence[str]) -> Words:
    """As `re.findall(PATTERN, text.lower())` for each text, with a hash for each word."""
    joined = " ".join(["", *texts, ""])
    if len(joined) > _MOST_CHARS and len(texts) > 1:
        halves = split_words(texts[: len(texts) // 2]), split_words(texts[len(texts) // 2 :])
        return Words(*map(np.concatenate, zip(*halves, strict=True)))
    lowered = joined.lower()
    if len(lowered) != len(joined):  # "İ" becomes two characters
        return split_words([text.lower() for text in texts])
    codes = np.frombuffer(lowered.encode("utf-32-le"), np.uint32)
    kinds = _kinds(0x80 if lowered.isascii() else 0x3002).take(codes, mode="clip")
    # Whether a word can end between each character and the next.
    apart = (kinds[:-1] != _LETTER) | (kinds[1:] != _LETTER)
    starts = np.flatnonzero(apart & (kinds[1:] != _SPACE)) + 1
    stops = np.flatnonzero(apart & (kinds[:-1] != _SPACE)) + 1
    powers, inverses = _powers(max(_MOST_CHARS, 1 << len(codes).bit_length()))
    sums = (codes * powers[: len(codes)]).cumsum()
    before, back = sums[starts - 1], inverses[starts]
    keys, stems = (
        (sums[end - 1] - before) * back for end in (stops, stops.clip(max=starts + STEM))
    )
    ends = (np.fromiter(map(len, texts), int, len(texts)) + 1).cumsum()
    return Words(keys, stems, np.diff(np.searchsorted(starts, ends), prepend=0))


class KeyTable:
    """Finds many keys' places at once, by open addressing."""

    def __init__(self, keys: np.ndarray) -> None:
        self._bits = (8 * len(keys) + 1).bit_length()  # sparse, so that most look-ups take one step
        self._keys = np.append(keys, np.uint64(0))  # where -1 leads
        self._places = np.full(2**self._bits, -1, np.int32)
        waiting, slots = np.arange(len(keys)), self._slots(keys)
        while len(waiting):
            free = self._places[slots] < 0
            self._places[slots[free]] = waiting[free]
            beaten = self._keys[self._places[slots]] != keys[waiting]
            waiting, slots = waiting[beaten], (slots[beaten] + 1) % len(self._places)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Each key's place among those of the table, or -1."""
        slots = self._slots(keys)
        places = self._places.take(slots).astype(np.intp)
        waiting = np.flatnonzero((places >= 0) & (self._keys.take(places) != keys))
        while len(waiting):
            slots[waiting] += 1
            places[waiting] = found = self._places.take(slots[waiting], mode="wrap")
            waiting = waiting[(found >= 0) & (self._keys.take(found) != keys[waiting])]
        return places

    def _slots(self, keys: np.ndarray) -> np.ndarray:
        return ((keys * np.uint64(_BASE)) >> np.uint64(64 - self._bits)).view(np.int64)


@lru_cache
def _kinds(size: int) -> np.ndarray:
    """Of the first characters. The last stands for all later ones; U+3000 is the last space."""
    word, characters = re.compile(PATTERN), map(chr, range(size))
    kinds = (
        _SPACE if char.isspace() else _LETTER if word.fullmatch(char * 2) else _SINGLE
        for char in characters
    )
    return np.fromiter(kinds, np.uint8)


@lru_cache(maxsize=4)
def _powers(size: int) -> tuple[np.ndarray, ...]:
    bases = _BASE, pow(_BASE, -1, 2**64)
    return tuple(np.full(size, base, np.uint64).cumprod() for base in bases)
