"""Which texts to label next: uncertain ones, unlike each other (Zhdanov 2019)."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from tokgraph.base.progress import in_chunks
from tokgraph.model.abstention import unit_rows
from tokgraph.model.predictor import Predictor
from tokgraph.protocol.splits import text_rank

# Candidates per suggestion. Many give variety, unless that takes in texts that are not uncertain.
FEWEST, MOST, POOL_SHARE = 3, 12, 1 / 6
RANDOM_EVERY = 8  # hard texts say nothing about accuracy, so some are a sample of the pile
T = TypeVar("T")


def suggest(
    predictor: Predictor, pile: Iterable[tuple[T, str]], n: int, exclude: Iterable[str] = ()
) -> list[tuple[T, bool]]:
    """At most `n` of the pile's items, and whether each was drawn at random.

    Each item of the pile comes with its text. None that is chosen has an empty text, a copy of
    another's, or one in `exclude`.
    """
    uncertain, drawn = Shortlist[T](MOST * n), Shortlist[T](n // RANDOM_EVERY)
    known = {text_rank(text, 0) for text in exclude}
    keyed = ((item, text, text_rank(text, 0)) for item, text in pile)
    for chunk in in_chunks((entry for entry in keyed if entry[2] not in known), "Reading"):
        found = predictor.run([text for _, text, _ in chunk])
        margins, vectors = (
            predictor.model.task.margin(found.logits, found.probabilities),
            unit_rows(found.vectors),
        )
        for row in np.flatnonzero(~found.empty):
            item, _, key = chunk[row]
            uncertain.add(margins[row], candidate := Candidate(key, item, vectors[row].copy()))
            drawn.add(int.from_bytes(key[-8:]), candidate)

    at_random = {one.key: one.item for one in drawn.lowest()}
    candidates = [one for one in uncertain.lowest() if one.key not in at_random]
    candidates = candidates[: max(FEWEST * n, int(POOL_SHARE * uncertain.n_seen))]
    chosen = [(item, False) for item in _varied(candidates, n - len(at_random))]
    # Spread through the sheet, so that one filled in only partly has its share of them.
    for place, item in enumerate(at_random.values(), 1):
        chosen.insert(place * RANDOM_EVERY - 1, (item, True))
    return chosen


@dataclass
class Candidate(Generic[T]):
    key: bytes  # equal for copies of a text
    item: T
    vector: np.ndarray


class Shortlist(Generic[T]):
    """The candidates with the lowest scores, in memory that does not grow with the stream."""

    def __init__(self, size: int) -> None:
        self.size, self.n_seen = size, 0
        self._heap: list[tuple[float, int, Candidate[T]]] = []
        self._held: set[bytes] = set()

    def add(self, score: float, candidate: Candidate[T]) -> None:
        if candidate.key not in self._held:
            self.n_seen += 1
            self._held.add(candidate.key)
            heapq.heappush(self._heap, (-score, -self.n_seen, candidate))
            if len(self._heap) > self.size:
                self._held.remove(heapq.heappop(self._heap)[2].key)

    def lowest(self) -> list[Candidate[T]]:
        return [entry[2] for entry in sorted(self._heap, reverse=True)]


def _varied(candidates: list[Candidate[T]], n: int) -> list[T]:
    """The candidate at the heart of each of `n` clusters, in the order given."""
    from sklearn.cluster import KMeans

    if len(candidates) <= n:
        return [one.item for one in candidates]
    vectors = np.stack([one.vector for one in candidates])
    distances = KMeans(n, n_init=1, max_iter=20, random_state=0).fit_transform(vectors)
    chosen: list[int] = []
    for to_centre in distances.T:
        to_centre[chosen] = np.inf
        chosen.append(int(to_centre.argmin()))
    return [candidates[place].item for place in sorted(chosen)]
