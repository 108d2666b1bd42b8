"""Pin the encoder to a revision, and tokenize the corpus's distinct texts."""

import sys

import pyarrow.parquet as pq

from pipeline.stage import ARTIFACTS, SETTINGS, run
from tokgraph.base.files import read_json, write_json
from tokgraph.tokens.parquet import SHARD_TEXTS, write_tokens
from tokgraph.tokens.source import resolve_encoder
from tokgraph.tokens.tokenizer import TokenCounts, Tokenizer


def main(corpus: str, recipe: str) -> None:
    spec = resolve_encoder(**read_json(SETTINGS / corpus / recipe / "encoder.json"))
    tokenizer, counts, folder = Tokenizer(spec), TokenCounts(), ARTIFACTS / corpus / recipe
    write_json(folder / "encoder.json", spec.to_dict())
    chunks = pq.ParquetFile(ARTIFACTS / corpus / "texts.parquet").iter_batches(SHARD_TEXTS)
    tokens = (tokenizer(chunk["text"].to_pylist(), counts) for chunk in chunks)
    write_tokens(folder / "tokens.parquet", tokens)
    for note in counts.notes(spec):
        print(note, file=sys.stderr)


if __name__ == "__main__":
    run(main)
