"""Reductions over any axes, by every operation."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..parallel import alone_and_threaded, on_threads
from ..workload import Array, Call, Peer, Workload
from . import peers
from .case import Case, rounding_judges
from .draw import FLOATS, INTEGERS, NUMBERS, PATTERNS, Draw, Shape

Axes = tuple[int, ...]


@dataclass(frozen=True)
class Operation:
    name: str
    join: np.ufunc
    """Joins the results of two parts."""
    torch: str
    onnx: str

    def numpy(self, x: Array, axes: Axes, out: Array) -> None:
        """`out` keeps the reduced axes, with a length of 1."""
        if self is LOG_ADD:
            peak = x.max(axes, keepdims=True)
            shifted = x - peak
            np.exp(shifted, out=shifted).sum(axes, out=out, keepdims=True)
            np.add(np.log(out, out=out), peak, out=out)
        elif self is SQUARE_ADD:
            every = list(range(x.ndim))
            kept = [axis for axis in every if axis not in axes]
            np.einsum(x, every, x, every, kept, out=out.squeeze(axes))
        else:
            self.join.reduce(x, axes, out.dtype, out, keepdims=True)


ADD = Operation("add", np.add, "sum", "ReduceSum")
SQUARE_ADD = Operation("square-add", np.add, "", "ReduceSumSquare")
LOG_ADD = Operation("log-add", np.logaddexp, "logsumexp", "ReduceLogSumExp")
MUL = Operation("mul", np.multiply, "prod", "ReduceProd")
MIN = Operation("min", np.minimum, "amin", "ReduceMin")
MAX = Operation("max", np.maximum, "amax", "ReduceMax")
AND = Operation("and", np.logical_and, "all", "ReduceMin")
OR = Operation("or", np.logical_or, "any", "ReduceMax")


def float_sum(draw: Draw) -> Case:
    return _over_any_axes(draw, draw.one_of([ADD, ADD, ADD, SQUARE_ADD]), draw.one_of(FLOATS))


def integer_sum(draw: Draw) -> Case:
    return _over_any_axes(draw, ADD, draw.one_of([*INTEGERS, "bool"]))


def log_add(draw: Draw) -> Case:
    return _over_any_axes(draw, LOG_ADD, draw.one_of(FLOATS))


def other(draw: Draw) -> Case:
    operation = draw.one_of([MAX, MAX, MAX, MIN, MIN, MIN, MUL, AND, OR])
    return _over_any_axes(draw, operation, "bool" if operation in (AND, OR) else draw.one_of(NUMBERS))


def short(draw: Draw) -> Case:
    """A tall matrix, along its short rows or down its few columns."""
    width = draw.between(2, 200)
    shape = (draw.size() // width, width)
    axis = draw.one_of([1, 1, 0])
    return _case(draw, draw.one_of([ADD, ADD, MAX, MIN]), draw.one_of(NUMBERS), shape, (axis,))


def _over_any_axes(draw: Draw, operation: Operation, dtype: str) -> Case:
    shape = draw.shape()
    return _case(draw, operation, dtype, shape, draw.some_axes(shape))


def _data(draw: Draw, operation: Operation, dtype: str, shape: Shape, terms: int) -> tuple[Array, str]:
    """Data whose results neither overflow nor all agree, either of which would hide a wrong one."""
    if operation in (AND, OR):
        decisive = draw.random.random(shape) < 1 / terms
        return (decisive if operation is OR else ~decisive), "rare exceptions"
    if operation is MUL:
        return draw.random.choice(np.array([-1, 1]).astype(dtype), shape), "signs"

    pattern = draw.one_of(PATTERNS)
    x = draw.array(shape, dtype, pattern)
    if dtype == "float16" and operation in (ADD, SQUARE_ADD):
        x *= min(1, 2**13 / terms) ** (1 if operation is ADD else 0.5)
    return x, pattern


def _case(draw: Draw, operation: Operation, dtype: str, shape: Shape, axes: Axes) -> Case:
    order = draw.order(shape)
    x, pattern = _data(draw, operation, dtype, shape, math.prod(shape[axis] for axis in axes))
    result_shape = [1 if axis in axes else length for axis, length in enumerate(shape)]
    out = np.empty(result_shape, x[:0].sum().dtype if operation in (ADD, MUL) else dtype)

    def reference(of: Array) -> Array:
        # NumPy adds down a column one element at a time, which is only close enough in a wider type.
        wider = np.longdouble if dtype == "float64" else np.float64
        exact = np.empty_like(out, wider if dtype in FLOATS else out.dtype)
        operation.numpy(of.astype(exact.dtype), axes, exact)
        return exact

    expected = reference(x)
    scale = reference(np.abs(x)) if operation is ADD and dtype in FLOATS else np.abs(expected) + 0.0
    if operation is LOG_ADD:
        scale += 1  # A relative error in the sum is an absolute one in its logarithm.

    listed = ",".join(map(str, sorted(order.axis(axis, x.ndim) for axis in axes)))
    workload = Workload(
        f"reduce x.npy --op {operation.name} --axes {listed}",
        {"x": order.array(x)},
        lambda outputs: [np.expand_dims(order.array(outputs["out"]), axes)],
        Reduction(operation, x, axes, out).peers(),
    )
    return Case(order.describe([x], pattern), workload, *rounding_judges(expected, scale, out.dtype))


@dataclass(frozen=True)
class Reduction:
    operation: Operation
    x: Array
    axes: Axes
    out: Array

    def peers(self) -> list[Peer]:
        found = [self.pytorch(), self.onnx_runtime(), *alone_and_threaded("NumPy", self.numpy)]
        if self.operation is ADD and self.x.dtype in ("f4", "f8") and self.matrices:
            found.append(Peer("BLAS", self.blas))
        return found

    @property
    def matrices(self) -> Shape | None:
        """The input as `[before, reduced, after]`, if the reduced axes are neighbours."""
        start, end = self.axes[0], self.axes[-1] + 1
        if end - start != len(self.axes):
            return None
        shape = self.x.shape
        return math.prod(shape[:start]), math.prod(shape[start:end]), math.prod(shape[end:])

    def blas(self) -> Call:
        """A sum is a product with ones."""
        before, reduced, after = self.matrices or ()
        ones = np.ones(reduced, self.x.dtype)
        if after == 1:
            work = partial(np.matmul, self.x.reshape(before, reduced), ones, self.out.reshape(before))
        else:
            stack = self.x.reshape(before, reduced, after)
            work = partial(np.matmul, ones, stack, self.out.reshape(before, after))
        return peers.returning(work, [self.out])

    def numpy(self, threads: int) -> Call:
        x, out = self.x, self.out
        if threads == 1:
            return peers.returning(partial(self.operation.numpy, x, self.axes, out), [out])

        axis = peers.axis_to_share(x.shape, range(x.ndim), threads)
        parts = peers.parts(x.shape, [axis], threads)
        partials = np.empty((len(parts), *out.shape), out.dtype)
        targets = list(partials) if axis in self.axes else [out[part] for part in parts]
        reduce_parts = on_threads(
            lambda i: self.operation.numpy(x[parts[i]], self.axes, targets[i]), range(len(parts)), threads
        )

        def work() -> None:
            reduce_parts()
            if axis in self.axes:
                self.operation.join.reduce(partials, 0, out.dtype, out)

        return peers.returning(work, [out])

    def pytorch(self) -> Peer:
        work: Callable[..., object] = self._torch_reduction
        if self.operation is SQUARE_ADD:
            work = self._torch_squared_norm
        if self.operation is MUL:
            work = self._torch_product
        # PyTorch sums every integer as int64, whose bits are also those of the unsigned sum.
        widened = self.out.dtype == "u8" and self.operation in (ADD, MUL)
        return peers.pytorch(work, [self.x, self.out.view("i8") if widened else self.out], [self.out])

    def _torch_reduction(self, torch: Any, x: Any, out: Any) -> None:
        getattr(torch, self.operation.torch)(x, self.axes, True, out=out)

    def _torch_squared_norm(self, torch: Any, x: Any, out: Any) -> None:
        torch.linalg.vector_norm(x, 2, self.axes, True, out=out).square_()

    def _torch_product(self, torch: Any, x: Any, out: Any) -> None:
        """It takes one axis at a time."""
        for axis in self.axes[:-1]:
            x = x.prod(axis, True)
        torch.prod(x, self.axes[-1], True, out=out)

    def onnx_runtime(self) -> Peer:
        nodes = f"out = {self.operation.onnx}(x, axes)"
        if self.x.dtype != self.out.dtype:
            nodes = f"wide = Cast<to = {ONNX_INT64}>(x) out = {self.operation.onnx}(wide, axes)"
            bits = peers.onnx_runtime(nodes, {"x": self.x}, {"out": self.out.view("i8")}, axes=self.axes)
            return Peer(bits.name, lambda: peers.returning(bits.prepare(), [self.out]))
        return peers.onnx_runtime(nodes, {"x": self.x}, {"out": self.out}, axes=self.axes)


ONNX_INT64 = 7
"""The type's number in ONNX's schema."""
