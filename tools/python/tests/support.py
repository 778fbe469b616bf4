"""The samples that the tests share, and the way to run the command."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

ROOT = Path(__file__).parents[3]
DEMO = ROOT / "tools/popsim/demo"
MODELS = ROOT / "tests/data/lm"
ARPA = MODELS / "tiny.arpa"
VOCAB = DEMO / "vocab.json"
TOKENS: dict[str, int] = json.loads(VOCAB.read_text())
SPOKEN = "THE LITTLE BOAT CAME BACK TO THE HARBOUR BEFORE THE STORM"

LOGITS: Array = np.load(DEMO / "speech.npy")
BOXES: Array = np.load(DEMO / "boxes.npy")
SCORES: Array = np.load(DEMO / "scores.npy")
CLASSES: Array = np.load(DEMO / "classes.npy")

DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
PATIENCE_SECONDS = 60
"""How long to wait for something that would otherwise never end."""


def gaussian(*shape: int, seed: int = 0) -> Array:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def yolo_head(batch: int = 2, classes: int = 5, extras: int = 0) -> Array:
    """`[batch, channels, n]`, in which about one box in five passes the usual threshold."""
    rng = np.random.default_rng(1)
    centres = rng.uniform(0, 200, (batch, 2, 300))
    sizes = rng.uniform(20, 80, (batch, 2, 300))
    scores = rng.random((batch, classes, 300)) ** 30
    return np.concatenate([centres, sizes, scores, rng.random((batch, extras, 300))], axis=1, dtype="f4")


def save_classifier(path: Path) -> None:
    """An ONNX model from `x`, which is `[batch, 5, 6]`, to `probs` of 16 classes."""
    import onnx

    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        classifier (float[batch, 5, 6] x) => (float[batch, 16] probs) {
            rows = Flatten(x)
            logits = MatMul(rows, weights)
            probs = Softmax(logits)
        }
    """)
    model.graph.initializer.append(onnx.numpy_helper.from_array(gaussian(30, 16, seed=2), "weights"))
    onnx.save(model, path)


def assert_same(found: Any, expected: Any) -> None:
    np.testing.assert_array_equal(found, expected, strict=True)


def command(*arguments: object, check: bool = True) -> subprocess.CompletedProcess[str]:
    """Runs the `popsim` that the wheel installed."""
    words = [Path(sys.executable).with_name("popsim"), *arguments]
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, check=check)
