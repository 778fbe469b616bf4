"""The three libraries as peers. Each writes into arrays that it is given, wherever it can."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .. import onnx_operator
from ..parallel import alone_and_threaded, on_threads, shares
from ..workload import Answer, Array, Arrays, Call, Peer
from .draw import Shape

Part = tuple[slice, ...]
"""An index with a slice for each axis."""


def axis_to_share(shape: Shape, axes: Sequence[int], threads: int) -> int:
    """The outermost of `axes` that divides about evenly, or else the longest."""
    return next((axis for axis in axes if shape[axis] >= 8 * threads), max(axes, key=shape.__getitem__))


def parts(shape: Shape, axes: Sequence[int], threads: int) -> list[Part]:
    """A part for each thread, cut across one of `axes`. With no such axis there is one part."""
    whole = (slice(None),) * len(shape)
    if not axes:
        return [whole]
    axis = axis_to_share(shape, axes, threads)
    return [(*whole[:axis], share, *whole[axis + 1 :]) for share in shares(shape[axis], threads)]


def returning(work: Callable[[], object], answer: Answer) -> Call:
    def call() -> Answer:
        work()
        return answer

    return call


def numpy_in_parts(
    name: str, fill: Callable[[Part], object], shape: Shape, axes: Sequence[int], answer: Answer
) -> list[Peer]:
    """`fill` computes a part of `answer`. The parts may be cut across any of `axes`."""

    def prepare(threads: int) -> Call:
        return returning(on_threads(fill, parts(shape, axes, threads), threads), answer)

    return alone_and_threaded(name, prepare) if axes else [Peer(name, partial(prepare, 1))]


def pytorch(work: Callable[..., object], arrays: Sequence[Array], answer: Answer, way: str = "") -> Peer:
    """`work` gets the `torch` module, then a tensor that shares the memory of each of `arrays`."""

    def prepare() -> Call:
        import torch

        return returning(partial(work, torch, *map(torch.from_numpy, arrays)), answer)

    return Peer(f"PyTorch {way}".strip(), prepare)


def onnx_runtime(nodes: str, inputs: Arrays, outputs: Arrays, way: str = "", **constants: Any) -> Peer:
    def prepare() -> Call:
        arrays = {name: np.asarray(value) for name, value in constants.items()}
        return returning(onnx_operator.bound(nodes, inputs, arrays, outputs), list(outputs.values()))

    return Peer(f"ONNX Runtime {way}".strip(), prepare)


def lacks_the_type(error: Exception) -> bool:
    """Whether a library has no kernel for an element type. Any other failure is a fault of ours."""
    signs = ["not implemented for", "NOT_IMPLEMENTED", "Type Error: Type", "has unsupported type"]
    return any(sign in str(error) for sign in signs)
