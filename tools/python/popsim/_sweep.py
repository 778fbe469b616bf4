"""Runs one job on many machines."""

import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeAlias, TypedDict

from ._device import simulate
from ._native import TileMemoryError
from ._target import Target, TargetLike

if TYPE_CHECKING:
    from concurrent.futures import Executor

Job: TypeAlias = Callable[[], object]
Progress: TypeAlias = Callable[[int, int], object]

_BAR_COLUMNS = 30


class SweepRow(TypedDict):
    """What a job cost on one target. If it did not fit, it has no cycles, seconds or exchange."""

    target: TargetLike
    """As it was given."""
    cycles: int | None
    """Of all the job's calls together."""
    device_cycles: int | None
    """Those without the transfers to and from the host."""
    seconds: float | None
    exchange_bytes: int | None
    max_tile_bytes: int
    """The most that any call needed on one tile, even if the tile lacks it."""
    error: str | None


def sweep(
    job: Job,
    targets: Iterable[TargetLike],
    executor: "Executor | None" = None,
    *,
    progress: bool | Progress | None = None,
) -> list[SweepRow]:
    """Calls `job()` under `simulate` for each target, and returns a row for each, in their order.

    A target that the job does not fit gives a row with an `error`. Any other exception ends the sweep.

    `executor` is any `concurrent.futures.Executor`: threads, processes, or a Dask cluster's
    `client.get_executor()`. Without one, the targets take turns in this thread. `progress` is whether to
    draw a bar on stderr, by default if that is a terminal or a notebook, or else a function that is given
    the rows done and the rows in all.

    >>> import numpy as np, popsim
    >>> keys = np.zeros(1_000_000, np.float32)
    >>> targets = [popsim.Target("mk2", tiles_per_ipu=tiles) for tiles in (4, 64, 1024)]
    >>> rows = popsim.sweep(lambda: popsim.sort(keys), targets, progress=False)
    >>> [row["error"] is None for row in rows]
    [False, True, True]
    """
    if not callable(job):
        raise TypeError(f"job must be a function of no arguments, not {type(job).__name__}")
    if isinstance(targets, str | Target):
        raise TypeError("targets must be a list; put the one target in brackets")
    given = list(targets)
    # Here, so that a bad target is found before any work, and workers need no target files.
    machines = [Target(target) for target in given]
    report = _reporter(progress)

    rows: dict[int, SweepRow] = {}

    def finish(index: int, row: SweepRow) -> None:
        row["target"] = given[index]
        rows[index] = row
        report(len(rows), len(given))

    report(0, len(given))
    if executor is None:
        for index, machine in enumerate(machines):
            finish(index, _measure(job, machine))
    else:
        _measure_on(executor, job, machines, finish)
    return [rows[index] for index in range(len(given))]


def _measure_on(
    executor: "Executor", job: Job, targets: list[Target], finish: Callable[[int, SweepRow], None]
) -> None:
    from concurrent.futures import as_completed  # It would double the time to import popsim.

    indices = {}
    try:
        for index, target in enumerate(targets):
            indices[executor.submit(_measure, job, target)] = index
        for future in as_completed(indices):
            finish(indices[future], future.result())
    finally:
        for future in indices:
            future.cancel()


def _measure(job: Job, target: Target) -> SweepRow:
    error = None
    with simulate(target) as machine:
        try:
            job()
        except TileMemoryError as shortage:
            error = str(shortage)

    # A job may catch the error itself, and try a smaller call.
    profiles = [profile for profile in machine.profiles if profile.fits or error]
    return SweepRow(
        target=target,
        cycles=None if error else sum(profile.cycles.total for profile in profiles),
        device_cycles=None if error else sum(profile.device_cycles for profile in profiles),
        seconds=None if error else sum(profile.seconds for profile in profiles),
        exchange_bytes=None if error else sum(profile.exchange_bytes for profile in profiles),
        max_tile_bytes=max((profile.memory.max_tile_bytes for profile in profiles), default=0),
        error=error,
    )


def _reporter(progress: bool | Progress | None) -> Progress:
    if callable(progress):
        return progress
    if progress is None:
        progress = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return _draw_bar if progress else lambda done, total: None


def _draw_bar(done: int, total: int) -> None:
    bar = "#" * (_BAR_COLUMNS * done // max(total, 1))
    end = "\n" if done == total else ""
    print(f"\rsweep [{bar:{_BAR_COLUMNS}}] {done}/{total}", end=end, file=sys.stderr, flush=True)
