"""How popsim's costs change with ten times the input, and with a second thread."""

import json
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .measure import calls_worth_timing
from .workload import Array, Arrays, gaussian
from .workloads import WORKLOADS

FACTOR = 10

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
    if name.startswith("nms"):
        return _wider(**inputs)
    return {key: gaussian(FACTOR * len(x), *x.shape[1:]).astype(x.dtype) for key, x in inputs.items()}


def _costs(binary: Path, command: str, inputs: Arrays, devices: Iterable[str]) -> list[Cost]:
    with tempfile.TemporaryDirectory() as folder:
        for name, array in inputs.items():
            np.save(Path(folder, name), array)

        def run(device: str, repeat: int) -> Cost:
            popsim = [str(binary.resolve()), *shlex.split(f"{command} {device} --repeat {repeat}")]
            printed = subprocess.check_output(
                [sys.executable, "-S", "-c", PEAK_OF_CHILD, *popsim], cwd=folder
            )
            times, peak = map(json.loads, printed.splitlines()[-2:])
            return Cost(times["run_s"], times["build_s"] + times["compile_s"], peak)

        return [run(device, calls_worth_timing(run(device, 2).run)) for device in devices]


def _row(binary: Path, name: str) -> list[str]:
    print(name, file=sys.stderr)
    workload, devices = WORKLOADS[name](), ["--target host", "--target mk2"]
    *usual, alone = _costs(binary, workload.command, workload.inputs, [*devices, "--target host --threads 1"])
    large = _costs(binary, workload.command, grown(name, workload.inputs), devices)
    ratios = [
        (b.run / a.run, b.memory / a.memory, b.setup / a.setup) for a, b in zip(usual, large, strict=True)
    ]
    cells = [" / ".join(f"{ratio:.1f}" for ratio in device) for device in ratios]
    return [f"`{name}`", *cells, f"{alone.run / usual[0].run:.2f}"]


def markdown(binary: Path, names: Iterable[str]) -> str:
    measures = "run / peak memory / build + compile"
    head = ["workload", f"host: {measures}", f"mk2: {measures}", "host: one thread over all"]
    lines = [head, ["---", "---:", "---:", "---:"], *(_row(binary, name) for name in names)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
