"""Options and output that several commands have."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from tokgraph.encoding.stores import FeatureStore
    from tokgraph.model.predictor import Predictor

PATH = click.Path(path_type=Path)
model_argument = click.argument("model_folder", metavar="MODEL", type=PATH)
text_column = click.option("--text-column", metavar="NAME", help="The column with the texts.")
label_column = click.option("--label-column", metavar="NAME", help="The column with the labels.")
encoding = click.option(
    "--encoding", metavar="NAME", help="The file's encoding, such as cp1251, if it is misread."
)
abstain = click.option(
    "--abstain", is_flag=True, help="Give no class to texts that are uncertain or like no class."
)
threshold = click.option(
    "--threshold",
    type=click.FloatRange(0, 1, max_open=True),
    metavar="T",
    help="Abstain below this trust, and so on about this share of usual texts.  [default: 0.05]",
)
output_table = click.option(
    "-o",
    "--output",
    type=PATH,
    help="A .csv, .tsv, .jsonl, .parquet or .xlsx file. Without it, CSV to standard output.",
)
cache = click.option(
    "--cache", type=PATH, metavar="DIR", help="Keep the texts' features here, for the next run."
)


def feature_store(cache: Path | None) -> "FeatureStore":
    from tokgraph.encoding.stores import DiskStore, FeatureStore

    return DiskStore(cache) if cache else FeatureStore()


def chosen_threshold(predictor: "Predictor", abstain: bool, value: float | None) -> float | None:
    """None if there is to be no abstaining."""
    return predictor.checked_threshold(value) if abstain or value is not None else None


def say(lines: Iterable[str]) -> None:
    """Messages go to standard error, which leaves standard output to the results."""
    for line in lines:
        click.echo(line, err=True)
