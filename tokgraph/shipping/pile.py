"""Which unlabelled texts a student learns from. No torch, so that mistakes show soon."""

import hashlib
import re
from collections.abc import Iterable

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import count
from tokgraph.exports.student import MOST_CHARS
from tokgraph.exports.words import PATTERN

FEWEST_TEXTS, MOST_TEXTS = 100, 100_000


def drawn_pile(texts: Iterable[str], notes: list[str]) -> list[str]:
    """Distinct texts, in a shuffled order that does not depend on the given one.

    A copy among the held-out texts would make the student look surer than it is.
    """
    by_words = {" ".join(words_of(text)): text for text in sorted(texts)}
    by_words.pop("", None)
    if len(by_words) < FEWEST_TEXTS:
        raise TokgraphError(
            f"A student needs at least {FEWEST_TEXTS} different texts, and better some thousands, "
            f"but got {count(len(by_words), 'text')}."
        )
    if len(by_words) > MOST_TEXTS:
        notes.append(f"The student learns from {MOST_TEXTS:,} of the {len(by_words):,} texts.")
    order = sorted(by_words, key=lambda words: hashlib.sha256(words.encode()).digest())
    return [by_words[words] for words in order[:MOST_TEXTS]]


def words_of(text: str) -> list[str]:
    """The words that the student reads, as strings."""
    return re.findall(PATTERN, text[:MOST_CHARS].lower())
