"""Joining concurrent requests into batches for one model.

Nothing waits for company: a batch is whatever arrived while the one before it ran.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Full(Exception):
    """The queue has no room for a request."""


class Abandoned(Exception):
    """Nobody was waiting for a request any more when its turn came."""


@dataclass
class _Job(Generic[Item, Answer]):
    items: list[Item]
    is_gone: Callable[[], Awaitable[bool]]
    done: asyncio.Future[list[Answer]]


class Batcher(Generic[Item, Answer]):
    """Runs `work` in one thread, first come first served.

    Parameters
    ----------
    work : gives one answer per item
    batch : the most items that it gets at once; no request may have more
    queue : the most items that may wait
    """

    def __init__(self, work: Callable[[list[Item]], list[Answer]], batch: int, queue: int) -> None:
        self.work, self.batch, self.queue = work, batch, queue
        self.n_waiting = 0
        self._jobs: deque[_Job[Item, Answer]] = deque()
        self._thread = ThreadPoolExecutor(1, "model")
        self._draining: asyncio.Task[None] | None = None

    async def __call__(
        self, items: list[Item], is_gone: Callable[[], Awaitable[bool]]
    ) -> list[Answer]:
        if self.n_waiting + len(items) > self.queue:
            raise Full
        job = _Job[Item, Answer](items, is_gone, asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        self.n_waiting += len(items)
        if not self._draining or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await job.done

    async def _drain(self) -> None:
        while self._jobs:
            jobs, room = [], self.batch
            while self._jobs and len(self._jobs[0].items) <= room:
                job = self._jobs.popleft()
                self.n_waiting -= len(job.items)
                if await job.is_gone():
                    _settle(job, Abandoned())
                else:
                    jobs.append(job)
                    room -= len(job.items)
            if jobs:
                await self._run(jobs)

    async def _run(self, jobs: list[_Job[Item, Answer]]) -> None:
        items = [item for job in jobs for item in job.items]
        try:
            answers = iter(await asyncio.wrap_future(self._thread.submit(self.work, items)))
        except Exception as error:
            if len(jobs) == 1:
                _settle(jobs[0], error)
            else:  # one request's fault must not fail the others
                for job in jobs:
                    await self._run([job])
        else:
            for job in jobs:
                _settle(job, [next(answers) for _ in job.items])


def _settle(job: _Job[Item, Answer], outcome: list[Answer] | Exception) -> None:
    if job.done.cancelled():
        return
    if isinstance(outcome, Exception):
        job.done.set_exception(outcome)
    else:
        job.done.set_result(outcome)
