"""Run the frozen encoder over the tokens, into feature shards."""

import os
import sys

from pipeline.stage import ARTIFACTS, CACHE, run, views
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
    for view in views(folder):
        spec = EncoderSpec.from_dict(read_json(folder / view / "encoder.json"))
        n_texts = count_texts(tokens := folder / view / "tokens.parquet")
        job = DiskStore(CACHE), read_tokens(tokens), n_texts, folder / "features" / view
        if address := os.environ.get("TOKGRAPH_RAY_ADDRESS"):
            new = embed_on_ray(address, spec, Runtime.resolve(), *job)
        else:
            new = embed(Encoder(spec, Runtime.resolve()), *job)
        print(f"Encoded {new} of {n_texts} texts; the rest were cached or copies.", file=sys.stderr)


if __name__ == "__main__":
    run(main)
