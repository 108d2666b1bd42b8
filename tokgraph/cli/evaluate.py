"""`tokgraph evaluate`."""

import json
from pathlib import Path
from typing import Any

import click

from tokgraph.cli import shared


@click.command()
@shared.model_argument
@click.argument("data")
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON.")
@shared.abstain
@shared.threshold
@shared.encoder_copy
@shared.reading_options(labels=True)
def evaluate(
    model_folder: Path,
    data: str,
    as_json: bool,
    abstain: bool,
    threshold: float | None,
    encoder: Path | None,
    **reading: Any,
) -> None:
    """Score a model on the labelled texts in DATA."""
    from tokgraph.tables.reader import open_table
    from tokgraph.uses.evaluation import evaluate_table

    reading["remembered"] = shared.model_columns(model_folder)
    with open_table(data, labelled=True, **reading) as table:
        shared.say_once(table.notes)
        predictor = shared.load_predictor(model_folder, encoder)
        threshold = shared.chosen_threshold(predictor, abstain, threshold)
        scores, notes = evaluate_table(
            predictor, table, threshold, reading["label_separator"] is None
        )
    shared.say(table.notes + notes)
    click.echo(json.dumps(scores, indent=2) if as_json else _as_text(scores))


def _as_text(scores: dict[str, Any]) -> str:
    lines = [
        f"accuracy  {scores['accuracy']:.3f}",
        *([f"micro-F1  {scores['micro_f1']:.3f}"] if "micro_f1" in scores else []),
        f"macro-F1  {scores['macro_f1']:.3f}",
        f"texts     {scores['n']:,}",
        "",
        *shared.class_table(scores["per_class"]),
    ]
    if chosen := scores.get("abstention"):
        lines += ["", "threshold  coverage  accuracy"]
        for point in chosen["curve"]:
            accuracy = "" if point["accuracy"] is None else f"{point['accuracy']:.3f}"
            mark = "  <- in use" if point["threshold"] == chosen["threshold"] else ""
            lines.append(f"{point['threshold']:9g}  {point['coverage']:8.3f}  {accuracy:>8}{mark}")
    return "\n".join(lines)
