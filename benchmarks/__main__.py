from pathlib import Path

import click
import torch

from tokgraph.encoding.device import best_device, best_precision
from tokgraph.encoding.source import resolve_encoder

PARTS = ["encoding", "training", "classifier", "commands"]
MR, NEWS = Path("data/raw/mr.csv"), Path("data/raw/tagmynews.csv")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--texts", default=500, help="Texts per corpus, for encoding.")
@click.option("--rounds", default=3, help="Times are the median of this many.")
@click.option("--rows", default=100_000, help="The largest file, for commands.")
def main(parts: tuple[str, ...], texts: int, rounds: int, rows: int) -> None:
    """Run the named benchmarks, or all. Needs `tokgraph fetch tagmynews` and an idle machine."""
    from benchmarks import classifier, commands, encoding, training

    bert = resolve_encoder(encoding.ENCODER)
    print(f"{best_device()}, {torch.get_num_threads()} threads, {best_precision(bert)}")
    for part in parts or PARTS:
        if part == "encoding":
            for corpus in (MR, NEWS):
                encoding.run(corpus, texts, rounds)
        elif part == "training":
            for corpus in (MR, NEWS):
                training.run(corpus, n_splits=5)
        elif part == "classifier":
            classifier.run(NEWS, rounds)
        else:
            commands.run(NEWS, "fast", rows)


if __name__ == "__main__":
    main()
