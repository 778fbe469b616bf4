"""CTC at a beam width of one, beside the greedy decoding that people write in its place.

These are different jobs. Greedy decoding follows each frame's best class. A beam of one adds up the ways to
spell its labels and also gives their probability, so it does more and may choose other labels. Each side is
therefore checked against a plain version of its own job.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from .. import bare
from ..workload import Answer, Array, Arrays, Call, Peer, Workload
from . import peers
from .case import Case, equal
from .draw import Draw
from .peers import Part

BLANK = 0
MOST_FRAMES = 3000
TOO_CLOSE = 1e-5
"""Two candidates whose probabilities differ by less than this fraction may be ordered either way."""


def width_one(draw: Draw) -> Case:
    size = draw.size()
    classes = draw.between(20, min(8000, size // 20))
    frames = draw.between(20, min(MOST_FRAMES, size // classes))
    batch = round(size / classes / frames)
    pattern = draw.one_of(["confident", "confident", "unsure"])
    kind = draw.one_of(["logits", "log-probs"])
    time_major = draw.chance(1 / 2)

    entries = _logits(draw, batch, frames, classes, pattern)
    if kind == "log-probs":
        entries -= np.log(np.exp(entries).sum(2, keepdims=True))
    data = entries.swapaxes(0, 1).copy() if time_major else entries

    def labels(outputs: Arrays) -> list[Array]:
        return [row[0, :n] for row, (n,) in zip(outputs["labels"], outputs["lengths"], strict=True)]

    def is_right(answer: Answer) -> bool:
        expected = map(beam_of_one, entries)
        pairs = zip(answer, expected, strict=True)
        return all(wanted is None or np.array_equal(found, wanted) for found, wanted in pairs)

    def is_fair(answer: Answer) -> bool:
        paths = entries.argmax(2).tolist()
        greedy = [[label for label, _ in groupby(path) if label != BLANK] for path in paths]
        return equal(answer, [[label for row in greedy for label in row], list(map(len, greedy))])

    layout = "--time-major" if time_major else "--batch-first"
    command = f"ctc data.npy {layout} --input {kind} --blank {BLANK} --beam-width 1"
    workload = Workload(command, {"data": data}, labels, _greedy_peers(data, time_major))
    described = f"float32 {'x'.join(map(str, data.shape))}, {pattern}"
    bare_loop = bare.exponentials(data) if kind == "logits" else bare.read(data)
    return Case(described, workload, is_right, is_fair, bare_loop)


def _logits(draw: Draw, batch: int, frames: int, classes: int, pattern: str) -> Array:
    """Noise, with a peak along a path that is mostly blanks and holds a label for a frame or two."""
    steps = draw.random.integers(1, classes, (batch, frames))
    steps[draw.random.random(steps.shape) < 0.6] = BLANK
    path = np.take_along_axis(steps, (draw.random.random(steps.shape) < 0.7).cumsum(1) % frames, 1)

    logits = draw.random.standard_normal((batch, frames, classes), np.float32)
    peaks = draw.random.normal(math.log(classes) + (6 if pattern == "confident" else 1), 2, path.shape)
    np.put_along_axis(logits, path[..., np.newaxis], peaks[..., np.newaxis], 2)
    return logits


def beam_of_one(logits: Array) -> list[int] | None:
    """The prefix search with one beam, or None if rounding could have changed one of its choices."""
    labels: list[int] = []
    ends_in_blank = 1.0  # The share of the beam's probability. The rest ends in its last label.
    weights = np.exp(logits.astype("f8"))
    # The best two new labels are among these, whichever of them is the blank or a repeat.
    shortlists = weights.argpartition(-4)[:, -4:].tolist()

    for frame, shortlist in zip(weights, shortlists, strict=True):
        last = labels[-1] if labels else BLANK
        stay = frame.item(BLANK) + (1 - ends_in_blank) * frame.item(last)
        extensions = [
            (frame.item(label) * (ends_in_blank if label == last else 1), label)
            for label in shortlist
            if label != BLANK
        ]
        *_, (second, _), (best, choice) = sorted([(stay, BLANK), *extensions])
        if second > best * (1 - TOO_CLOSE):
            return None
        ends_in_blank = frame.item(BLANK) / stay if choice == BLANK else 0.0
        if choice != BLANK:
            labels.append(choice)
    return labels


def _greedy_peers(data: Array, time_major: bool) -> list[Peer]:
    """Each library's argmax, then NumPy's collapse. The answer is all the labels, and each entry's count."""
    best = np.empty(data.shape[:2], "i8")
    paths = best.T if time_major else best

    def collapsed(prepare: Callable[[], Call]) -> Call:
        argmax = prepare()

        def call() -> Answer:
            argmax()
            kept = paths != BLANK
            kept[:, 1:] &= paths[:, 1:] != paths[:, :-1]
            return [paths[kept], kept.sum(1)]

        return call

    def numpy(part: Part) -> None:
        data[part].argmax(2, out=best[part])

    def pytorch(torch: Any, data: Any, best: Any) -> None:
        torch.argmax(data, 2, out=best)

    argmaxes = [
        *peers.numpy_in_parts("NumPy", numpy, best.shape, (0, 1), []),
        peers.onnx_runtime("best = ArgMax<axis = 2, keepdims = 0>(data)", {"data": data}, {"best": best}),
        peers.pytorch(pytorch, [data, best], []),
    ]
    return [Peer(peer.name, partial(collapsed, peer.prepare)) for peer in argmaxes]
