"""Non-maximum suppression, and detection from a model's raw output."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

from . import _native
from ._arrays import Array, ArrayLike, as_numpy, like, values_like
from ._device import current

if TYPE_CHECKING:
    from typing_extensions import Unpack

OneOrList: TypeAlias = Any
"""`Detections`, or a list of them if the input has a batch axis, which no type checker can know."""


class PickOptions(TypedDict, total=False):
    """The keywords that `suppress` and `detect` share."""

    iou: float
    score_threshold: float
    max_detections: int | None
    sigma: float
    linear_decay: bool
    overlap: Literal["iou", "ios"]
    best_class: bool
    agnostic: bool
    pre_top_k: int | None
    max_per_class: int | None
    only_classes: Iterable[int] | None
    class_thresholds: Iterable[float] | None
    plan: Literal["auto", "staged", "fused"]
    gather: bool


class SuppressOptions(PickOptions, total=False):
    box_format: Literal["xyxy", "xywh", "cxcywh", "cxcywha"]


class DetectOptions(PickOptions, total=False):
    extras: int
    transposed: bool
    multi_label: bool


@dataclass(frozen=True, eq=False)
class Detections:
    """The boxes that one image keeps, best first. `len` gives their number."""

    indices: Array
    """`int64`: which of the input's boxes each is."""
    boxes: Array
    """As they came to `suppress`, and `x1 y1 x2 y2` from `detect`."""
    scores: Array
    """After any decay."""
    classes: Array | None
    """`int64`, unless the input had no classes."""
    extras: Array | None
    """The trailing channels of each box, if `detect` was told of any."""

    def __len__(self) -> int:
        return len(self.indices)


def nms(boxes: ArrayLike, scores: ArrayLike, iou_threshold: float) -> Array:
    """The `int64` indices of the boxes to keep, best first, as `torchvision.ops.nms` gives them.

    `boxes` is `[n, 4]`, as `x1 y1 x2 y2`, and `scores` is `[n]`. A box is dropped if its IoU with a better
    one that was kept is over the threshold. Equal scores go by index, and a NaN score is never picked.

    >>> import popsim
    >>> boxes = [[0, 0, 10, 10], [1, 0, 11, 10], [30, 30, 40, 40]]
    >>> popsim.nms(boxes, [0.8, 0.9, 0.7], 0.5)
    array([1, 2])
    """
    kept = _native.keep(current(), as_numpy("boxes", boxes), as_numpy("scores", scores), None, iou_threshold)
    return like(boxes, kept)


def batched_nms(boxes: ArrayLike, scores: ArrayLike, classes: ArrayLike, iou_threshold: float) -> Array:
    """As `nms`, but a box suppresses only its own class, as in `torchvision.ops.batched_nms`.

    >>> import popsim
    >>> boxes = [[0, 0, 10, 10], [1, 0, 11, 10], [1, 1, 11, 11]]
    >>> popsim.batched_nms(boxes, [0.9, 0.8, 0.7], [3, 3, 5], 0.5)
    array([0, 2])
    """
    arrays = as_numpy("boxes", boxes), as_numpy("scores", scores), as_numpy("classes", classes)
    return like(boxes, _native.keep(current(), *arrays, iou_threshold))


def suppress(
    boxes: ArrayLike, scores: ArrayLike, classes: ArrayLike | None = None, **options: Unpack[SuppressOptions]
) -> OneOrList:
    """Hard or soft NMS with every option. It gives `Detections`, or with a batch axis a list of them.

    `boxes` is `[n, 4]`, `[batch, n, 4]` or `[batch, n, classes, 4]`. `scores` has one number for each box,
    or a last axis with one for each class. `classes` says which class each box of one score has.

    Keywords:
        iou: A pick suppresses boxes whose overlap with it is greater. The default is 0.5.
        score_threshold: Only greater scores are candidates. The default is minus infinity.
        max_detections: The most picks for an image. The default is all that survive.
        sigma: If positive, soft NMS: a pick multiplies scores by `exp(-overlap**2 / sigma)`.
        linear_decay: Soft NMS: where the overlap is over `iou`, the score is multiplied by `1 - overlap`.
        overlap: "iou", or "ios" to divide the intersection by the smaller box.
        box_format: "xyxy", "xywh", "cxcywh", or "cxcywha" for rotated boxes, with an angle in radians.
        best_class: A box with a score for each class competes in its best class alone.
        agnostic: A pick suppresses every class.
        pre_top_k: Only so many of the best candidates enter.
        max_per_class: The most picks of one class.
        only_classes: Other classes have no candidates.
        class_thresholds: A score threshold for each class.
        plan, gather: How a simulated machine lays out the work. They change no result.

    >>> import popsim
    >>> boxes = [[0, 0, 10, 10], [1, 0, 11, 10], [30, 30, 40, 40]]
    >>> found = popsim.suppress(boxes, [0.8, 0.9, 0.7], sigma=0.5)
    >>> found.indices, found.scores.round(2)
    (array([1, 2, 0]), array([0.9 , 0.7 , 0.21]))
    """
    box_array = as_numpy("boxes", boxes)
    class_array = None if classes is None else as_numpy("classes", classes)
    padded = _native.suppress(current(), box_array, as_numpy("scores", scores), class_array, options)
    found = _without_padding(padded, boxes, scores)
    return found[0] if box_array.ndim == 2 else found


def detect(
    raw: ArrayLike, layout: Literal["yolov8", "yolov5"], **options: Unpack[DetectOptions]
) -> OneOrList:
    """A YOLO model's whole post-process. It gives `Detections`, or with a batch axis a list of them.

    With `layout="yolov8"` (also 9, 11 and 12), `raw` is `[batch, channels, n]`, and a box's channels are
    `cx cy w h`, its classes and its extras. With "yolov5" (also 7), it is `[batch, n, channels]`, and
    objectness comes before the classes. The batch axis may be left out.

    It takes the keywords of `suppress` but `box_format`, with `score_threshold=0.25` and `iou=0.45`, and:
        extras: The trailing channels that ride along, such as mask coefficients or keypoints.
        transposed: The last two axes are the other way round.
        multi_label: Every class of a box competes, and not only its best.

    >>> import numpy as np, popsim
    >>> raw = np.array([[5, 5, 10, 10, 0.1, 0.9], [6, 5, 10, 10, 0.2, 0.8]], np.float32).T
    >>> found = popsim.detect(raw, layout="yolov8")
    >>> found.boxes, found.classes
    (array([[ 0.,  0., 10., 10.]], dtype=float32), array([1]))
    """
    array = as_numpy("raw", raw)
    found = _without_padding(_native.detect(current(), array, layout, options), raw, raw)
    return found[0] if array.ndim == 2 else found


def _without_padding(padded: _native.Padded, boxes: ArrayLike, scores: ArrayLike) -> list[Detections]:
    classes = padded["classes"]
    extras = padded["extras"]
    return [
        Detections(
            indices=like(boxes, padded["indices"][entry, :length]),
            boxes=values_like(boxes, padded["boxes"][entry, :length]),
            scores=values_like(scores, padded["scores"][entry, :length]),
            classes=None if classes is None else like(boxes, classes[entry, :length]),
            extras=None if extras is None else values_like(boxes, extras[entry, :length]),
        )
        for entry, length in enumerate(padded["lengths"])
    ]
