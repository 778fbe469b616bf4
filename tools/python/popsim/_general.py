"""Sorts, top-k, reductions and expressions."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from . import _native
from ._arrays import Array, ArrayLike, NumpyArray, as_numpy, is_tensor, like, values_like, was_widened
from ._device import current

ReduceOp: TypeAlias = Literal["add", "mul", "min", "max", "square-add", "log-add", "and", "or"]


class TopK(NamedTuple):
    """The best elements, best first, and their `int64` places along the axis."""

    values: Array
    indices: Array


def sort(x: ArrayLike, axis: int = -1, descending: bool = False) -> Array:
    """A sorted copy. It is stable in both directions, NaN is the largest key, and -0 equals +0.

    >>> import popsim
    >>> popsim.sort([[3, 1, 2], [0, 5, 4]], descending=True)
    array([[3, 2, 1],
           [5, 4, 0]])
    """
    return values_like(x, _native.sort(current(), as_numpy("x", x), axis, descending))


def argsort(x: ArrayLike, axis: int = -1, descending: bool = False) -> Array:
    """The `int64` indices that `sort` would put the elements in. Equal keys keep their order.

    >>> import popsim
    >>> popsim.argsort([2, 7, 2], descending=True)
    array([1, 0, 2])
    """
    return like(x, _native.argsort(current(), as_numpy("x", x), axis, descending))


def topk(x: ArrayLike, k: int, axis: int = -1, smallest: bool = False) -> TopK:
    """The `k` largest or smallest elements along an axis, best first. A tie goes to the lower index.

    >>> import popsim
    >>> popsim.topk([0.1, 0.7, 0.2], 2)
    TopK(values=array([0.7, 0.2]), indices=array([1, 2]))
    """
    values, indices = _native.topk(current(), as_numpy("x", x), k, axis, smallest)
    return TopK(values_like(x, values), like(x, indices))


def reduce(
    x: ArrayLike, op: ReduceOp, axes: int | Iterable[int] | None = None, *, scale: float | None = None
) -> Array:
    """Reduces some axes, or all, to a result of NumPy's type.

    `op` is "add", "mul", "min", "max", "square-add", "log-add", "and" or "or". Sums are pairwise, and
    `min` and `max` propagate NaN. `scale` multiplies a float result before it is rounded; "log-add" adds it.

    >>> import popsim
    >>> popsim.reduce([[1.0, 2.0], [3.0, 6.0]], "add", axes=0, scale=0.5)
    array([2., 4.])
    """
    if isinstance(axes, int | np.integer):
        axes = [axes]
    out = values_like(x, _native.reduce(current(), as_numpy("x", x), op, axes, scale))
    return out[()] if type(out) is np.ndarray and out.ndim == 0 else out


def evaluate(expression: str, *operands: ArrayLike) -> Array:
    """Computes an element-wise expression over `_1`, `_2` and so on, in one pass.

    Operators, types and broadcasting are NumPy 2's, and a Python number takes the type of the arrays.
    There are functions such as `exp`, `sigmoid`, `where`, `clamp` and `cast`. The result is a tensor if
    any operand is.

    >>> import numpy as np, popsim
    >>> popsim.evaluate("max(_1 * _2 + 1, 0)", np.array([-2, 3], np.float32), 1.5)
    array([0. , 5.5], dtype=float32)
    """
    arrays = _operands_as_numpy(operands)
    out = _native.evaluate(current(), expression, arrays)

    pairs = zip(operands, arrays, strict=True)
    floats = [operand for operand, array in pairs if array.dtype.kind == "f" and not _is_number(operand)]
    asks_for_float32 = "float32" in expression
    if floats and not asks_for_float32 and all(_is_widened_like(floats[0], other) for other in floats):
        return values_like(floats[0], out)
    return like(next(filter(is_tensor, operands), None), out)


def _is_number(value: object) -> bool:
    return type(value) in (bool, int, float)


def _is_widened_like(first: ArrayLike, other: ArrayLike) -> bool:
    return was_widened(other) and other.dtype == first.dtype


def _operands_as_numpy(operands: tuple[ArrayLike, ...]) -> list[NumpyArray]:
    named = {f"_{number}": operand for number, operand in enumerate(operands, 1)}
    arrays = {name: as_numpy(name, value) for name, value in named.items() if not _is_number(value)}

    # NumPy 1 looks at the value of a number, so a zero stands in for it.
    dtypes = [array.dtype for array in arrays.values() if array.dtype.kind in "biuf"]
    for name, number in named.items():
        if name not in arrays:
            arrays[name] = _number_as(name, number, np.result_type(*dtypes, type(number)(0)))
    return [arrays[name] for name in named]


def _number_as(name: str, number: float, dtype: np.dtype[Any]) -> NumpyArray:
    with suppress(OverflowError):
        if dtype.kind not in "iu" or np.iinfo(dtype).min <= number <= np.iinfo(dtype).max:
            return np.array(number, dtype)
    raise ValueError(f"{name} is {number}, which does not fit the arrays' {dtype}")
