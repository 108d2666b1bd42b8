"""The sheets that we write for people to fill in or correct, and that `train` reads back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tokgraph.tables.table import Row, Table

ROW, TEXT, DRAWN, LABEL = "source_row", "text", "drawn", "label"
AT_RANDOM, AS_UNCERTAIN = "at random", "as uncertain"
HEADERS = [ROW, TEXT, DRAWN, LABEL], [ROW, TEXT, LABEL]  # of a sheet with nothing but texts


def is_sheet(header: Sequence[Any]) -> bool:
    return {ROW, TEXT, LABEL} <= {str(name).strip().lower() for name in header}


class Sheet:
    """The input's columns, then `source_row`, `text`, any `others`, and `label`.

    Parameters
    ----------
    source : the table that the rows come from
    others : the names and types of the columns between the text and the label
    label_type : the type of the last column

    Attributes
    ----------
    table, added : as `open_writer` takes them
    """

    def __init__(self, source: Table, others: Mapping[str, Any], label_type: Any = str) -> None:
        # The sheet's own columns stand for these. A second label would go stale.
        replaced = set(source.label_columns)
        if [name.strip().lower() for name in source.text_columns] == [TEXT]:
            replaced |= set(source.text_columns)
        self._kept = [n for n, name in enumerate(source.columns) if name not in replaced]
        self.table = replace(source, columns=[source.columns[n] for n in self._kept])
        if source.schema is not None:
            import pyarrow as pa

            self.table.schema = pa.schema([source.schema.field(n) for n in self._kept])
        self.added = {ROW: int, TEXT: str, **others, LABEL: label_type}

    def cells(self, row: Row, *rest: Any) -> list[Any]:
        """A row of the sheet. `rest` has the cells of the other columns, and then the label."""
        return [*(row.cells[n] for n in self._kept), row.number, row.text, *rest]
