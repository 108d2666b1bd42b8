"""Counts and lists for messages that must fit on one line."""

from collections.abc import Sequence
from dataclasses import dataclass


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def percent(share: float) -> str:
    """Rounded, but never to 0% or 100% from something else."""
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.0%}"


def printable(value: object) -> str:
    """With a space for each control character, since a terminal would obey those."""
    return "".join(char if char.isprintable() else " " for char in str(value))


def shortened(value: object, length: int = 40) -> str:
    text = str(value)
    start = printable(text[:length])
    return start + "..." if len(text) > length else start


def quoted(value: object) -> str:
    return f'"{shortened(value)}"'


def listing(items: Sequence[str], most: int = 5, separator: str = ", ") -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return separator.join(items[:most]) + rest


@dataclass
class Tally:
    """Counts rows of one kind and remembers the first, in constant memory."""

    rows: int = 0
    first: int = 0

    def add(self, number: int) -> None:
        self.rows += 1
        self.first = self.first or number

    def notes(self, name: str, finding: str) -> list[str]:
        where = f"row {self.first}" if self.rows == 1 else f"the first is row {self.first}"
        return [f"{name}: {count(self.rows, 'row')} ({where}) {finding}."] if self.rows else []
