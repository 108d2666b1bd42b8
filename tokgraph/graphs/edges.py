"""Which tokens are linked, and the Parquet shards that hold those links."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa

from tokgraph.encoding.shards import list_column, shard_path, write_shard
from tokgraph.tokens.parquet import SHARD_TEXTS
from tokgraph.tokens.tokenizer import Tokens


@lru_cache(maxsize=1024)
def window_edges(n_tokens: int, n_hops: int) -> np.ndarray:
    """Link tokens at most `n_hops` apart, in both directions. Shape [edges, 2]: source, target."""
    source = np.repeat(np.arange(n_tokens), 2 * n_hops + 1)
    target = source + np.tile(np.arange(-n_hops, n_hops + 1), n_tokens)
    linked = (target >= 0) & (target < n_tokens) & (target != source)
    edges = np.stack([source[linked], target[linked]], axis=1).astype(np.int32)
    edges.flags.writeable = False  # every text of this length shares the array
    return edges


def write_edge_shards(shards: Iterable[list[Tokens]], n_hops: int, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, texts in enumerate(shards):
        edges = list_column([window_edges(text.n_nodes, n_hops) for text in texts])
        table = pa.table({"id": np.arange(len(texts)) + number * SHARD_TEXTS, "edges": edges})
        write_shard(shard_path(folder, number), [table], {"n_hops": n_hops})
