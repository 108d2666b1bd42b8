"""Run the frozen encoder over the tokens, into feature shards."""

import os
import sys

from pipeline.stage import ARTIFACTS, run
from tokgraph.base.files import read_json
from tokgraph.encoding.cluster import embed_on_ray
from tokgraph.encoding.embedding import embed
from tokgraph.encoding.spec import EncoderSpec
from tokgraph.encoding.tokens import count_texts, read_tokens


def main(corpus: str, recipe: str) -> None:
    folder = ARTIFACTS / corpus / recipe
    spec = EncoderSpec.from_dict(read_json(folder / "encoder.json"))
    n_texts = count_texts(folder / "tokens.parquet")
    write = embed_on_ray if os.environ.get("RAY_ADDRESS") else embed
    encoded = write(spec, read_tokens(folder / "tokens.parquet"), n_texts, folder / "features")
    print(f"Encoded {encoded} of {n_texts} texts; the rest were cached or copies.", file=sys.stderr)


if __name__ == "__main__":
    run(main)
