"""Tensors go in and come back, and `nms` can stand in for torchvision's."""

from typing import Any

import numpy as np
import popsim
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BOXES, CLASSES, LOGITS, PATIENCE_SECONDS, SCORES, SPOKEN, VOCAB, gaussian, yolo_head

torch = pytest.importorskip("torch")
ops = pytest.importorskip("torchvision.ops")


def assert_same(found: Any, expected: Any) -> None:
    assert isinstance(found, torch.Tensor)
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "float64"])
@pytest.mark.parametrize("requires_grad", [False, True])
def test_tensors_come_back_in_their_type(dtype: str, requires_grad: bool) -> None:
    x = torch.from_numpy(gaussian(50, 20)).to(getattr(torch, dtype)).requires_grad_(requires_grad).T
    values, indices = torch.sort(x.detach(), descending=True, stable=True)

    assert_same(popsim.sort(x, descending=True), values)
    assert_same(popsim.argsort(x, descending=True), indices)
    assert_same(popsim.topk(x, 3).values, values[:, :3])
    assert_same(popsim.reduce(x, "max"), values.max())
    assert_same(popsim.evaluate("_1 * _2", x, 3), x.detach() * 3)
    assert_same(popsim.evaluate("cast(_1, float32)", x), x.detach().float())


def test_a_narrow_float_beside_a_wider_one_is_promoted() -> None:
    x = torch.from_numpy(gaussian(20))
    assert_same(popsim.evaluate("_1 + _2", x.bfloat16(), x), x.bfloat16() + x)


def test_lazy_and_expanded_tensors() -> None:
    x = torch.from_numpy(gaussian(20))
    negated = torch.complex(x, x).conj().imag
    assert negated.is_neg()
    assert_same(popsim.sort(negated), (-x).sort().values)
    assert_same(popsim.sort(torch.nn.Parameter(x).expand(3, 20)), x.sort().values.expand(3, 20))


def test_tensors_that_are_not_plain_memory_are_refused() -> None:
    with pytest.raises(TypeError, match=r"x is on meta.*x\.cpu\(\)"):
        popsim.sort(torch.zeros(3, device="meta"))
    with pytest.raises(TypeError, match="x is not a dense tensor"):
        popsim.sort(torch.zeros(3).to_sparse())


def test_detections_and_labels_are_tensors() -> None:
    head = torch.from_numpy(yolo_head(extras=2)).bfloat16()
    found = popsim.detect(head, "yolov8", extras=2)[1]
    assert_same(found.extras, head[1, -2:, found.indices].T)
    assert found.boxes.dtype == found.scores.dtype == torch.bfloat16
    assert found.classes.dtype == torch.int64

    logits = torch.from_numpy(LOGITS).bfloat16().requires_grad_()
    decoder = popsim.CtcDecoder(VOCAB)
    for best in decoder.decode_batch([logits]) + decoder.decode_batch(logits[None], torch.tensor([163])):
        assert best.text == SPOKEN
        assert best.labels.dtype == torch.int64


@st.composite
def scenes(draw: st.DrawFn) -> tuple[Any, Any, Any]:
    """Boxes on a grid so coarse that many an IoU equals a threshold, with distinct scores."""
    count = draw(st.integers(0, 150))
    side = draw(st.sampled_from([4, 10, 1000]))
    dtype = draw(st.sampled_from(["f4", "f8"]))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))

    corners = rng.integers(0, side, (count, 2))
    boxes = np.hstack([corners, corners + rng.integers(0, side, (count, 2))]).astype(dtype)
    scores = (rng.permutation(count) - count / 2).astype(dtype)
    return torch.from_numpy(boxes), torch.from_numpy(scores), torch.from_numpy(rng.integers(0, 3, count))


@given(scenes(), st.sampled_from([0.0, 0.1, 0.2, 0.3, 1 / 3, 0.4, 0.5, 0.6, 1.0]) | st.floats(0, 1))
def test_nms_keeps_what_torchvision_does(scene: tuple[Any, Any, Any], threshold: float) -> None:
    boxes, scores, classes = scene
    assert_same(popsim.nms(boxes, scores, threshold), ops.nms(boxes, scores, threshold))
    kept = popsim.batched_nms(boxes, scores, classes, threshold)
    assert_same(kept, ops.batched_nms(boxes, scores, classes, threshold))


def test_nms_of_a_real_image_is_torchvisions() -> None:
    _, distinct = np.unique(SCORES, return_index=True)
    boxes, scores, classes = (torch.from_numpy(x[distinct]) for x in (BOXES, SCORES, CLASSES))
    assert_same(popsim.nms(boxes, scores, iou_threshold=0.45), ops.nms(boxes, scores, 0.45))
    assert_same(
        popsim.batched_nms(boxes, scores, classes, 0.45), ops.batched_nms(boxes, scores, classes, 0.45)
    )


@pytest.mark.filterwarnings("ignore:.*fork")
def test_data_loader_workers() -> None:
    rows = list(torch.from_numpy(gaussian(4, 300_000)))
    expected = [popsim.sort(row) for row in rows]
    loader = torch.utils.data.DataLoader(
        rows,
        batch_size=None,
        collate_fn=popsim.sort,
        num_workers=2,
        multiprocessing_context="fork",
        timeout=PATIENCE_SECONDS,
    )
    assert_same(torch.stack(list(loader)), torch.stack(expected))
