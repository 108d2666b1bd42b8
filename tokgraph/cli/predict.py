"""`tokgraph predict`."""

import json
from pathlib import Path
from types import GenericAlias
from typing import TYPE_CHECKING, Any

import click

from tokgraph.base.errors import TokgraphError
from tokgraph.cli import shared
from tokgraph.tables.labels import NONE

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
        threshold = shared.chosen_threshold(predictor, abstain, threshold)
        has_lists = bool(output and output.suffix.lower() in (".jsonl", ".parquet"))
        cells = Cells(predictor, top_k, threshold, has_lists)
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

    def __init__(
        self, predictor: "Predictor", top_k: int, threshold: float | None, has_lists: bool
    ) -> None:
        from tokgraph.model.task import MultiLabel
        from tokgraph.tokens.tokenizer import TokenCounts

        self.predictor, self.threshold = predictor, threshold
        self.several, self.has_lists = isinstance(predictor.model.task, MultiLabel), has_lists
        if self.several and top_k > 1:
            raise TokgraphError("--top-k is for models with one label per text.")
        self.top_k = min(top_k, len(predictor.classes_))
        self.counts, self.n_rows, self.n_abstained = TokenCounts(), 0, 0
        self.columns: dict[str, Any] = {}
        for suffix in ["", *(f"_{k}" for k in range(2, self.top_k + 1))]:
            self.columns[f"prediction{suffix}"] = type(predictor.model.classes[0])
            self.columns[f"confidence{suffix}"] = float
        if self.several:
            kind = self.columns["prediction"]
            self.columns["prediction"] = GenericAlias(list, kind) if has_lists else str
        if threshold is not None:
            self.columns |= {"trust": float, "reason": str}

    def __call__(self, found: "Predictions") -> list[list[Any]]:
        classes = self.predictor.model.classes
        added: list[list[Any]] = []
        ranked = (-found.probabilities).argsort(axis=1, kind="stable")[:, 1 : self.top_k]
        for row, answer in enumerate(self.predictor.answers(found)):
            pairs = [(answer, found.confidence[row])]
            pairs += [(classes[n], found.probabilities[row, n]) for n in ranked[row]]
            cells = [cell for one, p in pairs for cell in (self._cell(one), round(float(p), 6))]
            added.append([None] * len(cells) if answer is None else cells)
        if self.threshold is not None:
            assessed = self.predictor.assess(found, self.threshold)
            for cells, trust, reason in zip(added, *assessed, strict=True):
                cells += [float(f"{trust:.6g}"), reason]
                if reason:
                    cells[0], self.n_abstained = None, self.n_abstained + 1
        self.counts += found.counts
        self.n_rows += len(added)
        return added

    def _cell(self, answer: Any) -> Any:
        """A list of labels, in a form that reads back as one."""
        if not isinstance(answer, list) or self.has_lists:
            return answer
        if any(";" in str(label) for label in answer):
            return json.dumps(answer, ensure_ascii=False)
        return ";".join(map(str, answer)) or NONE

    def notes(self) -> list[str]:
        notes = self.counts.notes(self.predictor.model.encoder)
        if self.n_abstained:
            notes.append(f"Abstained on {self.n_abstained:,} of {self.n_rows:,} rows.")
        return notes
