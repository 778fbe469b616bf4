"""Takes the times. Each contestant has a fresh process, so that no idle thread pool slows the next."""

import json
import multiprocessing
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from . import bare
from .parallel import CORES, on_threads, shares
from .workload import Answer, Workload
from .workloads import WORKLOADS

SECONDS_EACH = 0.5
MIN_CALLS = 5
MAX_CALLS = 10_000
"""Enough for a call of 6 µs to be timed for as long as any other in the breadth benchmark."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    answer: Answer
    setup_seconds: float = 0.0


def report(name: str, outcome: str) -> None:
    print(f"  {name:45} {outcome}", file=sys.stderr)


def calls_worth_timing(seconds: float, budget: float = SECONDS_EACH) -> int:
    return min(max(round(budget / seconds), MIN_CALLS), MAX_CALLS)


def median_seconds(call: Callable[[], object], budget: float = SECONDS_EACH) -> float:
    calls = calls_worth_timing(min(timeit.repeat(call, number=1, repeat=2)), budget)
    return statistics.median(timeit.repeat(call, number=1, repeat=calls))


def peer(workload: str, index: int) -> Timing:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_peer_in_this_process, workload, index).result()


def _peer_in_this_process(workload: str, index: int) -> Timing:
    os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0")  # Quiet; we use no oneDNN kernel.
    call = WORKLOADS[workload]().peers[index].prepare()
    answer = [np.array(part) for part in call()]
    return Timing(median_seconds(call), answer)


def bare_read_seconds(size: int) -> float:
    """One read of so many bytes."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_bare_read_in_this_process, size).result()


def _bare_read_in_this_process(size: int) -> float:
    return median_seconds(bare.read(np.ones(size // 4, np.uint32)).prepare())


def save_inputs(workload: Workload, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in workload.inputs.items():
        np.save(folder / name, array)


def popsim(binary: Path, workload: Workload, target: str, budget: float = SECONDS_EACH) -> Timing:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save_inputs(workload, folder)

        def run(repeat: int) -> dict[str, float]:
            flags = shlex.split(f"{workload.command} --target {target} --repeat {repeat} --out out")
            printed = subprocess.check_output([binary.resolve(), *flags], cwd=folder)
            return dict(json.loads(printed.splitlines()[-1]))

        times = run(3)
        if times["run_s"] < budget:
            times = run(calls_worth_timing(times["run_s"], budget))
        outputs = {file.stem: np.load(file) for file in (folder / "out").iterdir()}
    return Timing(times["run_s"], workload.answer(outputs), times["build_s"] + times["compile_s"])


def memcpy_seconds(workload: Workload) -> float:
    """One copy of the inputs: a yardstick for the memory's speed."""
    source = np.concatenate([array.reshape(-1).view(np.uint8) for array in workload.inputs.values()])
    destination = source.copy()

    def copy(part: slice) -> None:
        destination[part] = source[part]

    return min(median_seconds(on_threads(copy, shares(source.size, n), n)) for n in {1, CORES})
