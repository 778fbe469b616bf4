"""Element-wise expressions, with and without broadcasting."""

import math
from collections.abc import Sequence

import numpy as np

from ..workload import Array, Peer, Workload
from . import functions, peers
from .case import Case, rounding_judges
from .draw import FLOATS, INTEGERS, NUMBERS, PATTERNS, Draw, Order, Shape
from .functions import Function
from .peers import Part

OPERAND_NAMES = "abc"


def arithmetic(draw: Draw) -> Case:
    dtype = draw.one_of([dtype for dtype in NUMBERS if dtype != "float16"])
    choices = functions.FLOAT_ARITHMETIC if dtype in FLOATS else functions.ARITHMETIC
    return _of_any_shape(draw, draw.one_of(choices), dtype)


def half(draw: Draw) -> Case:
    return _of_any_shape(draw, draw.one_of(functions.FLOAT_ARITHMETIC), "float16")


def mathematical(draw: Draw) -> Case:
    return _of_any_shape(draw, draw.one_of(functions.MATHEMATICAL), draw.one_of(FLOATS))


def division_by_a_constant(draw: Draw) -> Case:
    dtype = draw.one_of(INTEGERS)
    divisor = draw.between(2, min(np.iinfo(np.dtype(dtype)).max, 10_000))
    return _of_any_shape(draw, draw.one_of([functions.quotient, functions.remainder])(divisor), dtype)


def outer(draw: Draw) -> Case:
    """One operand has the leading axes and the other has the rest."""
    shape = draw.shape(ranks=(2, 2, 2, 3))
    cut = draw.one_of(range(1, len(shape)))
    shapes = [_only(shape, range(cut)), _only(shape, range(cut, len(shape)))]
    choices = [functions.MULTIPLY, functions.MULTIPLY, functions.ADD, functions.SQUARED_DIFFERENCE]
    return _case(draw, draw.one_of(choices), draw.one_of(NUMBERS), shapes)


def _only(shape: Shape, axes: Sequence[int]) -> Shape:
    return tuple(length if axis in axes else 1 for axis, length in enumerate(shape))


def _of_any_shape(draw: Draw, function: Function, dtype: str) -> Case:
    """A third of the operands after the first are broadcast, as a bias or a scale is."""
    shape = draw.shape()
    others = [
        _only(shape, draw.some_axes(shape)) if draw.chance(1 / 3) else shape for _ in function.domains[1:]
    ]
    return _case(draw, function, dtype, [shape, *others])


def _case(draw: Draw, function: Function, dtype: str, shapes: Sequence[Shape]) -> Case:
    pattern = draw.one_of(PATTERNS)
    order = draw.order(shapes[0])
    if all(math.prod(shape) == max(shape) for shape in shapes):
        # Vectors lie alike in either order, so the peers must give the result in C order too.
        order = Order(fortran=False)
    operands = [
        domain(draw.array(shape, dtype, pattern))
        for domain, shape in zip(function.domains, shapes, strict=True)
    ]
    out = np.empty(np.broadcast_shapes(*shapes), "bool" if function.gives_bool else dtype)

    inputs = dict(zip(OPERAND_NAMES, map(order.array, operands), strict=False))
    command = f"eval '{function.text}' {' '.join(f'{name}.npy' for name in inputs)}"
    workload = Workload(
        command, inputs, lambda outputs: [order.array(outputs["out"])], _peers(function, operands, out)
    )
    expected = _reference(function, operands, out)
    judges = rounding_judges(expected, np.abs(expected) + 1.0, out.dtype)
    return Case(order.describe(operands, pattern), workload, *judges)


def _reference(function: Function, operands: Sequence[Array], like: Array) -> Array:
    """In float64 for floats, and by PyTorch only where NumPy lacks the function."""
    out, *wide = (x.astype("f8") if x.dtype.kind == "f" else x for x in (np.zeros_like(like), *operands))
    if function.numpy:
        function.numpy(np, out, *wide)
    elif function.torch:
        peers.pytorch(function.torch, [out, *wide], []).prepare()()
    return out


def _peers(function: Function, operands: Sequence[Array], out: Array) -> list[Peer]:
    found = []
    if function.torch:
        found.append(peers.pytorch(function.torch, [out, *operands], [out]))
    if function.onnx:
        inputs = dict(zip(OPERAND_NAMES, operands, strict=False))
        constants = {name: operands[0].dtype.type(value) for name, value in function.constants.items()}
        found.append(peers.onnx_runtime(function.onnx, inputs, {"out": out}, "", **constants))
    if steps := function.numpy:

        def fill(part: Part) -> None:
            steps(np, out[part], *(_part_of(operand, part) for operand in operands))

        found += peers.numpy_in_parts("NumPy", fill, out.shape, range(out.ndim), [out])
    return found


def _part_of(operand: Array, part: Part) -> Array:
    """An axis that is broadcast is not cut."""
    if 1 not in operand.shape:
        return operand[part]
    return operand[tuple(cut if n > 1 else slice(None) for cut, n in zip(part, operand.shape, strict=True))]
