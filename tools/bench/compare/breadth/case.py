"""One drawn job, and the ways to judge an answer to it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..workload import Answer, Array, Peer, Workload

Judge = Callable[[Answer], bool]

PEER_TOLERANCE = 0.01
"""A peer's float may be this far out, so that one is not dropped for summing or rounding more loosely."""


@dataclass(frozen=True)
class Case:
    data: str
    """The inputs' type, shape and pattern, in words."""
    workload: Workload
    """Its peers come likeliest winner first, which lets the slow ones be cut short."""
    is_right: Judge
    """Judges popsim, against a plain reference."""
    is_fair: Judge
    """Judges a peer, more leniently. A peer that fails has done another job, and is not counted."""
    bare_loop: Peer | None = None
    """A part of popsim's job that the peers' lacks. It is timed beside them, to show a limit."""


def equal(found: Answer, expected: Answer) -> bool:
    return len(found) == len(expected) and all(map(np.array_equal, found, expected))


def within(found: ArrayLike, expected: Array, slack: ArrayLike) -> bool:
    """Whether each float is within its slack. Anything else must be equal."""
    array = np.asarray(found)
    if array.shape != expected.shape:
        return False
    if expected.dtype.kind != "f":
        return np.array_equal(array, expected)
    return bool(np.all(np.abs(array - expected) <= np.asarray(slack)))


def rounding_judges(expected: Array, scale: Array, dtype: np.dtype) -> tuple[Judge, Judge]:
    """`is_right` and `is_fair` for one array of `dtype`, whose errors grow with `scale`."""

    def is_right(answer: Answer) -> bool:
        found = np.asarray(answer[0])
        return found.dtype == dtype and within(found, expected, _allowed_error(expected, scale, dtype))

    return is_right, lambda answer: within(answer[0], expected, PEER_TOLERANCE * scale)


def _allowed_error(expected: Array, scale: Array, dtype: np.dtype) -> ArrayLike:
    """A few roundings in the type that the arithmetic is done in, and one in the result's."""
    if dtype.kind != "f":
        return 0
    arithmetic = 16 * float(np.finfo(np.promote_types(dtype, np.float32)).eps)
    result = np.finfo(dtype)
    rounding: Array = float(result.eps) * np.abs(expected) + float(result.smallest_subnormal)
    return arithmetic * scale + rounding
