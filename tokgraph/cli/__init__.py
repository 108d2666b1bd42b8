"""The `tokgraph` command. Each subcommand imports torch only once its input has been checked."""

import os
import warnings
from typing import Any

import click

from tokgraph.base.process import VARIABLES, exit_on_mistake
from tokgraph.cli import evaluate, explain, predict, project, suggest, train


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        warnings.simplefilter("ignore")
        os.environ.update(VARIABLES | os.environ)
        with exit_on_mistake():
            return super().invoke(ctx)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tokgraph")
def main() -> None:
    """Classify short texts from about 20 labelled examples per class."""


for command in (
    train.train,
    predict.predict,
    evaluate.evaluate,
    explain.explain,
    suggest.suggest,
    project.init,
    project.fetch,
):
    main.add_command(command)
