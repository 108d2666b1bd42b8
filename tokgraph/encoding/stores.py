"""Feature stores: where features wait, so that no text is encoded twice. The caller passes one."""

import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Lock

import numpy as np
from cachetools import LRUCache

from tokgraph.base.errors import TokgraphError
from tokgraph.base.progress import in_chunks
from tokgraph.encoding.cache import FileCache
from tokgraph.encoding.encoder import Encoder, shared_encoder
from tokgraph.encoding.runtime import Runtime
from tokgraph.encoding.shards import read_keys, read_shard, write_features
from tokgraph.tokens.spec import EncoderSpec
from tokgraph.tokens.tokenizer import Tokens, shared_tokenizer

Features = dict[bytes, np.ndarray]  # by `Tokens.key`


class FeatureStore:
    """Keeps nothing between calls. The other stores fill in `find` and `add`."""

    def features(self, encoder: Encoder, texts: Sequence[Tokens]) -> list[np.ndarray]:
        """Each text's features, float16 [nodes, width]. Copies are encoded once."""
        keys = [text.key() for text in texts]
        found, new = self.gather(encoder, keys, texts)
        if new:
            self.add(encoder, new)
        return found

    def gather(
        self, encoder: Encoder, keys: list[bytes], texts: Sequence[Tokens]
    ) -> tuple[list[np.ndarray], Features]:
        """Each text's features, and those that had to be encoded. Adds nothing to the store."""
        found = self.find(encoder, keys)
        missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in found}
        new = dict(zip(missing, encoder(list(missing.values())), strict=True))
        found |= new
        return [found[key] for key in keys], new

    def find(self, encoder: Encoder, keys: Sequence[bytes]) -> Features:
        return {}

    def add(self, encoder: Encoder, features: Features) -> None:
        pass


class MemoryStore(FeatureStore):
    """The most recently used features, up to a number of bytes."""

    def __init__(self, size: int = 2 * 2**30) -> None:
        self._held: LRUCache = LRUCache(size, lambda rows: rows.nbytes)
        self._lock = Lock()

    def find(self, encoder: Encoder, keys: Sequence[bytes]) -> Features:
        with self._lock:
            held = {key: self._held.get((encoder.key, key)) for key in keys}
        return {key: rows for key, rows in held.items() if rows is not None}

    def add(self, encoder: Encoder, features: Features) -> None:
        with self._lock:  # copies, since a view would keep its whole batch alive
            self._held.update({(encoder.key, key): rows.copy() for key, rows in features.items()})

    def clear(self) -> None:
        with self._lock:
            self._held.clear()


class DiskStore(FeatureStore):
    """Shards in a cache folder. It also reads those in `outputs` that the same encoder made."""

    def __init__(self, folder: Path, outputs: Path | None = None) -> None:
        self.cache, self.outputs = FileCache(folder), outputs
        self._indexes: dict[str, dict[bytes, tuple[Path, int]]] = {}
        self._lock = Lock()

    def find(self, encoder: Encoder, keys: Sequence[bytes]) -> Features:
        wanted, found = defaultdict(list), {}
        with self._lock:
            index = self._index(encoder)
            for key in index.keys() & keys:
                wanted[index[key][0]].append((index[key][1], key))
        for path, places in wanted.items():
            rows, held = zip(*sorted(places), strict=True)
            with suppress(OSError, TokgraphError):  # evicted or damaged: encode those again
                found.update(dict(zip(held, read_shard(path, "features", rows), strict=True)))
                if path.parent != self.outputs:
                    os.utime(path)
        return found

    def add(self, encoder: Encoder, features: Features) -> None:
        keys, rows = list(features), list(features.values())
        self._keep(encoder, keys, lambda path: write_features(path, 0, keys, rows, encoder.about))

    def add_shard(self, encoder: Encoder, keys: Sequence[bytes], shard: Path) -> None:
        """A copy costs far less than compressing the features again."""
        self._keep(encoder, keys, partial(shutil.copyfile, shard))

    def _keep(self, encoder: Encoder, keys: Sequence[bytes], write: Callable) -> None:
        path = self.cache.path(encoder.key, b"".join(keys), ".parquet")
        gone = self.cache.add(path, write)
        with self._lock:
            index = self._index(encoder)
            if path.exists():
                index.update((key, (path, row)) for row, key in enumerate(keys))
            if gone:  # or the index would grow with the corpus, not with the cache
                self._indexes[encoder.key] = {k: at for k, at in index.items() if at[0] not in gone}

    def _index(self, encoder: Encoder) -> dict[bytes, tuple[Path, int]]:
        if encoder.key not in self._indexes:
            index = self._indexes[encoder.key] = {}
            for folder in filter(None, [self.cache.folder(encoder.key), self.outputs]):
                for path in sorted(folder.glob("*.parquet")):
                    with suppress(TokgraphError):
                        keys = read_keys(path, encoder.spec)
                        index.update((key, (path, row)) for row, key in enumerate(keys))
        return self._indexes[encoder.key]


def stream_features(
    texts: Sequence[str], spec: EncoderSpec, runtime: Runtime, store: FeatureStore
) -> Iterator[list[np.ndarray]]:
    """The texts' features, a chunk at a time."""
    for chunk in in_chunks(texts, "Encoding"):
        yield store.features(shared_encoder(spec, runtime), shared_tokenizer(spec)(chunk))
