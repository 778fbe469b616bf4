"""Matrix products and whole networks."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from . import _native
from ._arrays import Array, ArrayLike, NumpyArray, as_numpy, is_tensor, like, values_like, was_widened
from ._device import current, simulate
from ._profile import Profile
from ._target import TargetLike


def matmul(a: ArrayLike, b: ArrayLike, *, memory_share: float | None = None) -> Array:
    """NumPy's `matmul`, for two arrays of one float type. `float16` is accumulated in `float32`.

    On a simulated machine, `memory_share` is the most of a tile that the product may take for its copies
    and partial sums. The result is a tensor if either operand is.

    >>> import popsim
    >>> popsim.matmul([[1.0, 2.0], [3.0, 4.0]], [10.0, 1.0])
    array([12., 34.])
    """
    product = _native.matmul(current(), as_numpy("a", a), as_numpy("b", b), memory_share)
    if was_widened(a) and was_widened(b) and a.dtype == b.dtype:
        out = values_like(a, product)
    else:
        out = like(a if is_tensor(a) else b, product)
    return out[()] if type(out) is np.ndarray and out.ndim == 0 else out


class Port(NamedTuple):
    """An input or an output, as a model declares it. What it leaves open is `None`."""

    name: str
    dtype: np.dtype[Any] | None
    shape: tuple[int | str, ...] | None
    """An axis that may have any size has the model's name for it, which may be empty."""


class _Serialisable(Protocol):
    def SerializeToString(self) -> bytes: ...


class Model:
    """An ONNX model. Keep one between calls, since it holds their compiled graphs.

    Any number of threads may share it. It pickles as its path, and is read again from there.

    Args:
        source: The path of its file, with any files of weights in the same folder. Or the file's bytes, or
            an `onnx.ModelProto`.
        half: Store and multiply `float32` weights and activations as `float16`.
        memory_share: The most of a simulated tile that a product may take for its copies and partial sums.

    Raises:
        ValueError: The file is damaged, or needs what is not supported. The message lists all of that.
    """

    def __init__(
        self,
        source: str | os.PathLike[str] | bytes | _Serialisable,
        *,
        half: bool = False,
        memory_share: float | None = None,
    ) -> None:
        if isinstance(source, str | os.PathLike):
            self.__setstate__((Path(source).absolute(), half, memory_share))
        elif isinstance(source, bytes):
            self.__setstate__((source, half, memory_share))
        elif hasattr(source, "SerializeToString"):
            self.__setstate__((source.SerializeToString(), half, memory_share))
        else:
            raise TypeError(f"source must be a path, bytes or a ModelProto, not {type(source).__name__}")

    @property
    def inputs(self) -> list[Port]:
        """The inputs that it must be given."""
        return [_port(*description) for description in self._native.inputs()]

    @property
    def outputs(self) -> list[Port]:
        """Its outputs, in the order of the results."""
        return [_port(*description) for description in self._native.outputs()]

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, Array]:
        """Runs it on an array for each input, and returns one for each output.

        An array must have the type that the model declares, which Python's own numbers and lists take. The
        results are tensors if any input is. The first call with new shapes compiles a graph.
        """
        outputs = self._native.run(current(self._host), self._arrays(inputs))
        tensor = next(filter(is_tensor, inputs.values()), None)
        return {name: like(tensor, array) for name, array in outputs.items()}

    def estimate(
        self,
        shapes: Mapping[str, Sequence[int]],
        target: TargetLike = "mk2",
        *,
        inputs: Mapping[str, ArrayLike] | None = None,
    ) -> Profile:
        """The profile that a run on inputs of these shapes would have on a machine, without the run.

        An input whose values decide a shape goes in `inputs` instead.
        """
        arrays = self._arrays({} if inputs is None else inputs)
        with simulate(target) as machine:
            self._native.estimate(current(), arrays, _items("shapes", shapes))
        return machine.profiles[0]

    def _arrays(self, inputs: Mapping[str, ArrayLike]) -> list[tuple[str, NumpyArray]]:
        arrays = []
        for name, value in _items("inputs", inputs):
            array = as_numpy(name, value)
            if isinstance(value, bool | int | float | list | tuple):
                array = _as_declared(array, self._dtypes.get(name))
            arrays.append((name, array))
        return arrays

    def __getstate__(self) -> tuple[Path | bytes, bool, float | None]:
        return self._arguments

    def __setstate__(self, arguments: tuple[Path | bytes, bool, float | None]) -> None:
        source, half, memory_share = arguments
        if isinstance(source, Path):
            self._native = _native.Model.open(source, half, memory_share)
        else:
            self._native = _native.Model.from_bytes(source, half, memory_share)
        self._arguments = arguments
        self._dtypes = {port.name: port.dtype for port in self.inputs}
        # A graph holds on to the weights, so the graphs must end with the model.
        self._host = _native.Device.host_for_model()

    def __repr__(self) -> str:
        inputs = [port.name for port in self.inputs]
        outputs = [port.name for port in self.outputs]
        return f"<Model from {inputs} to {outputs}>"


def _port(name: str, dtype: str | None, shape: list[int | str] | None) -> Port:
    return Port(name, None if dtype is None else np.dtype(dtype), None if shape is None else tuple(shape))


def _items(argument: str, by_name: Mapping[str, Any]) -> list[tuple[str, Any]]:
    if not isinstance(by_name, Mapping) or not all(isinstance(name, str) for name in by_name):
        raise TypeError(f"{argument} must be a dict whose keys are the names of the model's inputs")
    return list(by_name.items())


def _as_declared(numbers: NumpyArray, dtype: np.dtype[Any] | None) -> NumpyArray:
    """Python's numbers in a model's type, unless an integer type would change them."""
    if dtype is None or numbers.dtype.kind not in "biuf":
        return numbers
    with np.errstate(invalid="ignore"):
        converted = numbers.astype(dtype)
    return converted if dtype.kind == "f" or np.array_equal(converted, numbers) else numbers
