"""The embedding loop: tokens in, a folder of feature shards out."""

from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import torch

from tokgraph.base.files import atomic_file
from tokgraph.base.progress import progress
from tokgraph.encoding.encoder import Encoder
from tokgraph.encoding.shards import shard_path, write_features
from tokgraph.encoding.stores import DiskStore
from tokgraph.tokens.parquet import SHARD_TEXTS
from tokgraph.tokens.tokenizer import Tokens


def embed_shard(
    encoder: Encoder, store: DiskStore, folder: Path, number: int, texts: list[Tokens]
) -> int:
    """Write one feature shard. Returns how many texts were encoded."""
    keys = [text.key() for text in texts]
    features, new = store.gather(encoder, keys, texts)
    with atomic_file(shard_path(folder, number)) as draft:
        write_features(draft, number * SHARD_TEXTS, keys, features, encoder.about)
        if new:
            store.add_shard(encoder, keys, draft)
    return len(new)


def embed(
    encoder: Encoder, store: DiskStore, shards: Iterable[list[Tokens]], n_texts: int, folder: Path
) -> int:
    """Write one feature shard per list of texts. Returns how many texts were encoded.

    Each shard has a thread, so reading tokens, the forward pass, copies and compression overlap.
    """
    n_encoded = 0
    # One writer keeps up with a CPU. A GPU needs all the cores to compress for it.
    n_threads = 2 if encoder.device == "cpu" else max(2, torch.get_num_threads())
    jobs: deque[tuple[Future[int], int]] = deque()

    def finish_one() -> int:
        job, size = jobs.popleft()
        encoded = job.result()
        bar.update(size)
        return encoded

    with ThreadPoolExecutor(n_threads) as threads, progress("Encoding", n_texts) as bar:
        for number, texts in enumerate(shards):
            n_encoded += finish_one() if len(jobs) == n_threads else 0
            job = threads.submit(embed_shard, encoder, store, folder, number, texts)
            jobs.append((job, len(texts)))
        return n_encoded + sum(finish_one() for _ in range(len(jobs)))
