"""The unlabelled texts most worth labelling, from a stream of any length."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from tokgraph.base.progress import progress
from tokgraph.encoding.tokens import SHARD_TEXTS
from tokgraph.learning.graphs import TokenGraphs
from tokgraph.learning.selection import Shortlist
from tokgraph.learning.splits import text_rank
from tokgraph.learning.vectors import mean_vectors
from tokgraph.model import Model
from tokgraph.token_encoder import Keep, loaded

T = TypeVar("T")


def suggest(
    model: Model,
    items: Iterable[T],
    text_of: Callable[[T], str],
    n: int,
    exclude: Iterable[str] = (),
    keep: Keep = None,
) -> list[T]:
    """At most `n` items, with no empty text, no two copies of one, and none in `exclude`."""
    encoder, shortlist = loaded(model.encoder), Shortlist[T](n)
    known = {text_rank(text, 0) for text in exclude}
    keyed: Iterator[tuple[T, bytes]] = ((item, text_rank(text_of(item), 0)) for item in items)
    new = (pair for pair in keyed if pair[1] not in known)
    with progress("Reading") as bar:
        while chunk := list(islice(new, SHARD_TEXTS)):
            some, keys = map(list, zip(*chunk, strict=True))
            features = encoder.encode(encoder.tokenizer([text_of(item) for item in some]), keep)
            logits = model.logits(TokenGraphs.from_features(features, model.n_hops))
            shortlist.add(some, keys, logits, mean_vectors(features, model.encoder))
            bar.update(len(chunk))
    return shortlist.choose()
