"""Keeping a spreadsheet from running a text as a formula, in a way that can be undone."""

import re

# Apostrophes already there count too, or "'=1" could not be told from a guarded "=1".
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")
_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:[.,][0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")


def guard(text: str) -> str:
    """Put an apostrophe before a text that would start a formula."""
    return "'" + text if _needs_guard(text) else text


def unguard(text: str) -> str:
    """The inverse of `guard`, for cells of a CSV or TSV file that we wrote.

    Parameters
    ----------
    text : one cell
    """
    return text[1:] if text.startswith("'") and _needs_guard(text[1:]) else text


def _needs_guard(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NUMBER.fullmatch(text)
