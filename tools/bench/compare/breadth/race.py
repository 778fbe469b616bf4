"""Times one case. The peers share this process, since importing them takes longer than a case does."""

import math
import statistics
import subprocess
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .. import measure
from ..measure import report
from ..workload import Peer
from .case import Case
from .peers import lacks_the_type

SECONDS_EACH = 0.06

HOPELESS = 4
"""A peer whose warm calls take this many times the best time so far is timed no further."""
HOPELESS_WHEN_COLD = 10
"""The same for a first call, if it is also too long for waking threads to explain."""

IDLE_CHECK_SECONDS = 0.004
LONGEST_SPIN_SECONDS = 2


@dataclass(frozen=True)
class Result:
    kind: str
    number: int
    command: str
    data: str
    peer: str
    peer_seconds: float
    seconds: float | None
    """None where popsim failed or was wrong."""
    bare_seconds: float | None = None
    """None where the case has no bare loop."""

    @property
    def ratio(self) -> float:
        return math.inf if self.seconds is None else self.seconds / self.peer_seconds


def wait_until_idle() -> None:
    """A library's threads spin for a while after its last call, and would slow the next contestant."""
    deadline = time.monotonic() + LONGEST_SPIN_SECONDS
    while time.monotonic() < deadline:
        used = time.process_time()
        time.sleep(IDLE_CHECK_SECONDS)
        if time.process_time() - used < IDLE_CHECK_SECONDS / 10:
            return
    raise RuntimeError("a peer's threads never sleep, so no time would be fair; unset OMP_WAIT_POLICY")


def _seconds(call: Callable[[], object], best: float) -> float:
    cold = timeit.timeit(call, number=1)
    if cold > max(HOPELESS_WHEN_COLD * best, SECONDS_EACH):
        return cold
    warm = timeit.timeit(call, number=1)
    if warm > max(HOPELESS * best, SECONDS_EACH / 10):
        return warm
    calls = measure.calls_worth_timing(min(warm, timeit.timeit(call, number=1)), SECONDS_EACH)
    return statistics.median(timeit.repeat(call, number=1, repeat=calls))


def _time_peer(case: Case, peer: Peer, best: float) -> float:
    """Infinite for a peer that does not count."""
    try:
        call = peer.prepare()
        seconds = _seconds(call, best)
    except Exception as error:
        if not lacks_the_type(error):
            raise
        report(peer.name, "lacks the type")
        return math.inf

    counts = seconds >= best or case.is_fair(call())
    report(peer.name, f"{seconds * 1000:9.4f} ms{'' if counts else ', with another answer'}")
    return seconds if counts else math.inf


def fastest_peer(case: Case) -> tuple[str, float]:
    name, best = "", math.inf
    for peer in case.workload.peers:
        wait_until_idle()
        if (seconds := _time_peer(case, peer, best)) < best:
            name, best = peer.name, seconds
    if not name:
        raise RuntimeError(f"no peer can do `{case.workload.command}` on {case.data}")
    return name, best


def time_popsim(binary: Path, case: Case) -> float | None:
    wait_until_idle()
    try:
        timing = measure.popsim(binary, case.workload, "host", SECONDS_EACH)
    except subprocess.CalledProcessError:
        report("popsim", "failed")
        return None
    right = case.is_right(timing.answer)
    report("popsim", f"{timing.seconds * 1000:9.4f} ms" if right else "gave a wrong answer")
    return timing.seconds if right else None


def time_bare_loop(bare_loop: Peer) -> float:
    call = bare_loop.prepare()
    wait_until_idle()
    seconds = _seconds(call, math.inf)
    report(bare_loop.name, f"{seconds * 1000:9.4f} ms")
    return seconds


def race(binary: Path, kind: str, number: int, case: Case) -> Result:
    peer, peer_seconds = fastest_peer(case)
    seconds = time_popsim(binary, case)
    bare_seconds = time_bare_loop(case.bare_loop) if case.bare_loop else None
    return Result(kind, number, case.workload.command, case.data, peer, peer_seconds, seconds, bare_seconds)
