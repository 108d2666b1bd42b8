"""Running models over a labelled table: every row's answers, and the rows that are worth reading.

One label or several, an answer is a set of classes. Each distinct set gets a number, so that a row
takes a few bytes unless it is kept to be read.
"""

import heapq
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tokgraph.base.errors import TokgraphError
from tokgraph.base.progress import in_chunks
from tokgraph.base.wording import Tally, listing, quoted
from tokgraph.model.predictor import Predictor
from tokgraph.model.task import MultiLabel
from tokgraph.protocol.splits import text_rank
from tokgraph.tables.labels import NONE, SEPARATORS, find_separator, label_key, label_set
from tokgraph.tables.table import Row, Table
from tokgraph.tokens.tokenizer import TokenCounts

N_SHOWN = 100  # rows of each kind that are kept for a page


@dataclass
class Case:
    """A row with its label and the models' answers, each a list where there can be several."""

    row: Row
    label: Any
    prediction: Any
    confidence: float | None
    other: Any


class Answers:
    """What one or two models say of each labelled row of a table.

    Parameters
    ----------
    predictor : the model that is scored
    other : a model to compare it with
    most_mistakes : how many wrong rows to keep, the most confident ones

    Attributes
    ----------
    classes : the model's, then any more that the table or the other model has
    sets : the distinct answers, as sorted places in `classes`
    actual, predicted, by_other : each row's answer, as a place in `sets`
    numbers, keys : each row's number, and a hash that copies share
    trust : each row's, if `read` was asked for it
    fixed, broken : the first rows that only the other model gets right, or only this one
    """

    def __init__(
        self, predictor: Predictor, other: Predictor | None = None, most_mistakes: int = N_SHOWN
    ) -> None:
        self.predictor, self.other, self.most_mistakes = predictor, other, most_mistakes
        self.several = isinstance(predictor.model.task, MultiLabel)
        if other and isinstance(other.model.task, MultiLabel) != self.several:
            raise TokgraphError(
                "One model gives one label per text and the other several, so they cannot be "
                "compared row by row. Evaluate each alone."
            )
        self.classes = list(predictor.model.classes)
        self.sets: dict[tuple[int, ...], int] = {}
        self.actual, self.predicted, self.by_other = array("q"), array("q"), array("q")
        self.numbers, self.keys, self.trust = array("q"), array("q"), array("d")
        self.fixed: list[Case] = []
        self.broken: list[Case] = []
        self._places = {label_key(label): n for n, label in enumerate(self.classes)}
        self._mistakes: list[tuple[float, int, Case]] = []  # a heap, the least confident on top
        for label in other.model.classes if other else []:
            self._place(label)

    @property
    def mistakes(self) -> list[Case]:
        """The most confident first."""
        return [case for *_, case in sorted(self._mistakes, reverse=True)]

    def read(self, table: Table, may_split: bool = True, with_trust: bool = False) -> list[str]:
        """Run the models on the table's rows. Returns notes for the user."""
        skipped, counts = Tally(), TokenCounts()
        for chunk in in_chunks(self._labelled(table, may_split, skipped), "Predicting"):
            texts = [row.text for row, _ in chunk]
            counts += (found := self.predictor.run(texts)).counts
            own = self.predictor.answers(found)
            others = self.other.answers(self.other.run(texts)) if self.other else own
            if with_trust:  # an empty text is never answered
                self.trust.extend(np.where(found.empty, -1, self.predictor.assess(found)[0]))
            for n, (row, label) in enumerate(chunk):
                sure = None if found.empty[n] else round(float(found.confidence[n]), 6)
                self._add(Case(row, label, own[n], sure, others[n]))
        if not self.actual:
            raise TokgraphError(f"{table.name} has no rows with both a text and a label.")
        notes = skipped.notes(table.name, "left out for having no text or no label")
        notes += counts.notes(self.predictor.model.encoders[0])
        sets, n_own = list(self.sets), len(self.predictor.classes_)
        given = sorted({place for number in set(self.actual) for place in sets[number]})
        if unseen := [quoted(self.classes[place]) for place in given if place >= n_own]:
            notes.append(
                f"Counted as wrong, since the model has no such class: {listing(unseen, 20)}."
            )
        return notes

    def _labelled(self, table: Table, may_split: bool, skipped: Tally) -> Iterator[tuple[Row, Any]]:
        known = set(map(label_key, self.predictor.model.classes)) if may_split else set()
        for row in table.rows:
            labels = _labels_in(row.label, known, self.several)
            if row.label is None or not (labels or self.several) or not row.text.strip():
                skipped.add(row.number)
                continue
            if len(labels) > 1 and not self.several:
                raise TokgraphError(
                    f"{table.name}, row {row.number} has several labels, and the model gives one. "
                    "If they name one class, use --label-separator none."
                )
            spelled = [self.classes[place] for place in sorted(set(map(self._place, labels)))]
            yield row, spelled if self.several else spelled[0]

    def _add(self, case: Case) -> None:
        actual, predicted, by_other = map(self._number, (case.label, case.prediction, case.other))
        self.actual.append(actual)
        self.predicted.append(predicted)
        self.by_other.append(by_other)
        self.numbers.append(case.row.number)
        self.keys.append(int.from_bytes(text_rank(case.row.text, 0)[:8], signed=True))
        if predicted != actual:
            heapq.heappush(self._mistakes, (case.confidence or 0, -len(self.actual), case))
            if len(self._mistakes) > self.most_mistakes:
                heapq.heappop(self._mistakes)
        if (predicted == actual) != (by_other == actual):
            changed = self.fixed if by_other == actual else self.broken
            if len(changed) < N_SHOWN:
                changed.append(case)

    def _place(self, label: Any) -> int:
        if self._places.setdefault(key := label_key(label), len(self.classes)) == len(self.classes):
            self.classes.append(label)
        return self._places[key]

    def _number(self, answer: Any) -> int:
        labels = answer if isinstance(answer, list) else label_set(answer)
        return self.sets.setdefault(tuple(sorted(map(self._place, labels))), len(self.sets))


def _labels_in(cell: Any, known: set[str], several: bool) -> list[Any]:
    """A cell that is no class itself is split where that gives the model's classes."""
    labels = list(label_set(cell))
    if isinstance(cell, str) and label_key(cell) not in known:
        marks = [find_separator(cell, known)]
        if several:  # one known part is then enough
            marks += [m for m in SEPARATORS if known & set(map(label_key, cell.split(m)))]
        if mark := next(filter(None, marks), None):
            labels = [part.strip() for part in cell.split(mark) if part.strip()]
    return [label for label in labels if not several or label_key(label) != NONE]
