"""Run the frozen encoder over the tokens, into feature shards."""

import os
import sys

from pipeline.stage import ARTIFACTS, CACHE, run
from tokgraph.base.files import read_json
from tokgraph.encoding.cluster import embed_on_ray
from tokgraph.encoding.embedding import embed
from tokgraph.encoding.encoder import Encoder
from tokgraph.encoding.runtime import Runtime
from tokgraph.encoding.stores import DiskStore
from tokgraph.tokens.parquet import count_texts, read_tokens
from tokgraph.tokens.spec import EncoderSpec


def main(corpus: str, recipe: str) -> None:
    folder = ARTIFACTS / corpus / recipe
    spec = EncoderSpec.from_dict(read_json(folder / "encoder.json"))
    n_texts = count_texts(folder / "tokens.parquet")
    job = DiskStore(CACHE), read_tokens(folder / "tokens.parquet"), n_texts, folder / "features"
    if address := os.environ.get("TOKGRAPH_RAY_ADDRESS"):
        encoded = embed_on_ray(address, spec, Runtime.resolve(), *job)
    else:
        encoded = embed(Encoder(spec, Runtime.resolve()), *job)
    print(f"Encoded {encoded} of {n_texts} texts; the rest were cached or copies.", file=sys.stderr)


if __name__ == "__main__":
    run(main)
