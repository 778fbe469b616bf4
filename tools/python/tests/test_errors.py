"""A mistake raises one of Python's usual exceptions, in the caller's names."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import popsim
import pytest
from support import ARPA, BOXES, CLASSES, LOGITS, SCORES, VOCAB, yolo_head

untyped: Any = popsim
X = np.zeros((2, 3), "f4")
MASKED = np.ma.masked_equal([1, 2], 2)  # type: ignore[no-untyped-call]
DECODER: Any = popsim.CtcDecoder(VOCAB)
PROBS = np.exp(LOGITS) / np.exp(LOGITS).sum(axis=1, keepdims=True)

VALUE_ERRORS: dict[str, Callable[[], object]] = {
    "axis 2": lambda: popsim.sort(X, axis=2),
    "axis is 1000000000000000000000, which is out of range": lambda: popsim.sort(X, axis=10**21),
    "k is -1": lambda: popsim.topk(X, -1),
    r"\bk\b.*4": lambda: popsim.topk(X, 4),
    'op is "sum", and must be one of "add"': lambda: untyped.reduce(X, "sum"),
    "x cannot be read as an array": lambda: popsim.sort([[1], [2, 3]]),
    "x cannot be read: ": lambda: popsim.sort(np.broadcast_to(X[0, 0], (2**20, 2**20))),
    "zero": lambda: popsim.evaluate("_1 // _2", [1], [0]),
    "_3": lambda: popsim.evaluate("_1 + _3", X),
    "_2 is 300": lambda: popsim.evaluate("_1 + _2", np.zeros(2, "u1"), 300),
    "threads is 0": lambda: popsim.set_num_threads(0),
    "iou_threshold is 1.5": lambda: popsim.nms(BOXES, SCORES, 1.5),
    "boxes have shape": lambda: popsim.nms(BOXES[:, :3], SCORES, 0.5),
    "classes": lambda: popsim.batched_nms(BOXES, SCORES, CLASSES[1:], 0.5),
    "^box 0 .* must be finite$": lambda: popsim.nms([[0, 0, np.nan, 1]], [1], 0.5),
    "iou is -1": lambda: popsim.suppress(BOXES, SCORES, iou=-1),
    "score_threshold is NaN": lambda: popsim.suppress(BOXES, SCORES, score_threshold=np.nan),
    "max_detections is -1": lambda: popsim.suppress(BOXES, SCORES, max_detections=-1),
    "max_detections .* past the limit": lambda: popsim.suppress(BOXES, SCORES, max_detections=2**40),
    "linear_decay takes no sigma": lambda: popsim.suppress(BOXES, SCORES, sigma=1, linear_decay=True),
    "raw has shape": lambda: popsim.detect(SCORES, "yolov8"),
    "raw is int32": lambda: popsim.detect(yolo_head().astype("i4"), "yolov8"),
    "check layout, transposed and extras": lambda: popsim.detect(yolo_head(), "yolov5"),
    "multi_label": lambda: popsim.detect(yolo_head(), "yolov8", multi_label=True, best_class=True),
    "beam_width is 0": lambda: popsim.CtcDecoder(VOCAB, beam_width=0),
    "^margin is -1": lambda: popsim.CtcDecoder(VOCAB, margin=-1),
    "spelling_cost is -1": lambda: popsim.CtcDecoder(VOCAB, lm=ARPA, spelling_cost=-1),
    "hotword_weight is NaN": lambda: popsim.CtcDecoder(VOCAB, hotwords=["a"], hotword_weight=np.nan),
    "frame_seconds must be more than 0": lambda: popsim.CtcDecoder(VOCAB, frame_seconds=0),
    "say which class is the blank with blank=": lambda: popsim.CtcDecoder(None),
    "Give its class with blank=": lambda: popsim.CtcDecoder(["a", "b"]),
    "blank=-33 is not one of the 32": lambda: popsim.CtcDecoder(None, blank=-33).decode(LOGITS),
    "lm and hotwords need vocab": lambda: popsim.CtcDecoder(None, blank=0, lm=ARPA),
    "hotword `R2D2` cannot be spelt": lambda: popsim.CtcDecoder(VOCAB, hotwords=["R2D2"]),
    "neither a KenLM binary nor an ARPA": lambda: popsim.LanguageModel(VOCAB),
    "32 tokens.*30 classes": lambda: DECODER.decode(LOGITS[:, :30]),
    "17 top_paths .* beam_width of 16": lambda: DECODER.decode_beams(LOGITS, 17),
    'pass input="probs"': lambda: DECODER.decode(PROBS),
    "input= says": lambda: popsim.CtcDecoder(VOCAB, input="probs").decode(LOGITS),
    "call decode_batch": lambda: DECODER.decode(np.stack([LOGITS] * 2)),
    "batch has shape": lambda: DECODER.decode_batch(LOGITS),
    "check time_major": lambda: DECODER.decode_batch(LOGITS[:, np.newaxis], [163]),
    r"lengths are \[9, 9\]": lambda: DECODER.decode_batch([LOGITS, LOGITS[:5]], [9, 9]),
    "one number of classes": lambda: DECODER.decode_batch([LOGITS, LOGITS[:, 1:]]),
    "in text, .* write numbers out": lambda: DECODER.align(LOGITS, "route 66"),
    "there is no target": lambda: popsim.Target("mk3"),
    "`workers` is 0": lambda: popsim.Target(workers=0),
    "ipus is 1.5": lambda: popsim.Target(ipus=1.5),
    "not a profile": lambda: popsim.Profile.load(VOCAB),
}

TYPE_ERRORS: dict[str, Callable[[], object]] = {
    "x has dtype complex128": lambda: popsim.sort([1j]),
    "x has dtype object": lambda: popsim.sort(None),
    "x has dtype datetime": lambda: popsim.sort(np.zeros(2, "M8[s]")),
    "scores has dtype <U": lambda: popsim.nms(BOXES, "scores", 0.5),
    "x has masked elements": lambda: popsim.sort(MASKED),
    "axis must be an integer, not float": lambda: untyped.sort(X, axis=1.0),
    "descending must be True or False": lambda: untyped.sort(X, descending="yes"),
    "an item of axes must be an integer": lambda: untyped.reduce(X, "add", [0.5]),
    "expression must be a string": lambda: untyped.evaluate(X, X),
    "iou_threshold must be a number": lambda: untyped.nms(BOXES, SCORES, None),
    r"suppress\(\) got an unexpected keyword argument 'conf'": lambda: untyped.suppress(
        BOXES, SCORES, conf=1
    ),
    "hotwords must be a list": lambda: popsim.CtcDecoder(VOCAB, hotwords="SAINT MALO"),
    "vocab must be a path or a list": lambda: untyped.CtcDecoder(32),
    "which a set lacks": lambda: popsim.CtcDecoder({"<pad>", "a"}),
    "lm must be a path": lambda: untyped.CtcDecoder(VOCAB, lm=3),
    "texts must be a list": lambda: DECODER.align_batch([LOGITS], "A"),
    "an item of words must be a Word": lambda: untyped.subtitles(["A"], 0.02),
    "no figure 'tiles'; it has .*tiles_per_ipu": lambda: popsim.Target(tiles=4),
    "targets must be a list": lambda: popsim.sweep(print, "mk2"),
}


@pytest.mark.parametrize("message", VALUE_ERRORS)
def test_value_errors(message: str) -> None:
    with pytest.raises(ValueError, match=message):
        VALUE_ERRORS[message]()


@pytest.mark.parametrize("message", TYPE_ERRORS)
def test_type_errors(message: str) -> None:
    with pytest.raises(TypeError, match=message):
        TYPE_ERRORS[message]()


@pytest.mark.parametrize(
    "read",
    [
        popsim.CtcDecoder,
        popsim.LanguageModel,
        popsim.Profile.load,
        popsim.Target,
        lambda path: popsim.CtcDecoder(VOCAB, hotwords=path),
    ],
)
def test_a_missing_file_is_as_for_open(read: Callable[[Path], object], tmp_path: Path) -> None:
    with pytest.raises(FileNotFoundError) as raised:
        read(tmp_path / "missing.txt")
    assert raised.value.filename == str(tmp_path / "missing.txt")
