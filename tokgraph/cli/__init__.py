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

from tokgraph.base.errors import TokgraphError
from tokgraph.base.process import VARIABLES, exit_on_mistake
from tokgraph.cli import evaluate, explain, export, predict, project, suggest, train, web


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
            try:
                return super().invoke(ctx)
            except ModuleNotFoundError as error:  # as in the runtime, which has few packages
                raise TokgraphError(_advice(str(error.name).partition(".")[0])) from error


def _advice(missing: str) -> str:
    if missing == "pyarrow":
        return 'This needs pyarrow. In a clone of tokgraph: pip install "./runtime[parquet]"'
    return (
        f"This needs {missing}, which is not installed. The runtime only predicts and serves "
        "exports; for all else, use the whole of tokgraph (pip install . in a clone)."
    )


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
    export.export,
    *web.COMMANDS,
    project.init,
    project.fetch,
):
    main.add_command(command)
