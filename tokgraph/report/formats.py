"""Tables as Markdown, LaTeX and CSV. A label stays text in each."""

import io
import re
from collections.abc import Iterable
from typing import Any

from tokgraph.report.grids import Grid, Strong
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
        "§": r"\S{}",
        "–": "--",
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
    """`tabular`s that need no package, each with its notes and a label such as `tab:macro-f1`.

    A float cannot break, so a long table becomes several.
    """
    lines = []
    for grid, start in ((g, n) for g in grids for n in range(0, len(g.rows), PAGE_ROWS)):
        part = [grid.header, *grid.rows[start : start + PAGE_ROWS]]
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in part)
        label = re.sub(r"[^a-z0-9_]+", "-", grid.title.lower())
        label += f":{1 + start // PAGE_ROWS}" if start else ""
        lines += [r"\begin{table}", rf"\caption{{{_latex(grid.title)}}}"]
        lines += [rf"\label{{tab:{label}}}", r"\footnotesize"]
        lines += [rf"\begin{{tabular}}{{{'l' * len(grid.header)}}}", r"\hline", header, r"\hline"]
        lines += [*rows, r"\hline", r"\end{tabular}"]
        lines += [*(rf"\par {_latex(note)}" for note in grid.notes), r"\end{table}", ""]
    return "\n".join(lines)


def as_csv(grid: Grid) -> str:
    stream = io.StringIO()
    delimited_sink(stream, grid.header, ",", "\n")(grid.rows)
    return "\ufeff" + stream.getvalue()  # without the mark, Excel would not read UTF-8


def _markdown(cell: Any) -> str:
    text = re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(str(cell).split()))
    return f"**{text}**" if text and isinstance(cell, Strong) else text


def _latex(cell: Any) -> str:
    text = " ".join(str(cell).split()).translate(_LATEX)
    return rf"\textbf{{{text}}}" if isinstance(cell, Strong) else text
