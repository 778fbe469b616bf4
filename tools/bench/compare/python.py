"""What the Python package costs: large calls against Rust, small ones against torchvision, and import."""

import argparse
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import popsim

from . import measure, table
from .workload import Arrays, recorded
from .workloads import WORKLOADS

ROUNDS = 5
"""The two sides take turns, so that a slow spell of the machine falls on both."""
SECONDS_A_TURN = 0.1
SMALL_CALLS = 500
FEWEST_BOXES = 20
MOST_BOXES = 400

TIME_IMPORT = "import numpy, time; t = time.perf_counter(); import popsim; print(time.perf_counter() - t)"


@dataclass(frozen=True)
class Row:
    name: str
    seconds: float
    rival: str
    rival_seconds: float

    def cells(self) -> list[str]:
        times = map(table.milliseconds, (self.seconds, self.rival_seconds))
        return [self.name, self.rival, *times, table.figure(self.seconds / self.rival_seconds)]


def _decoding(inputs: Arrays) -> Callable[[], object]:
    decoder = popsim.CtcDecoder(None, blank=0, beam_width=100, times=False)
    decode = partial(decoder.decode_batch, inputs["data"], inputs["lengths"], time_major=True)
    return lambda: [best.labels for best in decode()]


LARGE_CALLS: dict[str, Callable[[Arrays], Callable[[], object]]] = {
    "ctc-speech-b100": _decoding,
    "nms-all": lambda inputs: partial(popsim.suppress, inputs["boxes"], inputs["scores"], iou=0.5),
    "sort-long": lambda inputs: partial(popsim.sort, inputs["keys"]),
    "topk-vocab": lambda inputs: partial(popsim.topk, inputs["x"], 50),
    "reduce-rows": lambda inputs: partial(popsim.reduce, inputs["x"], "add", 1),
    "eval-fused": lambda inputs: partial(popsim.evaluate, "max(_1 * _2 + 1, 0)", inputs["a"], inputs["b"]),
}
"""The call that does what each of these workloads' commands does."""


def large_call(binary: Path, name: str) -> Row:
    workload = WORKLOADS[name]()
    call = LARGE_CALLS[name](workload.inputs)
    python, rust = [], []
    for _ in range(ROUNDS):
        python.append(measure.median_seconds(call, SECONDS_A_TURN))
        rust.append(measure.popsim(binary, workload, "host", SECONDS_A_TURN).seconds)
    return Row(f"`{name}`", statistics.median(python), "Rust", statistics.median(rust))


def small_scenes() -> Iterator[Arrays]:
    """The best few boxes of real images, as a score threshold leaves them: unsorted, and never as many."""
    rng = np.random.default_rng(0)
    images = recorded("dense")
    for _ in range(SMALL_CALLS):
        image = rng.integers(len(images["boxes"]))
        _, rising = np.unique(images["scores"][image], return_index=True)
        best = np.sort(rising[-rng.integers(FEWEST_BOXES, MOST_BOXES + 1) :])
        yield {"boxes": images["boxes"][image, best], "scores": images["scores"][image, best]}


def small_calls() -> Iterator[Row]:
    import torch
    import torchvision

    arrays = [(scene["boxes"], scene["scores"]) for scene in small_scenes()]
    tensors = [(torch.from_numpy(boxes), torch.from_numpy(scores)) for boxes, scores in arrays]
    for scene in tensors:
        if not torch.equal(popsim.nms(*scene, 0.5), torchvision.ops.nms(*scene, 0.5)):
            raise SystemExit("popsim.nms and torchvision keep different boxes")

    def mean_seconds(nms: Callable[..., object], scenes: list[Any]) -> float:
        return timeit.timeit(lambda: [nms(*scene, 0.5) for scene in scenes], number=1) / len(scenes)

    for kind, scenes in ("tensors", tensors), ("NumPy arrays", arrays):
        turns = [
            (mean_seconds(popsim.nms, scenes), mean_seconds(torchvision.ops.nms, tensors))
            for _ in range(ROUNDS)
        ]
        ours, theirs = map(statistics.median, zip(*turns, strict=True))
        yield Row(f"`nms` of {FEWEST_BOXES} to {MOST_BOXES} boxes, as {kind}", ours, "torchvision", theirs)


def import_seconds() -> float:
    times = [float(subprocess.check_output([sys.executable, "-c", TIME_IMPORT])) for _ in range(ROUNDS)]
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(prog="compare.python", description=__doc__)
    parser.add_argument("popsim", type=Path, help="the binary; tools/bench/python supplies it")
    names = [*LARGE_CALLS, "nms-small"]
    parser.add_argument("--only", default="", metavar="PREFIX", help=f"of: {', '.join(names)}")
    arguments = parser.parse_args()

    rows = [large_call(arguments.popsim, name) for name in LARGE_CALLS if name.startswith(arguments.only)]
    if "nms-small".startswith(arguments.only):
        rows += small_calls()
    print(table.lines(["call", "against"], ["Python ms", "its ms", "ratio"], map(Row.cells, rows)))
    print(f"\n`import popsim` takes {table.milliseconds(import_seconds())} ms after NumPy's import.")


if __name__ == "__main__":
    main()
