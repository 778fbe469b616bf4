"""What is compared: a job's inputs, popsim's command for it, and the peers that can do it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Arrays = Mapping[str, Array]
Answer = Sequence[ArrayLike]
Call = Callable[[], Answer]


@dataclass(frozen=True)
class Peer:
    """One library, used in one way."""

    name: str
    prepare: Callable[[], Call]
    """Imports and sets up, which is not timed, and returns the call that is."""
    exact: bool = True
    """False for a peer that gives up the right answer for speed, or is a bare loop. It gets its own row."""
    optional: bool = False
    """True for a peer that is timed only if the user has installed it."""


@dataclass(frozen=True)
class Workload:
    command: str
    """popsim's arguments, in which `NAME.npy` holds the input of that name."""
    inputs: Arrays
    answer: Callable[[Arrays], Answer]
    """Puts popsim's outputs in the form that the peers return."""
    peers: Sequence[Peer]
    """The first defines the right answer."""
    tolerance: float = 0.0

    def agree(self, found: Answer, expected: Answer) -> bool:
        return len(found) == len(expected) and all(map(self._arrays_agree, found, expected))

    def _arrays_agree(self, found: ArrayLike, expected: ArrayLike) -> bool:
        a, b = np.asarray(found), np.asarray(expected)
        slack = self.tolerance if b.dtype.kind == "f" else 0.0
        return a.shape == b.shape and np.allclose(a, b, rtol=slack, atol=slack)


def recorded(name: str) -> Arrays:
    """A model's outputs from `data/`, in C order and with floats as float32."""
    with np.load(Path(__file__).parents[1] / "data" / f"{name}.npz") as archive:
        return {key: x.astype("f4" if x.dtype.kind == "f" else x.dtype, "C") for key, x in archive.items()}


def gaussian(*shape: int) -> Array:
    return np.random.default_rng(0).standard_normal(shape, np.float32)
