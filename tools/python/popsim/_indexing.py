"""Gathers, scatters, padding and running sums."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

import numpy as np

from . import _native
from ._arrays import Array, ArrayLike, NumpyArray, as_numpy, values_like
from ._device import current
from ._general import _is_number, _number_as

Combine: TypeAlias = Literal["replace", "add", "mul", "min", "max"]
PadMode: TypeAlias = Literal["constant", "edge", "reflect", "wrap"]


def gather(x: ArrayLike, indices: ArrayLike, axis: int = 0) -> Array:
    """The entries of an axis that `indices` name, as `numpy.take` gives them.

    A negative index counts from the end, and one that is out of range raises `ValueError`.

    >>> import popsim
    >>> popsim.gather([[0, 1], [10, 11], [20, 21]], [-1, 0])
    array([[20, 21],
           [ 0,  1]])
    """
    return values_like(x, _native.gather(current(), as_numpy("x", x), _as_indices(indices), axis))


def scatter(
    x: ArrayLike, indices: ArrayLike, updates: ArrayLike, axis: int = 0, *, combine: Combine = "replace"
) -> Array:
    """A copy of `x` in which each entry that `indices` name is replaced by its update, or combined with it.

    `updates` must broadcast to the shape that `gather` would give, and have the type of `x`, which a
    Python number takes. Those for one entry take effect in order, so under "replace" the last wins.

    >>> import popsim
    >>> popsim.scatter([0, 0, 0], [2, 0, 2], 1, combine="add")
    array([1, 0, 2])
    """
    table = as_numpy("x", x)
    if _is_number(updates):
        updates = _number_as("updates", updates, np.result_type(table.dtype, type(updates)(0)))
    out = _native.scatter(current(), table, _as_indices(indices), as_numpy("updates", updates), axis, combine)
    return values_like(x, out)


def pad(
    x: ArrayLike, amounts: Iterable[tuple[int, int]], mode: PadMode = "constant", *, value: float = 0
) -> Array:
    """A copy with borders, as `numpy.pad` makes them.

    `amounts` has a pair for every axis: the entries before it, and after it. A negative amount crops.

    >>> import popsim
    >>> popsim.pad([1, 2, 3, 4], [(2, -1)], "reflect")
    array([3, 2, 1, 2, 3])
    """
    return values_like(x, _native.pad(current(), as_numpy("x", x), amounts, mode, value))


def cumsum(x: ArrayLike, axis: int = -1, *, exclusive: bool = False, reverse: bool = False) -> Array:
    """The running sums along an axis, of NumPy's type.

    An `exclusive` sum leaves out its own element, and with `reverse` the sums run from the end.

    >>> import popsim
    >>> popsim.cumsum([3, 1, 4], exclusive=True)
    array([0, 3, 4])
    """
    return values_like(x, _native.cumsum(current(), as_numpy("x", x), axis, exclusive, reverse))


def _as_indices(indices: ArrayLike) -> NumpyArray:
    """NumPy makes floats of an empty list."""
    array = as_numpy("indices", indices)
    return array if array.size else array.astype(np.int64)
