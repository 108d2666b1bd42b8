"""The `tokgraph` command. Each subcommand imports torch only once its input has been checked."""

import io
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import click

from tokgraph.base.process import VARIABLES, exit_on_mistake
from tokgraph.cli import evaluate, explain, predict, project, suggest, train, web


@contextmanager
def _tidy_on_sigterm() -> Iterator[None]:
    """End by an exception, which deletes an unfinished output."""
    with ExitStack() as stack:
        with suppress(ValueError):  # only the main thread gets signals
            before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, signal.SIGTERM, before)
        yield


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        warnings.simplefilter("ignore")
        os.environ.update(VARIABLES | os.environ)
        if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a label's characters
            sys.stdout.reconfigure(errors="backslashreplace")
        with exit_on_mistake(), _tidy_on_sigterm():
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
    *web.COMMANDS,
    project.init,
    project.fetch,
):
    main.add_command(command)
