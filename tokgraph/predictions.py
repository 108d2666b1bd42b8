"""Predicting a table's rows as they are read."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from tokgraph.base.progress import progress
from tokgraph.encoding.tokenizer import TokenCounts
from tokgraph.encoding.tokens import SHARD_TEXTS
from tokgraph.learning.graphs import TokenGraphs
from tokgraph.model import Model
from tokgraph.tables.table import Row
from tokgraph.token_encoder import loaded
from tokgraph.trust.assessment import Assessor


class RowPredictor:
    """Gives the cells that `predict` adds to each row."""

    def __init__(self, model: Model, top_k: int = 1, assessor: Assessor | None = None) -> None:
        self.model, self.top_k = model, min(top_k, len(model.classes))
        self.counts, self.n_rows = TokenCounts(), 0
        self.columns: dict[str, type] = {}
        for suffix in ["", *(f"_{k}" for k in range(2, self.top_k + 1))]:
            self.columns[f"prediction{suffix}"] = type(model.classes[0])
            self.columns[f"confidence{suffix}"] = float
        self.assessor, self.n_abstained = assessor, 0
        if assessor:
            self.columns |= {"trust": float, "reason": str}
        self.loaded = loaded(model.encoder)  # now, so that a failure comes before any output

    def stream(self, rows: Iterator[Row]) -> Iterator[tuple[list[Row], list[list[Any]]]]:
        for chunk, added in self.guesses(rows):
            for cells in added:
                if self.assessor and cells[-1]:
                    cells[0], self.n_abstained = None, self.n_abstained + 1
            yield chunk, added

    def guesses(self, rows: Iterator[Row]) -> Iterator[tuple[list[Row], list[list[Any]]]]:
        """As `stream`, but a text with a reason to abstain keeps its best class."""
        with progress("Predicting") as bar:
            while chunk := list(islice(rows, SHARD_TEXTS)):
                tokens = self.loaded.tokenizer([row.text for row in chunk], self.counts)
                yield chunk, self._cells(self.loaded.encoder(tokens))
                self.n_rows += len(chunk)
                bar.update(len(chunk))

    def notes(self) -> list[str]:
        abstained = [f"Abstained on {self.n_abstained:,} of {self.n_rows:,} rows."]
        return self.counts.notes(self.model.encoder) + abstained * bool(self.n_abstained)

    def _cells(self, features: list[np.ndarray]) -> list[list[Any]]:
        graphs = TokenGraphs.from_features(features, self.model.n_hops)
        probabilities = self.model.probabilities(graphs)
        best = np.argsort(-probabilities, axis=1, kind="stable")[:, : self.top_k]
        added: list[list[Any]] = [
            [cell for n in top for cell in (self.model.classes[n], round(float(chances[n]), 6))]
            if len(nodes)
            else [None] * (2 * self.top_k)
            for nodes, chances, top in zip(features, probabilities, best, strict=True)
        ]
        if self.assessor:
            for cells, trust, reason in zip(
                added, *self.assessor(graphs, probabilities), strict=True
            ):
                cells += [float(f"{trust:.6g}"), reason]
        return added
