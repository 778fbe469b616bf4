"""Every workload, by name."""

from collections.abc import Callable

from ..workload import Workload
from . import ctc, detect, elementwise, matmul, nms, reduce, sort, topk

WORKLOADS: dict[str, Callable[[], Workload]] = {
    "ctc-speech-b16": lambda: ctc.speech(width=16),
    "ctc-speech-b100": lambda: ctc.speech(width=100),
    "ctc-ocr": lambda: ctc.text_lines(width=16),
    "nms-dense": lambda: nms.hard("dense", threshold=0.01, iou=0.5),
    "nms-multi": lambda: nms.hard("multi", threshold=0.05, iou=0.6),
    "nms-soft": lambda: nms.soft("dense", threshold=0.05, sigma=0.5),
    "nms-all": lambda: nms.large_scene(count=100_000),
    "nms-rotated": lambda: nms.rotated(count=5000),
    "detect-head": lambda: detect.head(threshold=0.25, iou=0.45),
    "sort-rows": lambda: sort.rows(count=1024, length=1024),
    "sort-long": lambda: sort.long_row(length=2**22),
    "sort-pairs": lambda: sort.pairs(length=2**20),
    "topk-vocab": lambda: topk.rows(count=64, length=50257, k=50),
    "reduce-rows": lambda: reduce.matrix_sum(side=4096, axis=1),
    "reduce-cols": lambda: reduce.matrix_sum(side=4096, axis=0),
    "eval-fused": lambda: elementwise.multiply_add_relu(length=2**22),
    "matmul-square": lambda: matmul.product(rows=1024, depth=1024, columns=1024),
    "matmul-thin": lambda: matmul.product(rows=16, depth=1024, columns=4096),
}
