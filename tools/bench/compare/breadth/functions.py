"""The element-wise functions that are drawn, each as popsim and as the three libraries write it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..workload import Array

Steps = Callable[..., object]
"""Gets a library's module, the output and the operands. NumPy and PyTorch share most of their names."""

Domain = Callable[[Array], Array]
"""Moves drawn numbers to where a function is defined."""


def anywhere(x: Array) -> Array:
    return x


def positive(x: Array) -> Array:
    moved: Array = np.abs(x) + 0.125
    return moved


def within_one(x: Array) -> Array:
    return (x / 4).clip(-1, 1)


@dataclass(frozen=True)
class Function:
    text: str
    numpy: Steps | None
    torch: Steps | None
    onnx: str | None
    """Nodes from `a`, `b`, `c` and the constants to `out`."""
    domains: Sequence[Domain] = (anywhere,)
    """One for each operand."""
    constants: Mapping[str, float] = field(default_factory=dict)
    gives_bool: bool = False


def _call(name: str) -> Steps:
    return lambda lib, out, *operands: getattr(lib, name)(*operands, out=out)


def _call_with(name: str, *numbers: float) -> Steps:
    return lambda lib, out, a: getattr(lib, name)(a, *numbers, out=out)


def _aten(name: str) -> Steps:
    """PyTorch's activations take an output only under these names."""
    return lambda torch, out, a: getattr(torch.ops.aten, name).out(a, out=out)


def _alike(text: str, steps: Steps, onnx: str | None, *domains: Domain, **constants: float) -> Function:
    """A function that NumPy and PyTorch spell alike."""
    return Function(text, steps, steps, onnx, domains or (anywhere,), constants)


def _named(name: str, onnx: str | None = None, domain: Domain = anywhere) -> Function:
    return _alike(f"{name}(_1)", _call(name), onnx and f"out = {onnx}(a)", domain)


def _over_one_plus_exp(numerator: Array | int, a: Array, out: Array) -> None:
    np.exp(np.negative(a, out=out), out=out)
    np.divide(numerator, np.add(out, 1, out=out), out=out)


def _select(lib: object, out: Array, a: Array, b: Array) -> None:
    np.copyto(out, b)
    np.copyto(out, a, where=a > 1)


TWO = (anywhere, anywhere)

ADD = _alike("_1 + _2", _call("add"), "out = Add(a, b)", *TWO)
MULTIPLY = _alike("_1 * _2", _call("multiply"), "out = Mul(a, b)", *TWO)
SQUARED_DIFFERENCE = _alike(
    "(_1 - _2) ** 2",
    lambda lib, out, a, b: lib.multiply(lib.subtract(a, b, out=out), out, out=out),
    "d = Sub(a, b) out = Mul(d, d)",
    *TWO,
)

ARITHMETIC = [
    ADD,
    MULTIPLY,
    SQUARED_DIFFERENCE,
    _alike(
        "_1 * 3 + 1",
        lambda lib, out, a: lib.add(lib.multiply(a, 3, out=out), 1, out=out),
        "p = Mul(a, three) out = Add(p, one)",
        three=3,
        one=1,
    ),
    Function(
        "_1 * _2 + _3",
        lambda _, out, a, b, c: np.add(np.multiply(a, b, out=out), c, out=out),
        lambda torch, out, a, b, c: torch.addcmul(c, a, b, out=out),
        "p = Mul(a, b) out = Add(p, c)",
        (anywhere,) * 3,
    ),
    _alike("max(_1, _2)", _call("maximum"), "out = Max(a, b)", *TWO),
    _alike("clamp(_1, 0, 6)", _call_with("clip", 0, 6), "out = Clip(a, low, high)", low=0, high=6),
    Function("_1 > _2", _call("greater"), _call("greater"), "out = Greater(a, b)", TWO, gives_bool=True),
    Function(
        "where(_1 > 1, _1, _2)",
        _select,
        lambda torch, out, a, b: torch.where(a > 1, a, b, out=out),
        "above = Greater(a, one) out = Where(above, a, b)",
        TWO,
        {"one": 1},
    ),
]

FLOAT_ARITHMETIC = [
    *ARITHMETIC,
    _alike("_1 / _2", _call("divide"), "out = Div(a, b)", anywhere, positive),
    Function("relu(_1)", _call_with("maximum", 0), _call_with("clamp_min", 0), "out = Relu(a)"),
]

MATHEMATICAL = [
    _named("exp", "Exp"),
    _named("expm1"),
    _named("log", "Log", positive),
    _named("log1p", None, positive),
    _named("sqrt", "Sqrt", positive),
    _named("tanh", "Tanh"),
    _named("sin", "Sin"),
    _named("cos", "Cos"),
    _named("tan", "Tan"),
    _named("asin", "Asin", within_one),
    _alike("atan2(_1, _2)", _call("atan2"), None, *TWO),
    _alike("_1 ** _2", _call("pow"), "out = Pow(a, b)", positive, within_one),
    _alike("_1 ** 2.25", _call_with("pow", 2.25), "out = Pow(a, gamma)", positive, gamma=2.25),
    Function("cbrt(_1)", _call("cbrt"), None, None),
    Function("erf(_1)", None, _call("erf"), "out = Erf(a)"),
    Function("gelu_erf(_1)", None, _aten("gelu"), "out = Gelu(a)"),
    Function(
        "sigmoid(_1)", lambda _, out, a: _over_one_plus_exp(1, a, out), _call("sigmoid"), "out = Sigmoid(a)"
    ),
    Function(
        "_1 * sigmoid(_1)",
        lambda _, out, a: _over_one_plus_exp(a, a, out),
        _aten("silu"),
        "s = Sigmoid(a) out = Mul(a, s)",
    ),
    Function(
        "log1p(exp(_1))",
        lambda _, out, a: np.log1p(np.exp(a, out=out), out=out),
        _aten("softplus"),
        "out = Softplus(a)",
    ),
]


def quotient(divisor: int) -> Function:
    """ONNX's division truncates, so it counts only where no element is negative."""
    return _alike(f"_1 // {divisor}", _call_with("floor_divide", divisor), "out = Div(a, d)", d=divisor)


def remainder(divisor: int) -> Function:
    """NumPy vectorises `//` by a constant and not `%`, so three passes are quicker than one."""

    def numpy(_: object, out: Array, a: Array) -> None:
        np.multiply(np.floor_divide(a, divisor, out=out), divisor, out=out)
        np.subtract(a, out, out=out)

    torch = _call_with("remainder", divisor)
    return Function(f"_1 % {divisor}", numpy, torch, "out = Mod(a, d)", constants={"d": divisor})
