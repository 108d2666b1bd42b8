"""The labelling loop: which text comes next, and every change to labels and classes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from threading import Condition

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import quoted
from tokgraph.protocol.splits import check_training_size
from tokgraph.tables import sheets
from tokgraph.web.labelling.answers import Answer, Answers, Labels, beside, write_durably
from tokgraph.web.labelling.messages import Advice, Guess, Lesson
from tokgraph.web.labelling.pile import Pile
from tokgraph.web.labelling.sidecar import Point, Sidecar, checked_name

RANDOM_EVERY = 4  # twice as often as in a sheet, since the estimate is wanted after fewer labels
# The texts that the model learns from and chooses among. Their features are all in memory.
POOL_TEXTS, POOL_CHARS, READ_CHARS = 2000, 300_000, 1200


class Session:
    """Callers hold `lock`, which is notified of each change.

    Parameters
    ----------
    pile : the texts
    path : LABELS, which is resumed if it exists
    listed : classes with their descriptions
    """

    def __init__(self, pile: Pile, path: Path, listed: Mapping[str, str] | None = None) -> None:
        self.pile, self.answers, self.lock = pile, Answers(path, pile), Condition()
        self.sidecar = Sidecar() if self.answers.is_new else Sidecar.load(beside(path, "json"))
        self.version = 0
        self.advice: Advice | None = None
        self.guesses: dict[str, Guess] = {}  # by text; old ones stay, in case of an undo
        self._renamed = 0  # the version before which advice has other names for the classes
        self._shown: str | None = None
        self.sidecar.take_listed(listed or {})
        self._take_file()

    def shown(self) -> Answer | None:
        """The text that every tab shows until it has an answer, or None when all have one."""
        if self._shown is None or self._shown in self.answers.by_key:
            unanswered = (key for key in self._candidates() if key not in self.answers.by_key)
            self._shown = next(unanswered, None)
        return self.find(self._shown) if self._shown else None

    def find(self, key: str) -> Answer:
        """The answer, or a blank one for a text that has none."""
        if key not in self.answers.by_key and key not in self.pile.rows:
            raise TokgraphError("That text is not among this run's. Reload the page.")
        return self.answers.by_key.get(key) or self.answers.blank(self.pile.rows[key])

    def sizes(self) -> Counter[str]:
        return Counter(name for row in self.answers.rows for name in row.labels or ())

    def refresh(self) -> None:
        if self.answers.refresh():
            self._take_file()

    def answer(self, key: str, labels: Labels) -> None:
        """Label or skip a text, or change its answer."""
        if unknown := [name for name in labels or () if name not in self.sidecar.classes]:
            raise TokgraphError(f"There is no class {quoted(unknown[0])}.")
        rows = self.answers.rows
        if key in self.answers.by_key:
            rows = [row.labelled(labels) if row.key == key else row for row in rows]
        else:
            new = self.find(key).labelled(labels)
            is_hard = self.advice is not None and key == self._shown
            rows = [*rows, new.drawn(sheets.AS_UNCERTAIN) if is_hard else new]
        check_training_size([row.labels for row in rows], str(self.answers.path))
        self._write(rows)

    def withdraw(self, key: str) -> None:
        """Take an answer back, and show its text again."""
        if key in self.pile.rows:
            self._write([row for row in self.answers.rows if row.key != key])
            self._shown = key
        else:  # its row may be the only copy of that text
            self.answer(key, None)

    def add_class(self, name: str) -> None:
        if own := self.sidecar.find(name):
            raise TokgraphError(f"There is a class {quoted(own)} already.")
        self.sidecar.classes[checked_name(name, self.sidecar.classes)] = ""
        self._changed()

    def rename_class(self, old: str, new: str, merge: bool) -> None:
        """With `merge`, into another class; without, to a name that no other has."""
        own = self.sidecar.find(new)
        if old not in self.sidecar.classes or (merge and own in (None, old)):
            raise TokgraphError(f"There is no other class {quoted(new)}, or none {quoted(old)}.")
        if not merge and own not in (None, old):
            raise TokgraphError(f"There is a class {quoted(own)} already. Merge the two instead.")
        new = own if merge and own else checked_name(new, self.sidecar.classes.keys() - {old})

        def renamed(row: Answer) -> Answer:
            names = (new if name == old else name for name in row.labels or ())
            return row.labelled(tuple(names)) if old in (row.labels or ()) else row

        self.answers.write(list(map(renamed, self.answers.rows)))
        if merge:
            self.sidecar.curve = []  # it was about another task
            del self.sidecar.classes[old]
        else:
            self.sidecar.rename(old, new)
        self._forget_names()

    def remove_class(self, name: str) -> None:
        if name not in self.sidecar.classes or self.sizes()[name]:
            raise TokgraphError("Only a class without texts can be removed. Merge it instead.")
        del self.sidecar.classes[name]
        self._forget_names()

    def allow_several(self, several: bool) -> None:
        self.sidecar.several = several
        self._save_sidecar()

    def lesson(self) -> Lesson:
        rows = [row for row in self.answers.by_key.values() if row.labels is not None]
        pool, room, shown = [], POOL_CHARS, self.shown()
        for key, row in self.pile.rows.items():
            if key not in self.answers.by_key:
                pool.append(row.text)
                room -= min(len(row.text), READ_CHARS)
                if len(pool) == POOL_TEXTS or room < 0:
                    break
        return Lesson(
            self.version,
            dict(self.sidecar.classes),
            [row.text for row in rows],
            [row.labels or () for row in rows],
            [row.at_random for row in rows],
            pool,
            [shown.text] if shown else [],
        )

    def take(self, advice: Advice | None, version: int) -> None:
        """What the model made of the lesson with this version."""
        if version < self._renamed:
            return
        self.advice = advice
        self.guesses = self.guesses | advice.guesses if advice else {}
        if advice and advice.estimate:
            self.sidecar.plot(Point(n_labelled=advice.n_labelled, **advice.estimate.model_dump()))
            self._save_sidecar()

    def _candidates(self) -> Iterator[str]:
        if self.advice and len(self.answers.by_key) % RANDOM_EVERY:
            yield from map(self.pile.key, self.advice.hard)
        yield from self.pile.rows

    def _write(self, rows: list[Answer]) -> None:
        """The random sample is the pile's first texts, whatever any of them was chosen for.

        Drawing from the texts that are left would leave out the hard ones that were labelled
        early, and the estimate would be too high.
        """
        sample = set(takewhile({row.key for row in rows}.__contains__, self.pile.rows))
        self.answers.write(
            [
                row.drawn(sheets.AT_RANDOM) if row.key in sample and not row.at_random else row
                for row in rows
            ]
        )
        self.version += 1
        self.lock.notify_all()

    def _take_file(self) -> None:
        self.sidecar.take_used(self.sizes())
        self.sidecar.several |= any(len(row.labels or ()) > 1 for row in self.answers.rows)
        with self.lock:
            self._forget_names()

    def _forget_names(self) -> None:
        self.advice = self.advice and replace(self.advice, doubts={})
        self.guesses, self._renamed = {}, self.version + 1
        self._changed()

    def _changed(self) -> None:
        self.version += 1
        self.lock.notify_all()
        self._save_sidecar()

    def _save_sidecar(self) -> None:
        content = self.sidecar.model_dump_json().encode()
        with suppress(OSError):  # it holds no label, and the next answer reports a full disk
            write_durably(beside(self.answers.path, "json"), content)
