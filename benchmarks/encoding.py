"""Encoding with BERT-base, against sentence-transformers and against what matmuls allow."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import torch
from sentence_transformers import SentenceTransformer

from benchmarks.timing import many, race, sample, show
from tokgraph import TokenEncoder
from tokgraph.base.progress import in_chunks
from tokgraph.encoding.embedding import embed
from tokgraph.encoding.encoder import Encoder, shared_encoder
from tokgraph.encoding.runtime import PRECISIONS, Runtime
from tokgraph.encoding.stores import DiskStore
from tokgraph.tokens.parquet import SHARD_TEXTS
from tokgraph.tokens.tokenizer import shared_tokenizer

ENCODER = "google-bert/bert-base-uncased"


def run(corpus: Path, n_texts: int, rounds: int, name: str) -> None:
    """Text to token vectors in memory."""
    texts, ours, runtime = sample(corpus, n_texts), TokenEncoder(name), Runtime.resolve()
    load_peer = partial(SentenceTransformer, name, device=runtime.device)
    peer = partial(load_peer().encode, output_value="token_embeddings")
    plain, tokenizer = Encoder(ours.spec, runtime), shared_tokenizer(ours.spec)
    with patch("tokgraph.encoding.encoder.prepack_linear_layers"):
        plain.load()
    encoders: dict[str, Callable[[list[str]], object]] = {
        "tokgraph": ours.encode,
        "tokgraph without oneDNN's operators": lambda some: plain(tokenizer(some)),
        "sentence-transformers": peer,
    }
    if runtime.precision in ("bf16", "fp16"):
        half = load_peer(model_kwargs={"dtype": PRECISIONS[runtime.precision]})
        for size in (16, 32):
            encode = partial(half.encode, batch_size=size, output_value="token_embeddings")
            encoders[f"sentence-transformers, {runtime.precision}, batch {size}"] = encode
    exact = peer(texts)
    n_tokens = sum(map(len, exact))
    runners = {title: partial(encoder, texts) for title, encoder in encoders.items()}
    for encoder in encoders.values():
        encoder(texts[:32])  # loads the weights and warms them up
    seconds = race(runners, rounds)
    show(f"Encoding {len(texts):,} texts of {corpus.name}", seconds, n_tokens, "tokens")
    nodes = torch.cat([rows[1:-1] for rows in exact]).cpu()
    cosine = torch.cosine_similarity(torch.cat(ours.encode(texts)), nodes).mean()
    print(f"  mean token cosine to fp32: {cosine:.5f}")
    alone = {title: partial(_each, encoder, texts[:20]) for title, encoder in encoders.items()}
    show("20 of them, one at a time", race(alone, rounds))


def _each(encoder: Callable[[list[str]], object], texts: list[str]) -> None:
    for text in texts:
        encoder([text])


def run_to_parquet(corpus: Path, n_texts: int, rounds: int, name: str) -> None:
    """Text to shards on disk, with an empty cache. The peer only has to encode. For a GPU."""
    texts, spec = many(corpus, n_texts)[0], TokenEncoder(name).spec
    encoder, tokenizer = shared_encoder(spec, Runtime.resolve()), shared_tokenizer(spec)
    dtype = PRECISIONS[encoder.precision]
    peer = SentenceTransformer(name, device=encoder.device, model_kwargs={"dtype": dtype})

    def to_parquet() -> None:
        with tempfile.TemporaryDirectory() as folder:
            shards = map(tokenizer, in_chunks(texts, "Tokenizing", SHARD_TEXTS))
            embed(encoder, DiskStore(Path(folder)), shards, len(texts), Path(folder, "out"))

    title = f"sentence-transformers, {encoder.precision}, batch 512"
    encode = partial(peer.encode, texts, batch_size=512, output_value="token_embeddings")
    n_tokens = sum(len(text.ids) for text in tokenizer(texts))
    encoder.load()
    seconds = race({"tokgraph": to_parquet, title: encode}, rounds)
    show(f"{len(texts):,} texts of {corpus.name} to Parquet", seconds, n_tokens, "tokens")
