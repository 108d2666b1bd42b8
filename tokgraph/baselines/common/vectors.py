"""Pretrained word vectors: from a file such as GloVe's, or else from the encoder."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from tokgraph.base.errors import TokgraphError
from tokgraph.encoding.transformer import load_transformer
from tokgraph.tokens.spec import EncoderSpec
from tokgraph.tokens.tokenizer import Tokenizer

LENGTH = 6.0  # about that of GloVe's vectors, which the methods' defaults were chosen for


def word_vectors(words: Sequence[str], file: str | None, encoder: EncoderSpec) -> Tensor:
    """Shape [words, size]. A word that the file lacks gets zeros."""
    if file:
        known = read_vectors(file)
        missing = np.zeros_like(next(iter(known.values())))
        return torch.from_numpy(np.stack([known.get(word, missing) for word in words]))
    tokenizer, table = _input_embeddings(encoder)
    pieces = [text.ids[text.start : text.stop] for text in tokenizer(words)]
    ids = torch.tensor([piece for word in pieces for piece in word], dtype=torch.long)
    starts = torch.tensor([0, *map(len, pieces)]).cumsum(0)[:-1]
    return LENGTH * normalize(embedding_bag(ids, table, starts))


@lru_cache(maxsize=2)
def read_vectors(file: str) -> dict[str, np.ndarray]:
    """Lines of a name and its numbers, parted by spaces. "_" in a name stands for a space."""
    with Path(file).open(encoding="utf-8-sig", errors="replace") as lines:
        rows = (line.rstrip().split(" ") for line in lines)
        try:
            # A word2vec file starts with a line of two counts.
            known = {r[0].replace("_", " "): np.array(r[1:], np.float32) for r in rows if r[2:]}
        except ValueError:
            known = {}
    if len({len(vector) for vector in known.values()}) != 1:
        raise TokgraphError(f"Each line of {file} should hold a word and equally many numbers.")
    return known


@lru_cache(maxsize=1)
def _input_embeddings(encoder: EncoderSpec) -> tuple[Tokenizer, Tensor]:
    table = load_transformer(encoder, torch.float32).get_input_embeddings().weight.detach()
    # Uncentred, any two of BERT's word vectors would look alike.
    return Tokenizer(encoder), table - table.mean(0)
