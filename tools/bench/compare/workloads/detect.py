"""From a YOLO head to detections. The answer is each image's boxes, classes and scores."""

from itertools import chain

import numpy as np

from ..parallel import alone_and_threaded, on_threads
from ..workload import Array, Arrays, Call, Workload, recorded
from .nms import onnx_runtime_nms

BOX_CHANNELS = 4


def head(threshold: float, iou: float) -> Workload:
    """The recorded multi-class detections, laid out as YOLOv8 gives them: a row for each channel."""
    sample = recorded("multi")
    low, high = np.split(sample["boxes"], 2, axis=2)
    by_box = np.concatenate([(low + high) / 2, high - low, sample["scores"]], axis=2)
    heads = np.ascontiguousarray(by_box.swapaxes(1, 2))
    extent = np.ceil(np.ptp(sample["boxes"]))

    def onnx_runtime(threads: int) -> Call:
        suppress = onnx_runtime_nms(iou, heads.shape[2])

        def one_image(image: int) -> tuple[Array, Array, Array]:
            """Transposes only the candidates, which is many times faster than the usual code."""
            best = heads[image, BOX_CHANNELS:].max(axis=0)
            (candidates,) = (best > threshold).nonzero()
            channels = np.take(heads[image], candidates, axis=1).T
            classes = channels[:, BOX_CHANNELS:].argmax(axis=1)

            centres = channels[:, :2] + extent * classes.astype(np.float32)[:, np.newaxis]
            half_sizes = channels[:, 2:BOX_CHANNELS] / 2
            corners = np.hstack([centres - half_sizes, centres + half_sizes])
            picks, scores = suppress(corners, best[candidates])
            return candidates[picks], classes[picks], scores

        images = on_threads(one_image, range(len(heads)), threads)
        return lambda: list(chain.from_iterable(images()))

    command = f"detect head.npy --layout yolov8 --score-threshold {threshold} --iou {iou}"
    return Workload(command, {"head": heads}, _picks, alone_and_threaded("ONNX Runtime", onnx_runtime))


def _picks(outputs: Arrays) -> list[Array]:
    parts = [outputs[name] for name in ("indices", "classes", "scores")]
    return [part[image, :length] for image, length in enumerate(outputs["lengths"]) for part in parts]
