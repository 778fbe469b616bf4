"""`matmul` and `Model`."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import popsim
import pytest
from support import Array, assert_same, command, gaussian, save_classifier

onnx = pytest.importorskip("onnx")


@pytest.fixture
def path(tmp_path: Path) -> Path:
    save_classifier(tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def expected(path: Path, x: Array) -> Any:
    from onnx.reference import ReferenceEvaluator

    return ReferenceEvaluator(str(path)).run(None, {"x": x})[0]


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_matmul_is_numpys(dtype: str) -> None:
    a = gaussian(2, 1, 9, 7).astype(dtype).swapaxes(-1, -2)
    b = gaussian(3, 9, 5, seed=1).astype(dtype)
    product = popsim.matmul(a, b)
    assert (product.dtype, product.shape) == (dtype, (2, 3, 7, 5))
    np.testing.assert_allclose(product, a.astype("f8") @ b.astype("f8"), atol=16 * np.finfo(dtype).eps)

    assert popsim.matmul([1.0, 2.0], [3.0, 4.0]) == 11
    with pytest.raises(ValueError, match=r"\[9, 5\]"):
        popsim.matmul(b[0], b[0])


def test_a_model_gives_the_commands_bits(path: Path, tmp_path: Path) -> None:
    x = gaussian(4, 5, 6)
    np.save(tmp_path / "x.npy", x)
    command("run", path, "--input", tmp_path / "x.npy", "--out", tmp_path)

    model = popsim.Model(path)
    assert model.inputs == [("x", np.dtype("f4"), ("batch", 5, 6))]
    assert [port.name for port in model.outputs] == ["probs"]
    assert_same(model.run({"x": x})["probs"], np.load(tmp_path / "probs.npy"))
    np.testing.assert_allclose(model.run({"x": x[::-2]})["probs"], expected(path, x[::-2]), atol=1e-6)


def test_every_kind_of_source_pickles_and_serves_threads(path: Path) -> None:
    x = gaussian(2, 5, 6)
    wanted = popsim.Model(path).run({"x": x})["probs"]
    sources: list[Any] = [str(path), path.read_bytes(), onnx.load(path)]
    for source in sources:
        model = pickle.loads(pickle.dumps(popsim.Model(source)))
        with ThreadPoolExecutor(3) as pool:
            for outputs in pool.map(model.run, [{"x": x}, {"x": x.tolist()}] * 3):
                assert_same(outputs["probs"], wanted)


def test_tensors_give_tensors(path: Path) -> None:
    torch = pytest.importorskip("torch")
    x = torch.from_numpy(gaussian(2, 5, 6)).requires_grad_()
    assert isinstance(popsim.Model(path).run({"x": x})["probs"], torch.Tensor)
    assert popsim.matmul(x.bfloat16(), x.bfloat16().mT).dtype == torch.bfloat16


def test_an_estimate_has_a_runs_cycles(path: Path) -> None:
    target = popsim.Target("mk2", tiles_per_ipu=2)
    x = gaussian(512, 5, 6)
    with popsim.simulate(target) as machine:
        popsim.Model(path).run({"x": x})
    assert popsim.Model(path).estimate({"x": x.shape}, target).cycles == machine.profiles[0].cycles


def test_half_rounds_and_keeps_the_types(path: Path) -> None:
    x = gaussian(8, 5, 6)
    rough = popsim.Model(path, half=True).run({"x": x})["probs"]
    assert_same(rough, rough.astype("f2").astype("f4"))
    np.testing.assert_allclose(rough, expected(path, x), atol=0.02)


def test_the_nearest_entry_is_onnx_runtimes_where_rounding_decides() -> None:
    resize = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        resize (float[14] x, int64[1] sizes) => (float[n] y) {
            y = Resize <coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"> (x, , , sizes)
        }
    """)
    outputs = popsim.Model(resize).run({"x": np.arange(14, dtype="f4"), "sizes": [4]})
    assert_same(outputs["y"], np.floor(np.arange(4, dtype="f4") / (np.float32(4) / np.float32(14))))


def test_errors(path: Path, tmp_path: Path) -> None:
    model = popsim.Model(path)
    with pytest.raises(ValueError, match=r"`x` \(float32 \[batch, 5, 6\]\) was given as float64"):
        model.run({"x": np.zeros((1, 5, 6))})
    with pytest.raises(ValueError, match="no input `image`"):
        model.run({"image": gaussian(1, 5, 6)})
    with pytest.raises(TypeError, match="inputs must be a dict"):
        model.run(gaussian(1, 5, 6))  # type: ignore[arg-type]
    with pytest.raises(popsim.TileMemoryError):
        model.estimate({"x": (100_000, 5, 6)}, popsim.Target("mk2", tiles_per_ipu=2))

    with pytest.raises(FileNotFoundError):
        popsim.Model(tmp_path / "missing.onnx")
    with pytest.raises(ValueError, match="damaged"):
        popsim.Model(path.read_bytes()[:100])
    with pytest.raises(TypeError, match="source must be"):
        popsim.Model(3)  # type: ignore[arg-type]
