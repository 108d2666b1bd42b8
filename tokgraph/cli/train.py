"""`tokgraph train`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import quoted, shortened
from tokgraph.cli import shared

if TYPE_CHECKING:
    from tokgraph.learning.fitting import Suspect
    from tokgraph.tables.corpus import Corpus


@click.command()
@click.argument("files", metavar="DATA...", nargs=-1, required=True)
@click.option("-o", "--output", required=True, type=shared.PATH, help="The model folder to write.")
@click.option("--recipe", default="default", help="default, fast, multilingual or paper.")
@click.option("--encoder", help="A Hugging Face name or a folder, in place of the recipe's.")
@click.option("--max-length", type=int, help="Cut texts to this many tokens.")
@click.option("--unlabelled", metavar="DATA", help="More texts of the same kind, to learn from.")
@click.option("--unlabelled-column", metavar="NAME", help="Their column, if not --text-column.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N")
@click.option(
    "--suspects",
    "n_suspects",
    type=click.IntRange(0),
    default=5,
    metavar="N",
    help="List at most this many rows that may be mislabelled.  [default: 5]",
)
@shared.cache
@shared.text_column
@shared.label_column
@shared.encoding
def train(
    files: tuple[str, ...],
    output: Path,
    recipe: str,
    encoder: str | None,
    max_length: int | None,
    unlabelled: str | None,
    unlabelled_column: str | None,
    seed: int,
    n_suspects: int,
    cache: Path | None,
    text_column: str | None,
    label_column: str | None,
    encoding: str | None,
) -> None:
    """Train a model on the labelled texts in one or more files.

    DATA is a CSV, TSV, xlsx, JSON Lines or Parquet file, a folder saved by `datasets`, or
    hf:OWNER/NAME[:SPLIT] for a data set on the Hub.
    """
    from tokgraph.recipes.presets import make_recipe
    from tokgraph.tables.corpus import read_corpus, read_texts
    from tokgraph.tables.labels import check_classes

    changes = {} if max_length is None else {"encoder.max_length": max_length}
    settings = make_recipe(recipe, changes, encoder=encoder)
    corpus = read_corpus(
        *files, text_column=text_column, label_column=label_column, encoding=encoding
    )
    notes = corpus.notes + check_classes(corpus.texts, corpus.labels, " + ".join(files))
    extra = []
    if unlabelled:
        column = unlabelled_column or (None if unlabelled.lower().endswith(".txt") else text_column)
        extra = read_texts(unlabelled, text_column=column, encoding=encoding)
        if not extra:
            raise TokgraphError(f"{unlabelled} has no texts.")

    from tokgraph.encoding.runtime import Runtime
    from tokgraph.learning.fitting import fit_texts
    from tokgraph.model.storage import check_destination, save_model

    check_destination(output)
    model, suspects, more = fit_texts(
        corpus.texts,
        corpus.labels,
        settings,
        seed,
        Runtime.resolve(),
        shared.feature_store(cache),
        extra,
    )
    save_model(model, output)

    accented = sum(any(c.isalpha() and not c.isascii() for c in text) for text in corpus.texts)
    if recipe != "multilingual" and not encoder and accented > len(corpus.texts) / 4:
        more.append("If these texts are not English, --recipe multilingual should do better.")
    sizes = Counter(label for label in corpus.labels if label is not None)
    listed = ", ".join(f"{label} ({size:,})" for label, size in sizes.most_common(10))
    estimate = model.about.estimate or "unknown, because no class has a text to hold out"
    shared.say(
        [
            f"Read {sizes.total():,} labelled rows in {len(sizes)} classes: "
            f"{listed}{', ...' if len(sizes) > 10 else '.'}",
            *notes,
            *more,
            *_suspect_lines(suspects[:n_suspects], corpus),
            f"Estimated accuracy: {estimate}.",
            f"Saved the model to {output}.",
        ]
    )


def _suspect_lines(suspects: "list[Suspect]", corpus: "Corpus") -> list[str]:
    lines = [
        f"  {corpus.sources[row]}, row {corpus.rows[row]}: {quoted(label)} looks like "
        f"{quoted(prediction)}: {shortened(corpus.texts[row], 60)}"
        for row, label, prediction, suspicion in suspects
        if suspicion > 0
    ]
    return ["Check these rows, the most likely to be mislabelled:", *lines] if lines else []
