"""`tokgraph train`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import printable, shortened
from tokgraph.cli import shared

if TYPE_CHECKING:
    from tokgraph.learning.fitting import Suspect
    from tokgraph.model.record import Model
    from tokgraph.tables.corpus import Corpus


@click.command()
@click.argument("files", metavar="[DATA]...", nargs=-1)
@click.option("-o", "--output", required=True, type=shared.PATH, help="The model folder to write.")
@click.option(
    "--classes",
    "classes_file",
    metavar="FILE",
    help="One name a line, or a table with label and description. A class then needs no example.",
)
@click.option("--recipe", default="default", help="default, accurate, fast, multilingual or paper.")
@click.option("--encoder", help="A Hugging Face name or a folder, in place of the recipe's.")
@click.option("--max-length", type=int, help="Cut texts to this many tokens.")
@click.option(
    "--prefix", metavar="TEXT", help="Put before each text, in place of the encoder's own."
)
@click.option(
    "--balanced", is_flag=True, help="Take all classes as equally likely, to find rare ones."
)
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
    classes_file: str | None,
    recipe: str,
    encoder: str | None,
    max_length: int | None,
    prefix: str | None,
    balanced: bool,
    unlabelled: str | None,
    unlabelled_column: str | None,
    seed: int,
    n_suspects: int,
    cache: Path | None,
    **reading: Any,
) -> None:
    """Train a model on the labelled texts in one or more files, or on the classes' names.

    DATA is a CSV, TSV, JSON or Parquet file, a workbook, a labelling tool's export, an archive of
    one of those, a folder per class, a folder saved by `datasets`, or
    hf:OWNER/NAME[/SUBSET][:SPLIT] for a data set on the Hub. Where two files label one text, the
    later one counts.
    """
    from tokgraph.model.storage import check_destination, save_model
    from tokgraph.protocol.splits import check_training_size
    from tokgraph.recipes.presets import make_recipe
    from tokgraph.tables.corpus import read_classes, read_corpus
    from tokgraph.tables.labels import check_classes, label_set, listed_classes

    if not files and not classes_file:
        raise click.UsageError("Give labelled DATA, or --classes, or both.")
    given = {"encoder.max_length": max_length, "encoder.prefix": prefix, "train.balanced": balanced}
    changes = {key: value for key, value in given.items() if value is not None}
    make_recipe(recipe, changes, encoder=encoder)  # so that a bad one is named first
    check_destination(output)
    corpus, source = read_corpus(*files, **reading), " + ".join(files)
    shared.say(corpus.notes)
    classes = None
    if classes_file:
        listed = read_classes(classes_file, reading["encoding"])
        classes, corpus.labels = listed_classes(listed, corpus.labels, classes_file)
    shared.say(check_classes(corpus.texts, corpus.labels, source, classes))
    check_training_size(corpus.labels, source)
    extra = _read_unlabelled(unlabelled, unlabelled_column, reading) if unlabelled else []

    from tokgraph.encoding.runtime import Runtime
    from tokgraph.learning.fitting import fit_texts
    from tokgraph.learning.language import recipe_for

    settings, notes = recipe_for(corpus.texts or extra, recipe, changes, encoder, classes)
    shared.say(notes)
    runtime, store = Runtime.resolve(), shared.feature_store(cache)
    model, suspects, notes = fit_texts(
        corpus.texts,
        corpus.labels,
        settings,
        seed,
        runtime,
        store,
        extra,
        corpus.at_random,
        classes,
    )
    if [name.strip().lower() for name in corpus.text_columns] != ["text"]:  # the first guess anyway
        model.about = model.about.model_copy(update={"text_columns": list(corpus.text_columns)})
    save_model(model, output)

    sizes = Counter(one for label in corpus.labels for one in label_set(label))
    n_rows = len(corpus.labels) - corpus.labels.count(None)
    sizes.update(dict.fromkeys(model.classes, 0))
    largest = ", ".join(f"{label} ({size:,})" for label, size in sizes.most_common(10))
    shared.say(
        [
            f"Read {n_rows:,} labelled rows in {len(sizes)} classes: "
            f"{largest}{', ...' if len(sizes) > 10 else '.'}",
            *notes,
            *_suspect_lines(suspects[:n_suspects], corpus),
            *_estimate_lines(model, False in corpus.at_random),
            f"Saved the model to {output}.",
        ]
    )


def _estimate_lines(model: "Model", any_picked: bool) -> list[str]:
    estimate, balanced, lines = model.about.estimate, model.about.recipe.train.balanced, []
    if not model.about.n_labelled:
        if not model.about.recipe.train.unlabelled:
            lines.append("--unlabelled, with some hundred of your texts, usually does better.")
        return [
            *lines,
            "With no labels, there is no estimate of accuracy and confidences are rough.",
        ]
    if any_picked:
        lines.append("Rows that were picked for being hard are learned from, but not estimated on.")
    if not estimate:
        return [*lines, "Estimated accuracy: unknown, because no text could be held out for it."]
    if estimate.leans_low:
        lines.append("Until the sheets have 30 rows drawn at random, the estimate tends to be low.")
    lines += ["On held-out texts:", *shared.class_table(estimate.model_dump()["per_class"])]
    if estimate.micro_f1 is not None:
        lines.append(f"Estimated micro-F1, with several labels per text: {estimate.micro_f1:.3f}.")
        return [*lines, f"Texts with all their labels right: {estimate}."]
    largest = max(scores.n for scores in estimate.per_class.values())
    rare = [scores for scores in estimate.per_class.values() if 0 < 3 * scores.n < largest]
    if not balanced and any(scores.recall < 0.5 for scores in rare):
        lines.append("--balanced finds more of the rare classes, at the cost of false alarms.")
    lines.append(f"Estimated accuracy: {estimate}.")
    return [*lines, f"Always guessing the largest class scores {estimate.baseline:.0%}."]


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
        f"  {corpus.sources[row]}, row {corpus.rows[row]}: {shared.shown(label)} looks like "
        f"{shared.shown(prediction)}: {shortened(corpus.texts[row], 60)}"
        for row, label, prediction, suspicion in suspects
        if suspicion > 0
    ]
    return ["Check these rows, the most likely to be mislabelled:", *lines] if lines else []
