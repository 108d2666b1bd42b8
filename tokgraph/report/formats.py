"""Tables as Markdown, LaTeX and CSV. A label stays text in each."""

import io
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from tokgraph.report.grids import Grid
from tokgraph.tables.writer import delimited_sink

PAGE_ROWS = 45
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # Braced, or after the end of a row they would be read as its option.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
    }
)


def as_markdown(grids: Iterable[Grid]) -> str:
    lines = []
    for grid in grids:
        header, *rows = (" | ".join(map(_markdown, row)) for row in [grid.header, *grid.rows])
        lines += [
            f"## {_markdown(grid.title)}",
            "",
            f"| {header} |",
            "|---" * len(grid.header) + "|",
        ]
        lines += [*(f"| {row} |" for row in rows), ""]
        lines += [*(f"- {_markdown(note)}" for note in grid.notes), ""] if grid.notes else []
    return "\n".join(lines)


def as_latex(grids: Iterable[Grid]) -> str:
    """`tabular`s that need no package. A float cannot break, so a long table becomes several."""
    lines = []
    parts = (
        replace(grid, rows=grid.rows[start : start + PAGE_ROWS])
        for grid in grids
        for start in range(0, len(grid.rows), PAGE_ROWS)
    )
    for grid in parts:
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in [grid.header, *grid.rows])
        lines += [r"\begin{table}", rf"\caption{{{_latex(grid.title)}}}", r"\footnotesize"]
        lines += [rf"\begin{{tabular}}{{{'l' * len(grid.header)}}}", r"\hline", header, r"\hline"]
        lines += [*rows, r"\hline", r"\end{tabular}"]
        lines += [*(rf"\par {_latex(note)}" for note in grid.notes), r"\end{table}", ""]
    return "\n".join(lines)


def as_csv(grid: Grid) -> str:
    stream = io.StringIO()
    delimited_sink(stream, grid.header, ",", "\n")(grid.rows)
    return "\ufeff" + stream.getvalue()  # without the mark, Excel would not read UTF-8


def _markdown(cell: Any) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(str(cell).split()))


def _latex(cell: Any) -> str:
    return " ".join(str(cell).split()).translate(_LATEX)
