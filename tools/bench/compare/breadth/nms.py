"""NMS that keeps every survivor of a large scene, with boxes of mixed sizes."""

from functools import cache

import numpy as np

from ..workload import Answer, Array, Call, Peer, Workload
from ..workloads.nms import every_survivor, onnx_runtime_nms
from .case import Case
from .draw import FEWEST_ELEMENTS, Draw

NUMBERS_IN_A_BOX = 5
MOST_BOXES = 200_000
"""A tenth of the other kinds' elements, since the fastest peer takes seconds for ten times as many."""
MOST_BOXES_FOR_ALL_PAIRS = 10_000
"""Beyond this, a peer that compares all pairs takes seconds and is far from the fastest."""


def keep_all(draw: Draw) -> Case:
    count = draw.between(FEWEST_ELEMENTS // NUMBERS_IN_A_BOX, MOST_BOXES)
    side = round(draw.between(20, 80) * count**0.5)
    sizes = draw.one_of(["like sizes", "mixed sizes", "mixed sizes", "a few giants", "slivers"])
    places = draw.one_of(["scattered", "clustered"])
    # Corners are whole numbers, so few overlaps come near enough to this for float32 and float64 to differ.
    iou = draw.one_of([0.30003, 0.45003, 0.50003, 0.70003])

    corners = _places(draw, count, side, places)
    boxes = np.hstack([corners, corners + _sizes(draw, count, side, sizes)]).round().astype("f4")
    scores = ((draw.random.permutation(count) + 1) / count).astype("f4")
    scene = every_survivor(boxes, scores, iou)

    def onnx_runtime() -> Call:
        suppress = onnx_runtime_nms(iou, count)
        return lambda: suppress(boxes, scores)[:1]

    all_pairs = [Peer("ONNX Runtime", onnx_runtime)] if count <= MOST_BOXES_FOR_ALL_PAIRS else []
    workload = Workload(scene.command, scene.inputs, scene.answer, [*scene.peers, *all_pairs])
    expected = cache(lambda: scene.peers[0].prepare()())

    def judge(answer: Answer) -> bool:
        return scene.agree(answer, expected())

    return Case(f"{count} boxes, {sizes}, {places}", workload, judge, judge)


def _places(draw: Draw, count: int, side: int, pattern: str) -> Array:
    if pattern == "scattered":
        return draw.random.uniform(0, side, (count, 2))
    centres = draw.random.uniform(0, side, (draw.between(4, count // 10), 2))
    spread = side / (8 * len(centres) ** 0.5)
    return np.abs(draw.random.normal(draw.random.choice(centres, count), spread))


def _sizes(draw: Draw, count: int, side: int, pattern: str) -> Array:
    """Widths and heights."""
    sizes = draw.random.uniform(10, 80, (count, 2))
    if pattern == "mixed sizes":  # Each doubling of the side is a quarter as common.
        sizes *= np.minimum((1 + draw.random.pareto(2, (count, 1))) / 2, side / 80)
    if pattern == "a few giants":
        sizes[:20] = draw.random.uniform(side / 10, side, (20, 2))
    if pattern == "slivers":
        sizes *= draw.random.choice(np.array([[8, 1 / 4], [1 / 4, 8]]), count)
    return sizes
