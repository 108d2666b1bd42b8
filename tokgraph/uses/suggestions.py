"""Which texts to label next: uncertain ones, each of which stands for many other uncertain ones."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from tokgraph.base.progress import in_chunks
from tokgraph.model.abstention import unit_rows
from tokgraph.model.predictor import Predictor
from tokgraph.protocol.splits import text_rank

# Candidates per suggestion. Many give variety, unless that takes in texts that are not uncertain.
FEWEST, MOST, CANDIDATE_SHARE = 3, 12, 1 / 6
COVERED, COVERED_SHARE = (2500, 8000), 1 / 2  # the uncertain texts that suggestions stand for
MOST_KNOWN, KNOWN_WEIGHT = 2000, 0.6  # how far a labelled text already stands for those near it
RANDOM_EVERY = 8  # hard texts say nothing about accuracy, so some are a sample of the pile
T = TypeVar("T")


def suggest(
    predictor: Predictor, pile: Iterable[tuple[T, str]], n: int, exclude: Sequence[str] = ()
) -> list[tuple[T, bool]]:
    """At most `n` of the pile's items, and whether each was drawn at random.

    Each item of the pile comes with its text. None that is chosen has an empty text, a copy of
    another's, or one in `exclude`.
    """
    uncertain = Shortlist[T](int(np.clip(2 * MOST * n, *COVERED)))
    drawn, total = Shortlist[T](n // RANDOM_EVERY), np.zeros(1, np.float32)
    known = {text_rank(text, 0) for text in exclude}
    keyed = ((item, text, text_rank(text, 0)) for item, text in pile)
    for chunk in in_chunks((entry for entry in keyed if entry[2] not in known), "Reading"):
        found = predictor.run([text for _, text, _ in chunk])
        margins = predictor.model.task.margin(found.logits, found.probabilities)
        if scale := predictor.model.trust_scale:  # off-topic texts are uncertain, and teach nothing
            margins = np.where(scale.is_off_topic(found.vectors), np.inf, margins)
        vectors = unit_rows(found.vectors)
        total = total + vectors.sum(0)
        for row in np.flatnonzero(~found.empty):
            item, _, key = chunk[row]
            uncertain.add(margins[row], candidate := Candidate(key, item, vectors[row].copy()))
            drawn.add(int.from_bytes(key[-8:]), candidate)

    at_random = {one.key: one.item for one in drawn.lowest()}
    hardest = [one for one in uncertain.lowest() if one.key not in at_random]
    n_candidates = int(np.clip(CANDIDATE_SHARE * uncertain.n_seen, FEWEST * n, MOST * n))
    hardest = hardest[: max(n_candidates, int(COVERED_SHARE * uncertain.n_seen))]
    places: Iterable[int] = range(len(hardest))
    if len(hardest) > n - len(at_random):
        labelled = predictor.run(list(exclude[-MOST_KNOWN:]))
        vectors, earlier = (
            unit_rows(unit_rows(some) - total / uncertain.n_added)
            for some in (np.stack([one.vector for one in hardest]), labelled.vectors)
        )
        covered = KNOWN_WEIGHT * (vectors @ earlier[~labelled.empty].T).max(1, initial=0)
        places = _covering(vectors, covered, n_candidates, n - len(at_random))
    chosen = [(hardest[place].item, False) for place in sorted(places)]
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
        self.size, self.n_added, self.n_seen = (
            size,
            0,
            0,
        )  # the last leaves out copies that it holds
        self._heap: list[tuple[float, int, Candidate[T]]] = []
        self._held: set[bytes] = set()

    def add(self, score: float, candidate: Candidate[T]) -> None:
        self.n_added += 1
        if candidate.key not in self._held:
            self.n_seen += 1
            self._held.add(candidate.key)
            heapq.heappush(self._heap, (-score, -self.n_seen, candidate))
            if len(self._heap) > self.size:
                self._held.remove(heapq.heappop(self._heap)[2].key)

    def lowest(self) -> list[Candidate[T]]:
        return [entry[2] for entry in sorted(self._heap, reverse=True)]


def _covering(vectors: np.ndarray, covered: np.ndarray, n_candidates: int, n: int) -> list[int]:
    """`n` of the first vectors, such that all are near one: facility location, by lazy greedy.

    `covered` is how near each is to one already. The earlier a vector comes, the more it counts.
    """
    cosines = vectors[:n_candidates] @ vectors.T
    weights = np.linspace(1, 0, len(vectors), endpoint=False, dtype=np.float32)
    gains = [(-np.inf, place) for place in range(len(cosines))]  # upper bounds, as a heap
    chosen: list[int] = []
    while len(chosen) < n:
        place = heapq.heappop(gains)[1]
        gain = float((cosines[place] - covered).clip(min=0) @ weights)
        if gains and gain < -gains[0][0]:
            heapq.heappush(gains, (-gain, place))
        else:
            chosen.append(place)
            covered = np.maximum(covered, cosines[place])
    return chosen
