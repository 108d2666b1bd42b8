"""The commands that start a server."""

import click

COMMANDS: list[click.Command] = []
