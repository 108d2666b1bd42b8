"""Lines of delimited text into rows of cells, without ever merging rows at a stray quote."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator

from tokgraph.base.errors import TokgraphError
from tokgraph.tables.limits import MAX_ROW_CHARS

# Lone surrogates, which decoded text cannot hold.
NO_DELIMITER = "\udffe"
_HIDDEN_CR = "\udfff"


class RowSplitter:
    """Iterates over rows. Set `width` once the header is known, to have quotes checked by it."""

    def __init__(self, lines: Iterable[str], delimiter: str, name: str) -> None:
        self.delimiter = delimiter
        self.width: int | None = None
        self.padded = False  # a space follows each delimiter
        # Many tab-separated files have no quoting at all: a quote there is part of the text.
        self.trust_quotes = delimiter != "\t"
        self.number = 0
        self._name = name
        self._lines = iter(lines)
        self._unread: deque[str] = deque()
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))

    def __iter__(self) -> Iterator[list[str]]:
        return self

    def __next__(self) -> list[str]:
        line = self._next_line()
        if line is None:
            raise StopIteration
        self.number += 1
        if '"' not in line:
            return self._split(line)
        lines = [line]
        cells = self._parse(lines)
        if cells is not None and self._is_quoting(cells, lines):
            return cells
        self._unread.extendleft(reversed(lines[1:]))
        self._check_stray_quotes(line)
        return self._split(line)

    def _next_line(self) -> str | None:
        return self._unread.popleft() if self._unread else next(self._lines, None)

    def _split(self, line: str) -> list[str]:
        body = line.rstrip("\r\n")
        cells = body.split(self.delimiter) if body else []
        return [cell.lstrip(" ") for cell in cells] if self.padded else cells

    def _parse(self, lines: list[str]) -> list[str] | None:
        """One row by the rules of CSV, or None. Further lines that it takes go into `lines`."""
        reader = csv.reader(
            self._feed(lines), delimiter=self.delimiter, skipinitialspace=self.padded, strict=True
        )
        try:
            return [cell.replace(_HIDDEN_CR, "\r") for cell in next(reader)]
        except csv.Error:
            return None

    def _feed(self, lines: list[str]) -> Iterator[str]:
        size = 0
        while (size := size + len(lines[-1])) <= MAX_ROW_CHARS:
            # The csv module would end the row at an unquoted carriage return.
            body = lines[-1].rstrip("\r\n")
            yield body.replace("\r", _HIDDEN_CR) + lines[-1][len(body) :]
            if (line := self._next_line()) is None:
                return
            lines.append(line)

    def _is_quoting(self, cells: list[str], lines: list[str]) -> bool:
        """Whether a writer put these quotes there, rather than the author of the text."""
        if self.trust_quotes or self.width is None:
            return True
        if len(cells) != self.width:
            return False
        if any(len(self._split(line)) != self.width for line in lines):
            return True
        as_written = self._split(lines[0])
        return len(lines) == 1 and any(
            cell != written and (not cell or '"' in cell or "\r" in cell)
            for cell, written in zip(cells, as_written, strict=True)
        )

    def _check_stray_quotes(self, line: str) -> None:
        if self.width in (None, 1) or self.delimiter == "\t":
            return
        if line.count('"') % 2 or len(self._split(line)) != self.width:
            raise TokgraphError(
                f"{self._name}, row {self.number}: a quote is out of place, or not closed within "
                f"the limit of {MAX_ROW_CHARS:,} characters. Put the field in quotes and double "
                "the quotes inside it."
            )
