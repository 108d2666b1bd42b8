"""The embedding loop: tokens in, a folder of feature shards out."""

import hashlib
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tokgraph.encoding import encoder
from tokgraph.encoding.cache import ShardCache
from tokgraph.encoding.device import best_device, best_precision
from tokgraph.encoding.shards import feature_groups, shard_path, write_shard
from tokgraph.encoding.spec import EncoderSpec
from tokgraph.encoding.tokens import SHARD_TEXTS, Tokens
from tokgraph.files import atomic_file
from tokgraph.progress import progress


class Embedder:
    """Makes shards, loading the encoder only if some text is not in the cache."""

    def __init__(self, spec: EncoderSpec) -> None:
        self.spec = spec
        self.about: dict[str, Any] = {
            "encoder": spec.to_dict(),
            "device": best_device().type,
            "precision": best_precision(spec),
        }
        # The encoder's code is in the key so that a fix to it is never answered from the cache.
        code = hashlib.sha256(Path(encoder.__file__).read_bytes()).hexdigest()
        self.cache = ShardCache({**self.about, "code": code})
        self.n_encoded = 0

    @cached_property
    def encoder(self) -> encoder.Encoder:
        return encoder.Encoder(self.spec)

    def features(self, texts: list[Tokens]) -> tuple[list[np.ndarray], bool]:
        """Each text's features, and whether any had to be encoded."""
        keys = [text.key() for text in texts]
        found = self.cache.find(keys)
        missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in found}
        if missing:
            found.update(zip(missing, self.encoder(list(missing.values())), strict=True))
            self.n_encoded += len(missing)
        return [found[key] for key in keys], bool(missing)

    def write(
        self, folder: Path, number: int, texts: list[Tokens], features: list[np.ndarray], new: bool
    ) -> None:
        keys, path = [text.key() for text in texts], shard_path(folder, number)
        with atomic_file(path) as draft:
            write_shard(draft, feature_groups(number * SHARD_TEXTS, keys, features), self.about)
            if new:
                self.cache.add(draft, keys)


def embed(spec: EncoderSpec, shards: Iterable[list[Tokens]], n_texts: int, folder: Path) -> int:
    """Write one feature shard per list of texts. Returns how many texts were encoded."""
    embedder = Embedder(spec)
    # One writer keeps up with a CPU. A GPU needs all the cores to compress for it.
    n_writers = 1 if best_device().type == "cpu" else torch.get_num_threads()
    writing: deque[Future[None]] = deque()
    with ThreadPoolExecutor(n_writers) as writers, progress("Encoding", n_texts) as bar:
        for number, texts in enumerate(shards):
            features, new = embedder.features(texts)
            if len(writing) == n_writers:
                writing.popleft().result()
            writing.append(writers.submit(embedder.write, folder, number, texts, features, new))
            del features
            bar.update(len(texts))
        for job in writing:
            job.result()
    return embedder.n_encoded
