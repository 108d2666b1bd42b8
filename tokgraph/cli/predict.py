"""`tokgraph predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tokgraph.cli import shared

if TYPE_CHECKING:
    from tokgraph.model.predictor import Predictions, Predictor

BATCH_ROWS = 1024


@click.command()
@shared.model_argument
@click.argument("data", default="-")
@shared.output_table
@click.option("--top-k", type=click.IntRange(1), default=1, metavar="K", help="Classes per text.")
@shared.abstain
@shared.threshold
@shared.encoder_copy
@shared.reading_options(labels=False)
def predict(
    model_folder: Path,
    data: str,
    output: Path | None,
    top_k: int,
    abstain: bool,
    threshold: float | None,
    encoder: Path | None,
    **reading: Any,
) -> None:
    """Add a prediction and its confidence to each row of DATA.

    DATA is anything that `train` reads, a .txt file with one text a line, or - for standard input,
    whose rows are answered as they arrive.
    """
    from tokgraph.base.progress import progress
    from tokgraph.tables.reader import open_table
    from tokgraph.tables.writer import open_writer

    reading["remembered"] = shared.model_columns(model_folder)
    with open_table(data, **reading) as table:
        shared.say_once(table.notes)
        predictor = shared.load_predictor(model_folder, encoder)
        cells = Cells(predictor, top_k, shared.chosen_threshold(predictor, abstain, threshold))
        predictor.run(["a"])  # so that a missing encoder fails before any output
        with open_writer(output, table, cells.columns) as writer, progress("Predicting") as bar:
            for rows in table.batches(BATCH_ROWS):
                shared.say_once(table.notes)  # the first accent, and so the encoding, can come late
                added = cells(predictor.run([row.text for row in rows]))
                whole = [[*row.cells, *new] for row, new in zip(rows, added, strict=True)]
                writer.write(shared.for_output(whole, output))
                bar.update(len(rows))
    shared.say(table.notes + cells.notes())
    if output:
        shared.say([f"Wrote {cells.n_rows:,} rows to {output}."])


class Cells:
    """Turns predictions into the cells that are added to each row, and counts them."""

    def __init__(self, predictor: "Predictor", top_k: int, threshold: float | None) -> None:
        from tokgraph.tokens.tokenizer import TokenCounts

        self.predictor, self.threshold = predictor, threshold
        self.top_k = min(top_k, len(predictor.classes_))
        self.counts, self.n_rows, self.n_abstained = TokenCounts(), 0, 0
        self.columns: dict[str, type] = {}
        for suffix in ["", *(f"_{k}" for k in range(2, self.top_k + 1))]:
            self.columns[f"prediction{suffix}"] = type(predictor.model.classes[0])
            self.columns[f"confidence{suffix}"] = float
        if threshold is not None:
            self.columns |= {"trust": float, "reason": str}

    def __call__(self, found: "Predictions") -> list[list[Any]]:
        classes = self.predictor.model.classes
        ranked = (-found.probabilities).argsort(axis=1, kind="stable")[:, : self.top_k]
        added: list[list[Any]] = [
            [None] * (2 * self.top_k)
            if empty
            else [cell for n in best for cell in (classes[n], round(float(row[n]), 6))]
            for empty, row, best in zip(found.empty, found.probabilities, ranked, strict=True)
        ]
        if self.threshold is not None:
            assessed = self.predictor.assess(found, self.threshold)
            for cells, trust, reason in zip(added, *assessed, strict=True):
                cells += [float(f"{trust:.6g}"), reason]
                if reason:
                    cells[0], self.n_abstained = None, self.n_abstained + 1
        self.counts += found.counts
        self.n_rows += len(added)
        return added

    def notes(self) -> list[str]:
        notes = self.counts.notes(self.predictor.model.encoder)
        if self.n_abstained:
            notes.append(f"Abstained on {self.n_abstained:,} of {self.n_rows:,} rows.")
        return notes
