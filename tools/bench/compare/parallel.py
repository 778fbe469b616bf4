"""Spreads a single-threaded peer over the cores, so that it has the same hardware as popsim."""

import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from .workload import Peer

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_inherited_job: Callable[[Any], Any]


def on_threads(
    job: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> Callable[[], list[Result]]:
    if threads == 1:
        return lambda: list(map(job, items))
    executor = ThreadPoolExecutor(threads)
    return lambda: list(executor.map(job, items))


def on_processes(job: Callable[[int], Result], count: int) -> Callable[[], list[Result]]:
    """For a library that holds the GIL. Workers inherit the data, so only results are pickled."""
    global _inherited_job
    _inherited_job = job
    workers = multiprocessing.get_context("fork").Pool(min(CORES, count))
    return lambda: workers.map(_run_inherited_job, range(count), 1)


def _run_inherited_job(index: int) -> Any:
    return _inherited_job(index)


def shares(length: int, count: int) -> list[slice]:
    size = -(-length // count)
    return [slice(start, start + size) for start in range(0, length, size)]


def alone_and_threaded(name: str, prepare: Callable[[int], Callable[[], Any]]) -> list[Peer]:
    """A peer on one thread and on all of them, since either may be faster."""
    alone = Peer(f"{name}, 1 thread", lambda: prepare(1))
    return [alone, Peer(f"{name}, {CORES} threads", lambda: prepare(CORES))] if CORES > 1 else [alone]
