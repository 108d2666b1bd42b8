"""Texts to token features in memory, for Python programs and the commands."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from threading import Lock
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from tokgraph.base.progress import progress
from tokgraph.encoding.device import best_precision
from tokgraph.encoding.embedding import Embedder
from tokgraph.encoding.encoder import Encoder
from tokgraph.encoding.source import resolve_encoder
from tokgraph.encoding.spec import EncoderSpec
from tokgraph.encoding.tokenizer import TokenCounts, Tokenizer
from tokgraph.encoding.tokens import SHARD_TEXTS, Tokens
from tokgraph.settings import EncoderSettings, validated
from tokgraph.tables.corpus import as_texts

MEMORY_BYTES = 2 * 2**30
Keep = Literal["memory", "disk"] | None  # where features wait for the next time they are needed


class TokenEncoder:
    """A frozen Hugging Face encoder, by its Hub name or its folder, that embeds each token.

    Takes the settings of a recipe's `encoder`: revision, layers, max_length and prefix.
    """

    def __init__(self, name: Any, **settings: Any) -> None:
        checked = validated(EncoderSettings, {"name": str(name), **settings})
        self.spec = resolve_encoder(**checked.model_dump())

    def encode(self, texts: Any) -> list[Tensor]:
        """One float32 [tokens, width] tensor per text, in order, without special tokens."""
        chunks = loaded(self.spec).stream(as_texts(texts))
        return [torch.from_numpy(rows).float() for chunk in chunks for rows in chunk]


class LoadedEncoder:
    """A tokenizer and an encoder, with a bounded memory of the features that they gave."""

    def __init__(self, spec: EncoderSpec) -> None:
        self.spec, self.tokenizer, self.encoder = spec, Tokenizer(spec), Encoder(spec)
        self._memory: OrderedDict[bytes, np.ndarray] = OrderedDict()
        self._bytes = 0
        self._lock = Lock()

    def features(
        self, texts: Sequence[str], counts: TokenCounts | None = None, keep: Keep = "memory"
    ) -> list[np.ndarray]:
        return [rows for chunk in self.stream(texts, counts, keep) for rows in chunk]

    def stream(
        self, texts: Sequence[str], counts: TokenCounts | None = None, keep: Keep = None
    ) -> Iterator[list[np.ndarray]]:
        """The texts' features, a shard's worth at a time."""
        with progress("Encoding", len(texts)) as bar:
            for start in range(0, len(texts), SHARD_TEXTS):
                tokens = self.tokenizer(texts[start : start + SHARD_TEXTS], counts)
                yield self.encode(tokens, keep)
                bar.update(len(tokens))

    def encode(self, texts: list[Tokens], keep: Keep = None) -> list[np.ndarray]:
        if keep == "disk":
            return self._embedder.kept_features(texts)
        return self._remembered(texts) if keep else self.encoder(texts)

    def forget(self) -> None:
        with self._lock:
            self._memory.clear()
            self._bytes = 0

    @cached_property
    def _embedder(self) -> Embedder:
        return Embedder(self.spec, load=lambda _: self.encoder)

    def _remembered(self, texts: list[Tokens]) -> list[np.ndarray]:
        keys = [text.key() for text in texts]
        with self._lock:
            new = {k: text for k, text in zip(keys, texts, strict=True) if k not in self._memory}
            for key, rows in zip(new, self.encoder(list(new.values())), strict=True):
                self._memory[key] = rows.copy()  # a view would keep its whole batch alive
                self._bytes += rows.nbytes
            for key in keys:
                self._memory.move_to_end(key)
            features = [self._memory[key] for key in keys]
            while self._bytes > MEMORY_BYTES:
                self._bytes -= self._memory.popitem(last=False)[1].nbytes
        return features


def loaded(spec: EncoderSpec) -> LoadedEncoder:
    """Shared within the process, so that the clones in a search load and encode once."""
    return _load(spec, best_precision(spec))


@lru_cache(maxsize=2)
def _load(spec: EncoderSpec, precision: str) -> LoadedEncoder:
    return LoadedEncoder(spec)
