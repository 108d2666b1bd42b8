"""Which texts to label next: uncertain ones, unlike each other (Zhdanov 2019)."""

import heapq
from collections.abc import Iterable
from typing import Generic, TypeVar

import numpy as np

from tokgraph.base.progress import in_chunks
from tokgraph.model.abstention import unit_rows
from tokgraph.model.predictor import Predictor
from tokgraph.protocol.splits import text_rank

# Candidates per suggestion. Many give variety, unless that takes in texts that are not uncertain.
FEWEST, MOST, POOL_SHARE = 3, 12, 1 / 6
T = TypeVar("T")


def suggest(
    predictor: Predictor, pile: Iterable[tuple[T, str]], n: int, exclude: Iterable[str] = ()
) -> list[T]:
    """At most `n` of the pile's items, each of which comes with its text.

    None has an empty text, a copy of another's, or one in `exclude`.
    """
    shortlist, known = Shortlist[T](n), {text_rank(text, 0) for text in exclude}
    keyed = ((item, text, text_rank(text, 0)) for item, text in pile)
    for chunk in in_chunks((entry for entry in keyed if entry[2] not in known), "Reading"):
        found = predictor.run([text for _, text, _ in chunk])
        margins, vectors = predictor.model.task.margin(found.logits), unit_rows(found.vectors)
        for row in np.flatnonzero(~found.empty):
            shortlist.add(chunk[row][0], chunk[row][2], margins[row], vectors[row])
    return shortlist.choose()


class Shortlist(Generic[T]):
    """The most uncertain texts of a stream, in memory that does not grow with it."""

    def __init__(self, n: int) -> None:
        self.n, self.n_seen = n, 0
        self._heap: list[tuple[float, int, bytes, tuple[T, np.ndarray]]] = []
        self._held: set[bytes] = set()

    def add(self, item: T, key: bytes, margin: float, vector: np.ndarray) -> None:
        """`key` is equal for copies of a text."""
        if key not in self._held:
            self.n_seen += 1
            self._held.add(key)
            heapq.heappush(self._heap, (-margin, -self.n_seen, key, (item, vector.copy())))
            if len(self._heap) > MOST * self.n:
                self._held.remove(heapq.heappop(self._heap)[2])

    def choose(self) -> list[T]:
        """The candidate at the heart of each of `n` clusters, the most uncertain first."""
        from sklearn.cluster import KMeans

        size = max(FEWEST * self.n, int(POOL_SHARE * self.n_seen))
        best = [entry[3] for entry in heapq.nlargest(size, self._heap)]
        if len(best) <= self.n:
            return [item for item, _ in best]
        vectors = np.stack([vector for _, vector in best])
        distances = KMeans(self.n, n_init=1, max_iter=20, random_state=0).fit_transform(vectors)
        chosen: list[int] = []
        for to_centre in distances.T:
            to_centre[chosen] = np.inf
            chosen.append(int(to_centre.argmin()))
        return [best[n][0] for n in sorted(chosen)]
