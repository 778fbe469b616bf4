"""`suppress` and `detect`: each keyword means what the command's flag does."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import popsim
import pytest
from popsim._detection import DetectOptions, SuppressOptions
from support import Array, assert_same, command, yolo_head

HEAD = yolo_head()
BOXES = HEAD[:, :4].transpose(0, 2, 1)
SCORES = HEAD[:, 4:].transpose(0, 2, 1)

SHARED: list[dict[str, Any]] = [
    {},
    {"iou": 0.2, "score_threshold": 0.1},
    {"max_detections": 7},
    {"sigma": 0.3, "score_threshold": 0.2},
    {"linear_decay": True, "iou": 0.1, "score_threshold": 0.2},
    {"overlap": "ios"},
    {"best_class": True},
    {"agnostic": True},
    {"pre_top_k": 20},
    {"max_per_class": 2},
    {"only_classes": [0, 3]},
    {"class_thresholds": [0.9, 0.1, 0.5, 0.3, 0.7]},
    {"plan": "staged", "gather": True, "max_detections": 5},
]
SUPPRESS = [*SHARED, {"box_format": "xywh"}, {"box_format": "cxcywh"}]
DETECT = [*SHARED, {"extras": 2}, {"multi_label": True}, {"transposed": True}]


def saved(folder: Path, name: str, array: Array) -> Path:
    np.save(folder / name, array)
    return folder / f"{name}.npy"


def assert_as_the_command(found: Any, folder: Path, words: list[object], options: dict[str, Any]) -> None:
    for name, value in options.items():
        words.append("--" + name.replace("_", "-"))
        if name == "class_thresholds":
            words.append(saved(folder, name, np.array(value)))
        elif value is not True:
            words.append(",".join(map(str, value)) if isinstance(value, list) else value)
    command(*words, "--target", "host", "--out", folder / "out")

    expected = {file.stem: np.load(file) for file in (folder / "out").iterdir()}
    lengths = expected.pop("lengths")
    assert [len(entry) for entry in found] == lengths.tolist()
    for name, padded in expected.items():
        for entry, own, length in zip(found, padded, lengths, strict=True):
            assert_same(getattr(entry, name), own[:length].astype("i8" if own.dtype == "i4" else own.dtype))


@pytest.mark.parametrize("options", SUPPRESS, ids=str)
def test_suppress(options: dict[str, Any], tmp_path: Path) -> None:
    words = ["nms", "--boxes", saved(tmp_path, "boxes", BOXES), "--scores", saved(tmp_path, "scores", SCORES)]
    assert_as_the_command(popsim.suppress(BOXES, SCORES, **options), tmp_path, words, options)


@pytest.mark.parametrize("options", DETECT, ids=str)
def test_detect(options: dict[str, Any], tmp_path: Path) -> None:
    head = HEAD.transpose(0, 2, 1) if "transposed" in options else HEAD
    words = ["detect", saved(tmp_path, "head", head), "--layout", "yolov8"]
    assert_as_the_command(popsim.detect(head, "yolov8", **options), tmp_path, words, options)


def test_every_declared_keyword_is_tried() -> None:
    assert set().union(*SUPPRESS) == set(SuppressOptions.__annotations__)
    assert set().union(*DETECT) == set(DetectOptions.__annotations__)


def test_yolov5_multiplies_by_objectness() -> None:
    found = popsim.detect([[5, 5, 10, 10, 0.5, 0.25, 0.75]], "yolov5")
    assert found.boxes.tolist() == [[0, 0, 10, 10]]
    assert found.scores.tolist() == [0.375]
    assert found.extras is None


def test_rotated_boxes_overlap_as_polygons() -> None:
    cross = [[0, 0, 10, 1, 0], [0, 0, 10, 1, np.pi / 2], [0, 0, 10, 1, 0.01]]
    assert popsim.suppress(cross, [3, 2, 1], box_format="cxcywha").indices.tolist() == [0, 1]


def test_no_boxes() -> None:
    assert_same(popsim.nms(np.zeros((0, 4)), np.zeros(0), 0.5), np.zeros(0, "i8"))
    found = popsim.suppress(np.zeros((0, 4)), np.zeros(0))
    assert found.boxes.shape == (0, 4)
    assert found.classes is None


def test_detections_pickle() -> None:
    found = popsim.detect(HEAD[0], "yolov8")
    assert_same(pickle.loads(pickle.dumps(found)).boxes, found.boxes)
