"""Gathers, scatters, padding and running sums, against NumPy."""

from typing import Any

import numpy as np
import popsim
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from support import DTYPES, Array, assert_same, gaussian

SHAPES = npst.array_shapes(max_dims=3, max_side=6)
ARRAYS = npst.arrays(st.sampled_from(DTYPES), SHAPES)


@given(ARRAYS, st.data())
def test_gather_is_numpys_take(x: Array, data: st.DataObject) -> None:
    axis = data.draw(st.integers(-x.ndim, x.ndim - 1))
    entries = st.integers(-x.shape[axis], x.shape[axis] - 1)
    indices = data.draw(npst.arrays("i4", npst.array_shapes(max_dims=2, min_side=0), elements=entries))
    assert_same(popsim.gather(x, indices, axis), x.take(indices, axis))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize(
    ("combine", "ufunc"), [("add", np.add), ("mul", np.multiply), ("min", np.minimum), ("max", np.maximum)]
)
def test_scatter_has_the_bits_of_numpys_at(dtype: str, combine: Any, ufunc: np.ufunc) -> None:
    x = gaussian(50, 3).astype(dtype)
    updates = gaussian(200, 3, seed=1).astype(dtype)
    indices = np.random.default_rng(0).integers(-50, 50, 200)

    out = popsim.scatter(x, indices, updates, combine=combine)
    ufunc.at(x, indices, updates)
    assert_same(out, x)


@given(ARRAYS, st.sampled_from(["constant", "edge", "reflect", "wrap"]), st.data())
def test_pad_is_numpys(x: Array, mode: Any, data: st.DataObject) -> None:
    amounts = [data.draw(st.tuples(st.integers(0, n - 1), st.integers(0, n - 1))) for n in x.shape]
    assert_same(popsim.pad(x, amounts, mode), np.pad(x, amounts, mode))


@given(npst.arrays(st.sampled_from(DTYPES[:9]), SHAPES), st.data())
def test_integer_running_sums_are_numpys(x: Array, data: st.DataObject) -> None:
    axis = data.draw(st.integers(-x.ndim, x.ndim - 1))
    assert_same(popsim.cumsum(x, axis), x.cumsum(axis))
    assert_same(popsim.cumsum(x, axis, reverse=True), np.flip(np.flip(x, axis).cumsum(axis), axis))


def test_python_numbers_and_lists_take_the_right_types() -> None:
    assert_same(popsim.scatter(np.zeros(2, "f2"), [1], 0.5), np.array([0, 0.5], "f2"))
    assert_same(popsim.gather(np.zeros(2, "f2"), []), np.zeros(0, "f2"))
    assert_same(popsim.pad(np.zeros(1, "u8"), [(1, 0)], value=2**64 - 1), np.array([2**64 - 1, 0], "u8"))


def test_mistakes_are_named() -> None:
    with pytest.raises(ValueError, match="the index 3, at position 1 "):
        popsim.gather([1, 2, 3], [0, 3])
    with pytest.raises(ValueError, match="the updates are float64"):
        popsim.scatter([1, 2, 3], [0], 0.5)
    with pytest.raises(TypeError, match="must be a pair"):
        popsim.pad([1], [(1, 2, 3)])  # type: ignore[list-item]
