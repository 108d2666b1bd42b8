"""Options and output that several commands have."""

from collections.abc import Iterable
from pathlib import Path

import click

PATH = click.Path(path_type=Path)
model_argument = click.argument("model_folder", metavar="MODEL", type=PATH)
text_column = click.option("--text-column", metavar="NAME", help="The column with the texts.")
label_column = click.option("--label-column", metavar="NAME", help="The column with the labels.")
encoding = click.option(
    "--encoding", metavar="NAME", help="The file's encoding, such as cp1251, if it is misread."
)


def say(lines: Iterable[str]) -> None:
    """Messages go to standard error, which leaves standard output to the results."""
    for line in lines:
        click.echo(line, err=True)
