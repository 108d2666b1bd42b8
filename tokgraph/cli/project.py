"""`tokgraph init` and `tokgraph fetch`: setting up a DVC project."""

from pathlib import Path

import click

from tokgraph.cli import shared


@click.command()
@click.argument("folder", metavar="DIR", type=shared.PATH)
def init(folder: Path) -> None:
    """Make a DVC project in DIR that runs on the installed package."""
    from tokgraph.project.template import create_project

    create_project(folder)
    shared.say([f"Made a project in {folder}. Go there and run `dvc repro`."])


@click.command()
@click.argument(
    "names", nargs=-1, required=True, type=click.Choice(["twitter", "snippets", "tagmynews"])
)
@click.option(
    "--from",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Take the downloaded files from this folder.",
)
def fetch(names: tuple[str, ...], folder: Path | None) -> None:
    """Write the paper's other corpora to data/raw/NAME.csv."""
    from tokgraph.project.fetch import SOURCES, fetch

    for name in names:
        output = Path("data", "raw", f"{name}.csv")
        shared.say([f"Wrote {fetch(SOURCES[name], output, folder):,} rows to {output}."])
