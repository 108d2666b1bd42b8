"""The texts to label, each once, in a random order that is the same in every run."""

from collections.abc import Iterable
from typing import Any

from tokgraph.base.errors import TokgraphError
from tokgraph.protocol.splits import check_training_size, text_rank
from tokgraph.tables import sheets
from tokgraph.tables.reader import open_table
from tokgraph.tables.table import Row
from tokgraph.tables.writer import kept_columns

MOST_TEXTS = 250_000  # that are held in memory; of more, a random sample


class Pile:
    """Reads DATA, with `open_table`'s options.

    Attributes
    ----------
    rows : by `key`, in the random order
    labelled : the rows that have a label already, unless all do
    columns : those of LABELS
    """

    def __init__(self, source: str, seed: int = 0, **reading: Any) -> None:
        self.source, self.seed = source, seed
        with open_table(source, labelled=None, **reading) as table:
            self._sheet = sheets.Sheet(table, {sheets.DRAWN: str})
            added = list(self._sheet.added)
            self.columns = kept_columns(self._sheet.table, added) + added
            self.name, self.text_columns, self.notes = table.name, table.text_columns, table.notes
            self._read(row for row in table.rows if row.text.strip())
        if not self.rows:
            raise TokgraphError(f"{self.name} has no texts.")

    def key(self, text: str) -> str:
        """Equal for copies. It outlasts any change to the order of DATA's rows."""
        return text_rank(text, self.seed).hex()

    def cells(self, row: Row) -> dict[str, Any]:
        """The row as LABELS has it, before it is labelled."""
        return dict(zip(self.columns, self._sheet.cells(row, None, None), strict=True))

    def _read(self, rows: Iterable[Row]) -> None:
        self.rows: dict[str, Row] = {}
        self.labelled: list[Row] = []
        all_labelled, is_sample = True, False
        for row in rows:
            if row.label in (None, ()):
                all_labelled = False
            elif len(self.labelled) <= MOST_TEXTS:
                self.labelled.append(row)
            self.rows.setdefault(self.key(row.text), row)
            if len(self.rows) > 1.2 * MOST_TEXTS:
                is_sample = self._shuffle()
        if self._shuffle() or is_sample:
            self.notes.append(f"{self.name}: took a random {MOST_TEXTS:,} of its texts.")
        if all_labelled and self.labelled:
            self.notes.append(f"{self.name}: every row has a label, so none was taken over.")
            self.labelled = []
        check_training_size([row.label for row in self.labelled], self.name)

    def _shuffle(self) -> bool:
        """Whether that left some out."""
        keys = sorted(self.rows)
        self.rows = {key: self.rows[key] for key in keys[:MOST_TEXTS]}
        return len(keys) > MOST_TEXTS
