"""`tokgraph suggest`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import count
from tokgraph.cli import shared
from tokgraph.tables.limits import MAX_SUGGESTIONS
from tokgraph.tables.table import Row


@click.command()
@shared.model_argument
@click.argument("data")
@click.option(
    "-n", required=True, type=click.IntRange(1, MAX_SUGGESTIONS), help="How many texts to suggest."
)
@shared.output_table
@click.option(
    "--exclude",
    metavar="DATA",
    multiple=True,
    help="Texts to leave out, such as an earlier sheet. Can be given several times.",
)
@shared.cache
@shared.encoder_copy
@shared.reading_options(labels=True)
def suggest(
    model_folder: Path,
    data: str,
    n: int,
    output: Path | None,
    exclude: tuple[str, ...],
    cache: Path | None,
    encoder: Path | None,
    **reading: Any,
) -> None:
    """Write the texts of DATA that are most worth labelling, as a sheet to fill in.

    Give the filled-in sheet to `train` beside the earlier files. Rows of DATA that have a label
    already are left out, unless all have one.
    """
    from tokgraph.model.task import MultiLabel
    from tokgraph.tables import sheets
    from tokgraph.tables.corpus import read_texts
    from tokgraph.tables.reader import open_table
    from tokgraph.tables.writer import open_writer
    from tokgraph.uses import suggestions

    reading["remembered"] = shared.model_columns(model_folder)
    known: list[str] = []
    for file in exclude:
        notes: list[str] = []
        known += read_texts(file, notes, **shared.without_labels(reading))
        shared.say(notes)
    with open_table(data, labelled=None, **reading) as table:
        shared.say_once(table.notes)
        predictor = shared.load_predictor(model_folder, encoder, cache)
        # An empty list is a label only where a text can have none.
        missing = [None] if isinstance(predictor.model.task, MultiLabel) else [None, ()]
        pile = ((row, row.text) for row in _unlabelled(table.rows, missing, table.notes))
        with open_writer(output, sheets.sheet_table(table), {sheets.LABEL: str}) as writer:
            chosen = suggestions.suggest(predictor, pile, n, known)
            if not chosen:
                raise TokgraphError(f"{table.name} has no text left to label.")
            writer.write(shared.for_output([sheets.sheet_cells(*pair) for pair in chosen], output))
    fewer = ", which is all that there were" if len(chosen) < n else ""
    shared.say([*table.notes, f"Suggested {count(len(chosen), 'text')}{fewer}."])


def _unlabelled(rows: Iterator[Row], missing: Sequence[Any], notes: list[str]) -> Iterator[Row]:
    """Labelled rows wait only until the first row without a label shows that they are not meant."""
    waiting: list[Row] | None = []
    for row in rows:
        if row.label in missing and row.text.strip():
            waiting = None
            yield row
        elif waiting is not None and row.label not in missing:
            waiting.append(Row(row.number, [], row.text, None))
    if waiting:
        notes.append("Every row has a label already, so none was left out for that.")
        yield from waiting
