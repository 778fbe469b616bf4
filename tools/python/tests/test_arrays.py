"""Every way in which numbers can lie in memory, and every kind of object that can hold them."""

import array
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import popsim
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from support import BOXES, CLASSES, DTYPES, LOGITS, SCORES, VOCAB, Array, assert_same, gaussian, yolo_head


def unaligned(x: Array) -> Array:
    moved = np.ndarray(x.shape, x.dtype, np.zeros(x.nbytes + 1, "u1").data, offset=1)
    moved[...] = x
    return moved


def packed(x: Array) -> Array:
    records = np.zeros(x.shape, [("value", x.dtype), ("tag", "u1")])
    records["value"] = x
    return records["value"]


def read_only(x: Array) -> Array:
    return np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)


class OnlyDlpack:
    def __init__(self, x: Array) -> None:
        self._x = x.copy()

    def __dlpack__(self, **options: Any) -> Any:
        return self._x.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._x.__dlpack_device__()


class OnlyInterface:
    def __init__(self, x: Array) -> None:
        self._x = x
        self.__array_interface__ = x.__array_interface__


FORMS: dict[str, Callable[[Array], Any]] = {
    "unaligned": unaligned,
    "packed": packed,
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "swapped and packed": lambda x: packed(x.astype(x.dtype.newbyteorder())),
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "reversed and unaligned": lambda x: np.flip(unaligned(np.flip(x))),
    "fortran": np.asfortranarray,
    "with gaps": lambda x: np.repeat(x, 3, axis=-1)[..., 1::3],
    "read-only": read_only,
    "dlpack": OnlyDlpack,
    "array interface": OnlyInterface,
    "masked, with nothing masked": np.ma.array,
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=list(FORMS))


@every_form
@pytest.mark.parametrize("dtype", DTYPES)
def test_general_calls_read_any_form(form: Callable[[Array], Any], dtype: str) -> None:
    x = np.random.default_rng(0).integers(0, 4, (3, 5, 70)).astype(dtype)
    given = form(x)
    assert_same(popsim.sort(given, axis=1), np.sort(x, axis=1))
    assert_same(popsim.topk(given, 4, smallest=True).indices, np.argsort(x, kind="stable")[..., :4])
    assert_same(popsim.reduce(given, "add", (0, 2)), x.sum((0, 2)))
    assert_same(popsim.evaluate("_1 > _2", given, x[0]), x > x[0])


@every_form
def test_detection_and_speech_read_any_form(form: Callable[[Array], Any]) -> None:
    kept = popsim.batched_nms(form(BOXES), form(SCORES), form(CLASSES), 0.5)
    assert_same(kept, popsim.batched_nms(BOXES, SCORES, CLASSES, 0.5))
    head = yolo_head()[0]
    assert_same(popsim.detect(form(head), "yolov8").boxes, popsim.detect(head, "yolov8").boxes)

    decoder = popsim.CtcDecoder(VOCAB)
    best = decoder.decode(LOGITS)
    assert decoder.decode(form(LOGITS)) == best
    assert decoder.decode_batch(form(LOGITS[np.newaxis]), form(np.array([len(LOGITS)]))) == [best]
    stream = decoder.stream()
    stream.feed(form(LOGITS))
    assert stream.finish() == best


@pytest.mark.parametrize(
    "x",
    [
        np.broadcast_to(gaussian(40), (6, 40)),
        np.broadcast_to(gaussian(6, 1), (6, 40)),
        np.broadcast_to(np.float32(2), (6, 40)),
        sliding_window_view(gaussian(45), 40),
        gaussian(6, 40)[:0, ::-1],
    ],
    ids=["rows", "columns", "scalar", "windows", "empty"],
)
def test_elements_may_share_memory(x: Array) -> None:
    assert_same(popsim.argsort(x), np.argsort(x, kind="stable"))
    assert_same(popsim.reduce(x, "max", 1), x.max(1))
    assert_same(popsim.evaluate("_1 * _1", x), x * x)


def test_inputs_are_not_changed() -> None:
    x, boxes, scores = gaussian(1000), BOXES.copy(), SCORES.copy()
    popsim.sort(x)
    popsim.suppress(boxes, scores, sigma=0.5, max_detections=20)
    assert_same(x, gaussian(1000))
    assert_same(boxes, BOXES)
    assert_same(scores, SCORES)


def test_buffers_and_mapped_files_are_arrays(tmp_path: Path) -> None:
    assert_same(popsim.sort(array.array("h", [3, 1, 2])), np.array([1, 2, 3], "i2"))
    np.save(tmp_path / "x.npy", gaussian(100))
    assert_same(popsim.sort(np.load(tmp_path / "x.npy", mmap_mode="r")), np.sort(gaussian(100)))


def test_a_boolean_may_be_any_byte() -> None:
    flags = np.array([2, 0, 255, 1], "u1").view(bool)
    assert popsim.reduce(flags, "add") == 3
    assert popsim.argsort(flags).tolist() == [1, 0, 2, 3]


def test_the_floats_of_ml_dtypes_come_back() -> None:
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    x = gaussian(100).astype(bfloat16)
    ordered = popsim.sort(x)
    assert ordered.dtype == bfloat16
    assert_same(ordered.astype("f4"), np.sort(x.astype("f4")))
