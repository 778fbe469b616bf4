"""Prints the time, error and memory of an ONNX model on `host` and `mk2`, beside ONNX Runtime's."""

import argparse
import json
import multiprocessing
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from . import measure, table
from .growth import PEAK_OF_CHILD
from .workload import Array

SECONDS_EACH = 2.0
TOLERANCE = 1e-3
"""The largest error of an output, over its largest magnitude."""

FIGURES = ["peer ms", "ms", "ratio", "error", "build + compile s", "peak MB"]


def onnx_runtime(model: Path, files: dict[str, Path]) -> tuple[float, dict[str, Array]]:
    import onnxruntime

    session = onnxruntime.InferenceSession(model)
    inputs = {name: np.load(file) for name, file in files.items()}
    names = [output.name for output in session.get_outputs()]
    outputs = dict(zip(names, session.run(None, inputs), strict=True))
    return measure.median_seconds(lambda: session.run(None, inputs), SECONDS_EACH), outputs


def error(folder: Path, expected: dict[str, Array]) -> float:
    """The worst over the outputs. Each must have a name that popsim can give to its file."""
    errors = []
    for name, wanted in expected.items():
        found = np.load(folder / f"{name}.npy").astype(float)
        if found.shape != wanted.shape:
            return np.inf
        errors.append(np.abs(found - wanted).max() / np.abs(wanted).max())
    return float(np.max(errors))


def main() -> int:
    parser = argparse.ArgumentParser(prog="network", description=__doc__)
    parser.add_argument("popsim", type=Path, help="the binary; tools/bench/network supplies it")
    parser.add_argument("model", type=Path)
    parser.add_argument("inputs", nargs="+", metavar="NAME=FILE.npy")
    arguments = parser.parse_args()
    files = {name: Path(file) for name, _, file in (given.partition("=") for given in arguments.inputs)}

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        peer_seconds, expected = process.submit(onnx_runtime, arguments.model, files).result()

    command = [sys.executable, "-S", "-c", PEAK_OF_CHILD, arguments.popsim, "run", arguments.model]
    command += [f"--input={given}" for given in arguments.inputs]
    command += [f"--repeat={measure.calls_worth_timing(peer_seconds, SECONDS_EACH)}"]

    rows = []
    is_right = True
    for target in "host", "mk2":
        with tempfile.TemporaryDirectory() as folder:
            printed = subprocess.check_output([*command, "--target", target, "--out", folder])
            worst = error(Path(folder), expected)
        times, peak_kib = map(json.loads, printed.splitlines()[-2:])
        is_right &= worst <= TOLERANCE

        seconds = times["run_s"]
        speed = [*map(table.milliseconds, (peer_seconds, seconds)), table.figure(seconds / peer_seconds)]
        costs = map(table.figure, (times["build_s"] + times["compile_s"], peak_kib * 1024 / 1e6))
        rows.append([arguments.model.stem, f"`{target}`", *speed, f"{worst:.0e}", *costs])

    print(table.lines(["model", "target"], FIGURES, rows))
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
