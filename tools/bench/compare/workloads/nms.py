"""Non-maximum suppression. The answer is each image's picks: their places in its scores, and scores."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from .. import bare, onnx_operator
from ..parallel import alone_and_threaded, on_threads
from ..workload import Array, Arrays, Call, Peer, Workload, recorded

MAX_DETECTIONS = 100

Suppress = Callable[[Array, Array], tuple[Array, Array]]
"""From one class's boxes and scores to the indices and scores of the picks."""


@dataclass(frozen=True)
class Detections:
    boxes: Array
    scores: Array
    threshold: float

    @property
    def classes(self) -> int:
        return self.scores.shape[2] if self.scores.ndim == 3 else 1

    def for_each_image(self, suppress: Suppress, threads: int) -> Call:
        """Filters by score in NumPy first, which is faster than leaving it to the peer."""
        extent = np.float32(np.ceil(self.boxes.max() - self.boxes.min()))

        def one_image(image: int) -> tuple[Array, Array]:
            scores = self.scores[image].reshape(-1)
            (candidates,) = (scores > self.threshold).nonzero()
            if self.classes == 1:
                boxes = np.take(self.boxes[image], candidates, axis=0)
            else:  # Classes are shifted apart, so that one pass suppresses within each.
                box, label = np.divmod(candidates, self.classes)
                shift = extent * label.astype(np.float32)
                boxes = np.take(self.boxes[image], box, axis=0) + shift[:, np.newaxis]
            picks, picked_scores = suppress(boxes, scores[candidates])
            return candidates[picks], picked_scores

        images = on_threads(one_image, range(len(self.boxes)), threads)
        return lambda: list(chain.from_iterable(images()))

    def picks(self, outputs: Arrays) -> list[Array]:
        places = outputs["indices"].astype(np.int64) * self.classes + outputs.get("classes", 0)
        return [x[i, :n] for i, n in enumerate(outputs["lengths"]) for x in (places, outputs["scores"])]

    def peers(self, name: str, prepare: Callable[[], Suppress]) -> list[Peer]:
        return alone_and_threaded(name, lambda threads: self.for_each_image(prepare(), threads))

    def workload(self, flags: str, peers: list[Peer], tolerance: float = 0.0) -> Workload:
        limits = f"--score-threshold {self.threshold} --max-detections {MAX_DETECTIONS}"
        command = f"nms --boxes boxes.npy --scores scores.npy {limits} {flags}"
        inputs = {"boxes": self.boxes, "scores": self.scores}
        return Workload(command, inputs, self.picks, [*peers, bare.read(self.scores)], tolerance)


def onnx_runtime_nms(iou: float, limit: int = MAX_DETECTIONS) -> Suppress:
    model = onnx_operator.session(
        "(float[1, N, 4] boxes, float[1, 1, N] scores, int64[1] k, float[1] iou) => (int64[K, 3] picks)",
        "picks = NonMaxSuppression(boxes, scores, k, iou)",
        threads=1,
    )
    limits = {"k": np.full(1, limit, np.int64), "iou": np.full(1, iou, np.float32)}

    def suppress(boxes: Array, scores: Array) -> tuple[Array, Array]:
        feed = {"boxes": boxes.reshape(1, -1, 4), "scores": scores.reshape(1, 1, -1), **limits}
        picks = model.run(None, feed)[0][:, -1]
        return picks, scores[picks]

    return suppress


def _tensorflow_soft(threshold: float, sigma: float) -> Suppress:
    import tensorflow as tf

    settings = {
        "max_output_size": tf.constant(MAX_DETECTIONS),
        "iou_threshold": tf.constant(1.0),
        "score_threshold": tf.constant(threshold),
        "soft_nms_sigma": tf.constant(sigma / 2),
    }

    def suppress(boxes: Array, scores: Array) -> tuple[Array, Array]:
        picks, decayed = tf.image.non_max_suppression_with_scores(boxes, scores, **settings)
        return picks.numpy(), decayed.numpy()

    return suppress


def hard(sample: str, threshold: float, iou: float) -> Workload:
    detections = Detections(**recorded(sample), threshold=threshold)
    return detections.workload(
        f"--iou {iou}", detections.peers("ONNX Runtime", lambda: onnx_runtime_nms(iou))
    )


def soft(sample: str, threshold: float, sigma: float) -> Workload:
    detections = Detections(**recorded(sample), threshold=threshold)
    peers = detections.peers("TensorFlow", lambda: _tensorflow_soft(threshold, sigma))
    return detections.workload(f"--sigma {sigma}", peers, tolerance=1e-5)


def every_survivor(boxes: Array, scores: Array, iou: float) -> Workload:
    """One image with no limit on the picks, where a spatial index pays. The answer is their indices."""

    def r_tree() -> Call:
        import powerboxes

        wide_boxes = boxes.astype(np.float64)
        wide_scores = scores.astype(np.float64)
        return lambda: [powerboxes.rtree_nms(wide_boxes, wide_scores, iou, 0.0)]

    command = f"nms --boxes boxes.npy --scores scores.npy --iou {iou}"
    inputs = {"boxes": boxes, "scores": scores}
    return Workload(command, inputs, lambda outputs: [outputs["indices"][0]], [Peer("powerboxes", r_tree)])


def large_scene(count: int) -> Workload:
    """Small things all over an aerial photograph, most of which survive."""
    random = np.random.default_rng(0)
    corners = random.integers(40 * int(count**0.5), size=(count, 2))
    boxes = np.hstack([corners, corners + random.integers(10, 80, (count, 2))])
    scores = (random.permutation(count) + 1) / count
    # No overlap of such small whole boxes is so near this threshold that float32 and float64 disagree.
    return every_survivor(boxes.astype(np.float32), scores.astype(np.float32), iou=0.40003)


def rotated(count: int) -> Workload:
    """Vehicles at any angle in an aerial photograph, each found about five times.

    OpenCV takes a box inside another to overlap it wholly. These are so alike in size that such a pair is
    over the threshold anyway, so its answer is right.
    """
    iou = 0.4
    random = np.random.default_rng(0)
    side = 60 * count**0.5
    vehicles = random.uniform([0, 0, 32, 15, 0], [side, side, 38, 17, np.pi], (count // 5, 5))
    jitter = random.uniform(-1, 1, (count, 5)) * [4, 4, 2, 1, 0.2]
    boxes = (random.choice(vehicles, count) + jitter).astype(np.float32)
    scores = ((random.permutation(count) + 1) / count).astype(np.float32)

    def opencv() -> Call:
        import cv2

        rectangles = [((x, y), (w, h), np.degrees(angle)) for x, y, w, h, angle in boxes.tolist()]
        return lambda: [cv2.dnn.NMSBoxesRotated(rectangles, scores, 0.0, iou)]

    command = f"nms --boxes boxes.npy --scores scores.npy --box-format cxcywha --iou {iou}"
    inputs = {"boxes": boxes, "scores": scores}
    return Workload(command, inputs, lambda outputs: [outputs["indices"][0]], [Peer("OpenCV", opencv)])
