"""`tokgraph train`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import printable, quoted, shortened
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
@click.option("--unlabelled-column", metavar="C", help="Their column, if not --text-column.")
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
@shared.reading_options(labels=True)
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
    **reading: Any,
) -> None:
    """Train a model on the labelled texts in one or more files.

    DATA is a CSV, TSV, JSON or Parquet file, a workbook, a labelling tool's export, an archive of
    one of those, a folder per class, a folder saved by `datasets`, or
    hf:OWNER/NAME[/SUBSET][:SPLIT] for a data set on the Hub.
    """
    from tokgraph.recipes.presets import make_recipe
    from tokgraph.tables.corpus import read_corpus
    from tokgraph.tables.labels import check_classes

    changes = {} if max_length is None else {"encoder.max_length": max_length}
    settings = make_recipe(recipe, changes, encoder=encoder)
    corpus = read_corpus(*files, **reading)
    shared.say(corpus.notes)
    shared.say(check_classes(corpus.texts, corpus.labels, printable(" + ".join(files))))
    extra = _read_unlabelled(unlabelled, unlabelled_column, reading) if unlabelled else []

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
            *more,
            *_suspect_lines(suspects[:n_suspects], corpus),
            f"Estimated accuracy: {estimate}.",
            f"Saved the model to {output}.",
        ]
    )


def _read_unlabelled(source: str, column: str | None, reading: dict[str, Any]) -> list[str]:
    from tokgraph.tables.corpus import read_texts

    options = shared.without_labels(reading)
    if column:  # a name needs a header, whatever the labelled files have
        options |= {"text_column": column, "no_header": reading["no_header"] and column.isdecimal()}
    elif source.lower().endswith(".txt"):
        options["text_column"] = None
    notes: list[str] = []
    texts = read_texts(source, notes, **options)
    shared.say(notes)
    if not texts:
        raise TokgraphError(f"{printable(source)} has no texts.")
    return texts


def _suspect_lines(suspects: "list[Suspect]", corpus: "Corpus") -> list[str]:
    lines = [
        f"  {corpus.sources[row]}, row {corpus.rows[row]}: {quoted(label)} looks like "
        f"{quoted(prediction)}: {shortened(corpus.texts[row], 60)}"
        for row, label, prediction, suspicion in suspects
        if suspicion > 0
    ]
    return ["Check these rows, the most likely to be mislabelled:", *lines] if lines else []
