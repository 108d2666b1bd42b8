"""The embedding loop: tokens in, a folder of feature shards out."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import torch

from tokgraph.base.files import atomic_file
from tokgraph.base.progress import progress
from tokgraph.encoding.cache import ShardCache
from tokgraph.encoding.device import best_device, best_precision
from tokgraph.encoding.encoder import Encoder
from tokgraph.encoding.shards import feature_groups, shard_path, write_shard
from tokgraph.encoding.spec import EncoderSpec
from tokgraph.encoding.tokens import SHARD_TEXTS, Tokens
from tokgraph.imports import fingerprint

# In the cache's key, so that a fix to the forward pass is never answered from the cache.
ENCODER_FILES = ("encoder.py", "batches.py", "packing.py", "linears.py")
Loader = Callable[[EncoderSpec], Encoder]


class Embedder:
    """Makes shards, loading the encoder only if some text is not in the cache."""

    def __init__(self, spec: EncoderSpec, load: Loader = Encoder) -> None:
        self.spec, self._load, self._lock = spec, load, Lock()
        self.about: dict[str, Any] = {
            "encoder": spec.to_dict(),
            "device": best_device().type,
            "precision": best_precision(spec),
        }
        code = fingerprint(Path(__file__).with_name(name) for name in ENCODER_FILES)
        self.cache = ShardCache({**self.about, "code": code})
        self._encoder: Encoder | None = None

    def features(self, texts: list[Tokens]) -> tuple[list[np.ndarray], dict[bytes, np.ndarray]]:
        """Each text's features, and by their keys those that had to be encoded."""
        return self._features([text.key() for text in texts], texts)

    def kept_features(self, texts: list[Tokens]) -> list[np.ndarray]:
        """Also leaves the new ones in the cache, if it has room."""
        features, new = self.features(texts)
        if new:
            groups = feature_groups(0, list(new), list(new.values()))
            self.cache.add(list(new), lambda draft: write_shard(draft, groups, self.about))
        return features

    def write_shard(self, folder: Path, number: int, texts: list[Tokens]) -> int:
        """The shard function, here and on a cluster. Returns how many texts were encoded."""
        keys = [text.key() for text in texts]
        features, new = self._features(keys, texts)
        with atomic_file(shard_path(folder, number)) as draft:
            write_shard(draft, feature_groups(number * SHARD_TEXTS, keys, features), self.about)
            if new:
                self.cache.add_copy(keys, draft)
        return len(new)

    def _features(
        self, keys: list[bytes], texts: list[Tokens]
    ) -> tuple[list[np.ndarray], dict[bytes, np.ndarray]]:
        found, new = self.cache.find(keys), {}
        if missing := {k: text for k, text in zip(keys, texts, strict=True) if k not in found}:
            with self._lock:
                self._encoder = self._encoder or self._load(self.spec)
            new = dict(zip(missing, self._encoder(list(missing.values())), strict=True))
        return [found[key] if key in found else new[key] for key in keys], new


def embed(
    spec: EncoderSpec,
    shards: Iterable[list[Tokens]],
    n_texts: int,
    folder: Path,
    load: Loader = Encoder,
) -> int:
    """Write one feature shard per list of texts. Returns how many texts were encoded.

    Each shard has a thread, so reading tokens, the forward pass, copies and compression overlap.
    """
    embedder, n_encoded = Embedder(spec, load), 0
    # One writer keeps up with a CPU. A GPU needs all the cores to compress for it.
    n_threads = 2 if best_device().type == "cpu" else max(2, torch.get_num_threads())
    jobs: deque[tuple[Future[int], int]] = deque()

    def finish_one() -> int:
        job, size = jobs.popleft()
        encoded = job.result()
        bar.update(size)
        return encoded

    with ThreadPoolExecutor(n_threads) as threads, progress("Encoding", n_texts) as bar:
        for number, texts in enumerate(shards):
            n_encoded += finish_one() if len(jobs) == n_threads else 0
            jobs.append((threads.submit(embedder.write_shard, folder, number, texts), len(texts)))
        return n_encoded + sum(finish_one() for _ in range(len(jobs)))
