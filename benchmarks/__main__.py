from pathlib import Path

import click
import torch

from tokgraph.encoding.runtime import Runtime

PARTS = ["encoding", "parquet", "training", "classifier", "reading", "commands", "stages"]
CORPORA = ["data/raw/mr.csv", "data/raw/tagmynews.csv"]


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--data", multiple=True, default=CORPORA, type=click.Path(path_type=Path))
@click.option("--encoder", help="In place of each benchmark's own.")
@click.option("--texts", default=320, help="Texts per corpus, for encoding and classifier.")
@click.option("--labels", default=20, help="Labels per class, for classifier.")
@click.option("--epochs", default=200, help="For training.")
@click.option("--rounds", default=3, help="Times are the median of this many.")
@click.option(
    "--rows", default=100_000, help="The largest file, for commands; reading takes ten times it."
)
@click.option("--corpus", default=300_000, help="The larger corpus, for stages.")
def main(
    parts: tuple[str, ...],
    data: tuple[Path, ...],
    encoder: str | None,
    texts: int,
    labels: int,
    epochs: int,
    rounds: int,
    rows: int,
    corpus: int,
) -> None:
    """Run the named benchmarks, or all. Needs `tokgraph fetch tagmynews` and an idle machine."""
    from benchmarks import commands, encoding, reading, stages, training

    runtime, bert = Runtime.resolve(), encoder or encoding.ENCODER
    print(f"{runtime.device}, {torch.get_num_threads()} threads, {runtime.precision}")
    for part in parts or PARTS:
        if part == "encoding":
            for path in data:
                encoding.run(path, texts, rounds, bert)
        elif part == "parquet":
            n_texts = texts if runtime.device == "cpu" else 100 * texts
            encoding.run_to_parquet(data[0], n_texts, rounds, bert)
        elif part == "training":
            for path in data:
                training.run(path, 5, bert, epochs)
        elif part == "classifier":
            from benchmarks import classifier  # which alone needs SetFit

            classifier.run(data[0], list(data), labels, texts, rounds, encoder)
        elif part == "reading":
            reading.run(10 * rows)
        elif part == "commands":
            commands.run(data[-1], "fast", rows, encoder)
        else:
            stages.run(data[-1], corpus, encoder)


if __name__ == "__main__":
    main()
