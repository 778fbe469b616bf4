"""Where calls run: on this computer, or on the machine that `simulate` has set up."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from . import _native
from ._profile import Profile
from ._target import Target, TargetLike

_HOST = _native.Device.host()
_simulated: ContextVar[_native.Device | None] = ContextVar("popsim.simulated", default=None)

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_native.become_main_thread)


def current(host: _native.Device = _HOST) -> _native.Device:
    return _simulated.get() or host


@dataclass(frozen=True)
class Machine:
    """A simulated machine, and what has run on it."""

    target: Target
    profiles: list[Profile] = field(default_factory=list)
    """One for each call, in order. A call that did not fit leaves one too, which shows why."""


@contextmanager
def simulate(target: TargetLike = "mk2", *, strict: bool = False) -> Iterator[Machine]:
    """Runs the calls of a `with` block on a simulated machine, and collects their profiles.

    `target` is a `Target`, or the name or file of one. `strict` really moves every exchanged byte and
    checks for reads of undefined memory. The block covers this thread or asyncio task alone, so other
    threads can simulate other machines. A call that does not fit raises `TileMemoryError`.

    >>> import numpy as np, popsim
    >>> with popsim.simulate(popsim.Target("mk2", tiles_per_ipu=64)) as machine:
    ...     total = popsim.reduce(np.ones(100_000, np.float32), "add")
    >>> float(total), machine.profiles[0].tiles_used
    (100000.0, 64)
    """
    machine = Machine(Target(target))

    def record(profile: _native.Profile) -> None:
        machine.profiles.append(Profile(profile))

    device = _native.Device.simulated(json.dumps(machine.target.figures), bool(strict), record)
    token = _simulated.set(device)
    try:
        yield machine
    finally:
        _simulated.reset(token)


def get_num_threads() -> int:
    """The most threads that a call uses. At first it is all that the process can use."""
    return _native.get_num_threads()


def set_num_threads(threads: int) -> None:
    """Limits the threads that later calls use, in the whole process. No result depends on it.

    Set it to 1 in workers that already keep every core busy.

    >>> import popsim
    >>> before = popsim.get_num_threads()
    >>> popsim.set_num_threads(1)
    >>> popsim.get_num_threads()
    1
    >>> popsim.set_num_threads(before)
    """
    _native.set_num_threads(threads)
