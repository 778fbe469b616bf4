"""How popsim's costs change with ten times the input, beside a bare read of it, and with a second thread."""

import json
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from . import table
from .measure import bare_read_seconds, calls_worth_timing
from .workload import Array, Arrays, gaussian
from .workloads import WORKLOADS, nms

FACTOR = 10

LEAST_BYTES_TO_READ = 2**20
"""A bare read of less takes little longer than its call, so its growth would mean nothing."""

PEAK_OF_CHILD = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
"""A child inherits its parent's peak, so popsim is started from a process that holds no arrays."""


@dataclass(frozen=True)
class Cost:
    run: float
    setup: float
    memory: float


def _longer(data: Array, lengths: Array) -> Arrays:
    """Each entry's valid frames, over and over."""
    frames = np.arange(FACTOR * len(data))[:, np.newaxis] % lengths
    return {"data": data[frames, np.arange(len(lengths))], "lengths": FACTOR * lengths}


def _wider(boxes: Array, scores: Array) -> Arrays:
    """Each image, several times side by side."""
    step = np.ptp(boxes) * np.array([1, 0, 1, 0], np.float32)
    return {
        "boxes": np.concatenate([boxes + copy * step for copy in range(FACTOR)], axis=1),
        "scores": np.concatenate([scores] * FACTOR, axis=1),
    }


def grown(name: str, inputs: Arrays) -> Arrays:
    if name.startswith("ctc"):
        return _longer(**inputs)
    if name == "nms-all":
        return nms.large_scene(FACTOR * len(inputs["boxes"])).inputs
    if name == "nms-rotated":
        return nms.rotated(FACTOR * len(inputs["boxes"])).inputs
    if name == "detect-head":
        return {"head": np.concatenate([inputs["head"]] * FACTOR)}
    if name.startswith("matmul"):
        return {**inputs, "a": np.concatenate([inputs["a"]] * FACTOR)}
    if name.startswith("nms"):
        return _wider(**inputs)
    return {key: gaussian(FACTOR * len(x), *x.shape[1:]).astype(x.dtype) for key, x in inputs.items()}


def _cost(binary: Path, command: str, inputs: Arrays) -> Cost | None:
    """None if the graph does not fit the target."""
    with tempfile.TemporaryDirectory() as folder:
        for name, array in inputs.items():
            np.save(Path(folder, name), array)

        def run(repeat: int) -> Cost:
            popsim = [str(binary.resolve()), *shlex.split(f"{command} --repeat {repeat}")]
            launcher = [sys.executable, "-S", "-c", PEAK_OF_CHILD]
            done = subprocess.run(
                [*launcher, *popsim], cwd=folder, capture_output=True, text=True, check=True
            )
            times, peak = map(json.loads, done.stdout.splitlines()[-2:])
            return Cost(times["run_s"], times["build_s"] + times["compile_s"], peak)

        try:
            return run(calls_worth_timing(run(2).run))
        except subprocess.CalledProcessError as failure:
            if "out of memory: tile" in failure.stderr:
                return None
            raise


def _row(binary: Path, name: str) -> list[str]:
    print(name, file=sys.stderr)
    workload = WORKLOADS[name]()
    sizes = workload.inputs, grown(name, workload.inputs)

    def growth(target: str) -> str:
        a, b = (_cost(binary, f"{workload.command} --target {target}", inputs) for inputs in sizes)
        if not (a and b):
            return "does not fit"
        return f"{b.run / a.run:.1f} / {b.memory / a.memory:.1f} / {b.setup / a.setup:.1f}"

    def speed_up() -> str:
        on_host = f"{workload.command} --target host"
        alone, together = (_cost(binary, on_host + flag, workload.inputs) for flag in (" --threads 1", ""))
        return f"{alone.run / together.run:.2f}" if alone and together else "-"

    def growth_of_a_read() -> str:
        totals = [sum(array.nbytes for array in inputs.values()) for inputs in sizes]
        if totals[0] < LEAST_BYTES_TO_READ:
            return "-"
        usual, larger = map(bare_read_seconds, totals)
        return f"{larger / usual:.1f}"

    return [f"`{name}`", growth("host"), growth("mk2"), growth_of_a_read(), speed_up()]


def markdown(binary: Path, names: Iterable[str]) -> str:
    measures = "run / peak memory / build + compile"
    figures = [f"host: {measures}", f"mk2: {measures}", "a bare read", "host: one thread over all"]
    return table.lines(["workload"], figures, (_row(binary, name) for name in names))
