"""Sorts, top-k, reductions and expressions, against NumPy."""

from typing import Any

import numpy as np
import popsim
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from support import DTYPES, Array, assert_same, gaussian

SHAPES = npst.array_shapes(max_dims=4, min_side=0, max_side=7)
ARRAYS = npst.arrays(st.sampled_from(DTYPES), SHAPES)


def stable_order(x: Array, axis: int, descending: bool) -> Array:
    if not descending:
        return np.argsort(x, axis, kind="stable")
    backwards = np.argsort(np.flip(x, axis), axis, kind="stable")
    order: Array = x.shape[axis] - 1 - np.flip(backwards, axis)
    return order


@given(ARRAYS, st.booleans(), st.data())
def test_sorts_and_top_k_are_stable(x: Array, descending: bool, data: st.DataObject) -> None:
    axis = data.draw(st.integers(-x.ndim, x.ndim - 1))
    order = stable_order(x, axis, descending)
    assert_same(popsim.argsort(x, axis, descending), order)
    assert_same(popsim.sort(x, axis, descending), np.take_along_axis(x, order, axis))

    k = data.draw(st.integers(0, x.shape[axis]))
    values, indices = popsim.topk(x, k, axis, smallest=not descending)
    assert_same(indices, order.take(np.arange(k), axis))
    assert_same(values, np.take_along_axis(x, indices, axis))


@given(npst.arrays(st.sampled_from(DTYPES[:9]), SHAPES), st.data())
def test_integer_sums_and_products_are_numpys(x: Array, data: st.DataObject) -> None:
    axes = data.draw(st.none() | npst.valid_tuple_axes(x.ndim))
    assert_same(popsim.reduce(x, "add", axes), x.sum(axes))
    assert_same(popsim.reduce(x, "mul", axes), x.prod(axes))


@given(ARRAYS.filter(lambda x: x.size), st.data())
def test_extremes_are_numpys(x: Array, data: st.DataObject) -> None:
    axis = data.draw(st.integers(-x.ndim, x.ndim - 1))
    assert_same(popsim.reduce(x, "max", axis), x.max(axis))
    assert_same(popsim.reduce(x, "min", axis), x.min(axis))


def test_a_float_sum_is_accurate_and_a_scalar() -> None:
    x = gaussian(300, 1000) + 1
    mean = popsim.reduce(x, "add", scale=1 / x.size)
    assert type(mean) is np.float32
    assert mean == pytest.approx(x.mean(dtype="f8"), rel=1e-6)


@given(npst.mutually_broadcastable_shapes(num_shapes=2, min_side=0), st.data())
def test_expressions_promote_and_broadcast_as_numpy_does(shapes: Any, data: st.DataObject) -> None:
    dtypes = st.sampled_from([dtype for dtype in DTYPES if dtype != "?"])
    a, b = (data.draw(npst.arrays(dtypes, shape)) for shape in shapes.input_shapes)
    with np.errstate(all="ignore"):
        assert_same(popsim.evaluate("_1 + _2", a, b), a + b)
        assert_same(popsim.evaluate("_1 < _2", a, b), a < b)


def test_a_python_number_takes_the_type_of_the_arrays() -> None:
    x = gaussian(5)
    assert_same(popsim.evaluate("_1 * _2", 0.1, x), np.float32(0.1) * x)
    assert_same(popsim.evaluate("_1 + _2", np.array([250], "u1"), 10), np.array([4], "u1"))
    assert_same(popsim.evaluate("_1 * _2", np.array([3], "u1"), 0.5), np.array([1.5]))


def test_fortran_order_is_kept() -> None:
    x = gaussian(30, 40).T
    out = popsim.evaluate("-_1", x)
    assert_same(out, -x)
    assert out.flags.f_contiguous

    cube = gaussian(30, 40, 5).T
    assert_same(popsim.reduce(cube, "max", 1), cube.max(1))


def test_a_result_is_the_callers_own_while_any_view_of_it_lives() -> None:
    inputs = [gaussian(100_000, seed=seed) for seed in range(6)]
    tails = []
    for x in inputs:
        popsim.sort(x)  # Its memory goes back to the runner.
        tails.append(popsim.sort(x)[-10:])

    for x, tail in zip(inputs, tails, strict=True):
        assert_same(tail, np.sort(x)[-10:])
        assert tail.flags.writeable
