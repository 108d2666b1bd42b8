"""Time the encoder on some of the corpus. `embed` cannot, as it takes what it can from a cache."""

import time
from pathlib import Path

from pipeline.stage import ARTIFACTS, RESULTS, run, views
from tokgraph.base.files import read_json, write_json
from tokgraph.encoding.encoder import Encoder
from tokgraph.encoding.runtime import Runtime
from tokgraph.tokens.parquet import count_texts, read_tokens
from tokgraph.tokens.spec import EncoderSpec

TIMED_TEXTS = 200


def seconds_per_text(folder: Path) -> float:
    step = max(1, count_texts(folder / "tokens.parquet") // TIMED_TEXTS)
    texts = [text for shard in read_tokens(folder / "tokens.parquet") for text in shard[::step]]
    encoder = Encoder(EncoderSpec.from_dict(read_json(folder / "encoder.json")), Runtime.resolve())
    encoder(texts[:32])  # warms it up
    start = time.perf_counter()
    encoder(texts)
    return (time.perf_counter() - start) / len(texts)


def main(corpus: str, recipe: str) -> None:
    folder = ARTIFACTS / corpus / recipe
    seconds = sum(seconds_per_text(folder / view) for view in views(folder))
    write_json(RESULTS / f"scores/{corpus}/{recipe}.encoder.json", round(seconds, 7))


if __name__ == "__main__":
    run(main)
