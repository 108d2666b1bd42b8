"""Spreading splits over the cores.

A step of the paper's training is too small to share between threads: most of it is Python. So each
split runs on one thread, and the splits run side by side.
"""

import multiprocessing
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

T = TypeVar("T")


@contextmanager
def one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def side_by_side(jobs: Sequence[Callable[[], T]], device: str) -> list[T]:
    cores = torch.get_num_threads()
    # Only a fork is worth it, since a new process spends seconds on imports. Forking is safe on
    # Linux alone, and not with CUDA.
    if min(cores, len(jobs)) == 1 or sys.platform != "linux" or device != "cpu":
        return [job() for job in jobs]
    # One worker more than there are cores keeps them all busy through an odd number of jobs.
    workers, context = min(len(jobs), cores + 1), multiprocessing.get_context("fork")
    with ProcessPoolExecutor(workers, context, torch.set_num_threads, (1,)) as pool:
        return [future.result() for future in [pool.submit(job) for job in jobs]]
