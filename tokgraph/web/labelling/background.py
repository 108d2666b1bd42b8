"""Keeping the model up with the labels, and saving it, while the page goes on answering."""

import multiprocessing
import os
import signal
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing.managers import BaseManager
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any

from tokgraph.base.errors import TokgraphError, first_line
from tokgraph.base.wording import count, printable
from tokgraph.web.labelling.messages import Options
from tokgraph.web.labelling.session import Session
from tokgraph.web.server import log_failure

if TYPE_CHECKING:
    from tokgraph.web.labelling.learner import Learner

OUTPUTS = {"model": "-model", "predictions": "-predictions.csv"}  # after the stem of LABELS


class Background:
    """Threads that wait for a `Learner`, from entering until leaving.

    Attributes
    ----------
    version : the session's, when the last step began
    n_read, n_pool : how much of the pool has been encoded
    problem : why the last step failed
    jobs : for each output, whether it is "busy", "done" or "failed", and a message
    """

    def __init__(self, session: Session, start: Callable[[], "Learner"]) -> None:
        self.session, self._start = session, start
        self.version, self.n_read, self.n_pool = -1, 0, 0
        self.problem: str | None = None
        self.jobs: dict[str, dict[str, str]] = {}
        self._learner: Learner | None = None
        self._stopped = False

    def __enter__(self) -> "Background":
        Thread(target=self._learn, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with self.session.lock:
            self._stopped = True
            self.session.lock.notify_all()

    @property
    def is_busy(self) -> bool:
        is_reading = self.n_read < self.n_pool and not self.problem
        return self.version != self.session.version or is_reading

    def path(self, output: str) -> Path:
        labels = self.session.answers.path
        return labels.with_name(labels.stem + OUTPUTS[output])

    def write(self, output: str) -> None:
        """Start on one of `OUTPUTS`, from a model that knows all the labels given so far."""
        if self.jobs.get(output, {}).get("state") != "busy":
            self._report(output, "busy", f"Writing {self.path(output)}...")
            Thread(target=self._write, args=(output, self.session.version), daemon=True).start()

    def _learn(self) -> None:
        session = self.session
        while True:
            with session.lock:
                session.lock.wait_for(lambda: self.is_busy or self._stopped)
                if self._stopped:
                    return
                lesson = session.lesson()
            try:
                self._learner = self._learner or self._start()
                (n_read, advice), problem = self._learner.step(lesson), None
            except Exception as error:
                n_read, advice, problem = 0, None, self._described(error)
            with session.lock:
                if not self._stopped:
                    session.take(advice, lesson.version)
                self.version, self.n_read, self.n_pool = lesson.version, n_read, len(lesson.pool)
                self.problem = problem
                session.lock.notify_all()

    def _write(self, output: str, version: int) -> None:
        with self.session.lock:
            self.session.lock.wait_for(lambda: self.version >= version)
        try:
            if self.problem or not self._learner:
                raise TokgraphError(self.problem)
            write = self._learner.save if output == "model" else self._learner.predict
            labels = count(write(self.path(output)), "label")
            self._report(output, "done", f"Wrote {self.path(output)}, from {labels}.")
        except Exception as error:
            self._report(output, "failed", self._described(error))

    def _report(self, output: str, state: str, message: str) -> None:
        self.jobs[output] = {"state": state, "message": printable(message)}

    def _described(self, error: Exception) -> str:
        if isinstance(error, EOFError | ConnectionError):
            return "The model's process has ended, perhaps for lack of memory. Run this again."
        if not isinstance(error, TokgraphError | OSError) and not self._stopped:
            log_failure(error)
        return first_line(error)


@contextmanager
def own_process(options: Options) -> Iterator[Callable[[], "Learner"]]:
    """What starts a `Learner` in another process, where training cannot hold up the page's GIL."""
    manager: Any = _Manager(ctx=multiprocessing.get_context("spawn"))
    manager.start(_prepare)
    with manager:
        yield partial(manager.Learner, options)


def _prepare() -> None:
    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    Thread(target=follow_parent, daemon=True).start()  # which may be killed outright
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the parent's to handle
    warnings.simplefilter("ignore")
    if hasattr(os, "nice"):
        os.nice(5)  # the page and the browser come first


def _learner(options: Options) -> "Learner":
    from tokgraph.web.labelling.learner import Learner

    return Learner(options)


class _Manager(BaseManager):
    pass


_Manager.register("Learner", _learner)
