"""Draws shapes, types and data. Sizes are even on a log scale, so each decade gets the same share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ..workload import Array

Choice = TypeVar("Choice")
Shape = tuple[int, ...]

FEWEST_ELEMENTS = 10**4
MOST_ELEMENTS = 10**7

# A choice that is listed twice is drawn twice as often.
FLOATS = ["float32", "float32", "float32", "float64", "float16"]
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "int32", "uint32", "int64", "int64", "uint64"]
NUMBERS = 3 * FLOATS + INTEGERS
PATTERNS = ["normal", "normal", "uniform", "few distinct", "sorted", "reversed", "nearly sorted"]


@dataclass(frozen=True)
class Order:
    """How popsim is shown an array that the peers get in C order.

    An array in Fortran order is the transpose of one in C order, so the peers do the mirrored job on the
    same bytes, and pay for no copy.
    """

    fortran: bool

    def array(self, array: Array) -> Array:
        """From the peers' view to popsim's, or back."""
        return array.T if self.fortran else array

    def axis(self, axis: int, rank: int) -> int:
        return rank - 1 - axis if self.fortran else axis

    def describe(self, arrays: Sequence[Array], pattern: str) -> str:
        shapes = ", ".join("x".join(map(str, self.array(array).shape)) for array in arrays)
        return f"{arrays[0].dtype} {shapes}, {pattern}{', Fortran order' if self.fortran else ''}"


class Draw:
    def __init__(self, seed: Sequence[int]) -> None:
        self.random = np.random.default_rng(seed)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def one_of(self, choices: Sequence[Choice]) -> Choice:
        return choices[int(self.random.integers(len(choices)))]

    def between(self, low: int, high: int) -> int:
        """From `low` to `high` inclusive, on a log scale."""
        return int(math.exp(self.random.uniform(math.log(low), math.log(high + 1))))

    def size(self) -> int:
        return self.between(FEWEST_ELEMENTS, MOST_ELEMENTS)

    def shape(self, ranks: Sequence[int] = (1, 2, 2, 2, 3, 3, 4)) -> Shape:
        """The axes share the size's logarithm at random, so very short and very long ones are common."""
        size = self.size()
        shares = self.random.dirichlet(np.ones(self.one_of(ranks)))
        lengths = [max(2, round(size**share)) for share in shares]
        if self.chance(1 / 4):  # Powers of two suit vectors, and collide in caches.
            lengths = [1 << round(math.log2(length)) for length in lengths]

        longest = int(shares.argmax())
        lengths[longest] = 1
        lengths[longest] = max(2, round(size / math.prod(lengths)))
        return tuple(lengths)

    def axis(self, shape: Shape) -> int:
        """The last half of the time, and otherwise any."""
        return len(shape) - 1 if self.chance(1 / 2) else self.one_of(range(len(shape)))

    def some_axes(self, shape: Shape) -> tuple[int, ...]:
        """One axis half of the time, and otherwise any set but the empty one."""
        if self.chance(1 / 2):
            return (self.one_of(range(len(shape))),)
        mask = self.one_of(range(1, 2 ** len(shape)))
        return tuple(axis for axis in range(len(shape)) if mask >> axis & 1)

    def order(self, shape: Shape) -> Order:
        return Order(fortran=len(shape) > 1 and self.chance(1 / 8))

    def array(self, shape: Shape, dtype: str, pattern: str, axis: int = -1) -> Array:
        """The patterns that have an order have it along `axis`."""
        if dtype == "bool":
            numbers = self.array(shape, "int8", pattern, axis)
            return numbers > 0
        if pattern == "uniform":
            return self._uniform(shape, dtype)
        if pattern == "few distinct":
            values = self._normal((self.between(2, 32),), dtype)
            return values[self.random.integers(len(values), size=shape, dtype=np.uint8)]

        array = self._normal(shape, dtype)
        if pattern != "normal":
            array.sort(axis)
        if pattern == "reversed":
            array = np.flip(array, axis).copy()
        if pattern == "nearly sorted":
            strays = self.random.integers(array.size, size=array.size // 100)
            array.put(strays, self._normal(strays.shape, dtype))
        return array

    def _uniform(self, shape: Shape, dtype: str) -> Array:
        """Floats from 0 to 1, and integers over their whole range."""
        if np.dtype(dtype).kind == "f":
            return self.random.random(shape).astype(dtype)
        limits = np.iinfo(np.dtype(dtype))
        integers: Array = self.random.integers(limits.min, limits.max, shape, limits.dtype, endpoint=True)
        return integers

    def _normal(self, shape: Shape, dtype: str) -> Array:
        numbers = self.random.standard_normal(shape)
        if np.dtype(dtype).kind == "f":
            return numbers.astype(dtype)
        limits = np.iinfo(np.dtype(dtype))
        spread = min(limits.max / 8, 10_000)
        centre = 0 if limits.min else 4 * spread
        integers: Array = (centre + spread * numbers.clip(-4, 4)).astype(dtype)
        return integers
