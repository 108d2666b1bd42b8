"""Text to token vectors with BERT-base, against sentence-transformers."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from sentence_transformers import SentenceTransformer

from benchmarks.timing import race, sample, show
from tokgraph import TokenEncoder

ENCODER = "google-bert/bert-base-uncased"


def run(corpus: Path, n_texts: int, rounds: int) -> None:
    texts, ours = sample(corpus, n_texts), TokenEncoder(ENCODER)
    peer = SentenceTransformer(ENCODER)
    peer_bf16 = SentenceTransformer(ENCODER, model_kwargs={"dtype": torch.bfloat16})
    tokenizer, model = peer.tokenizer, peer[0].auto_model
    results: dict[str, list[torch.Tensor]] = {}

    @torch.inference_mode()
    def one_at_a_time(texts: list[str]) -> list[torch.Tensor]:
        return [model(**tokenizer(t, return_tensors="pt").to(peer.device))[0][0] for t in texts]

    encoders: dict[str, Callable[[list[str]], list[torch.Tensor]]] = {
        "tokgraph": ours.encode,
        "sentence-transformers": partial(peer.encode, output_value="token_embeddings"),
        "sentence-transformers, bf16": partial(peer_bf16.encode, output_value="token_embeddings"),
        "one text at a time": one_at_a_time,
    }

    def encode(name: str) -> None:
        results[name] = encoders[name](texts)

    for encoder in encoders.values():
        encoder(["Loads the weights and warms them up."])
    seconds = race({name: partial(encode, name) for name in encoders}, rounds)
    exact = results["one text at a time"]
    show(f"Encoding {len(texts):,} texts of {corpus.name}", seconds, sum(map(len, exact)), "tokens")
    nodes = torch.cat([rows[1:-1] for rows in exact]).cpu()
    cosine = torch.cosine_similarity(torch.cat(results["tokgraph"]), nodes).mean()
    print(f"  mean token cosine to fp32: {cosine:.5f}")
