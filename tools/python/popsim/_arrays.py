"""Turns whatever holds numbers into a NumPy array on the same memory, and results into the caller's kind.

PyTorch is never imported: a caller who has a tensor has imported it already. Floats that NumPy lacks,
such as `bfloat16`, are widened to `float32`, which is exact, and results are rounded back once.
"""

import sys
from typing import Any, TypeAlias

import numpy as np

ArrayLike: TypeAlias = Any
"""A NumPy array, a tensor on the CPU, anything with DLPack or the array interface, or nested lists."""
Array: TypeAlias = Any
"""A PyTorch tensor if the input was one, and otherwise a NumPy array."""
NumpyArray: TypeAlias = np.ndarray[Any, np.dtype[Any]]


def is_tensor(value: object) -> bool:
    tensor = getattr(sys.modules.get("torch"), "Tensor", None)
    return tensor is not None and isinstance(value, tensor)


def as_numpy(name: str, value: ArrayLike) -> NumpyArray:
    """The argument of this name as an array, which is a copy only if no view can stand for it."""
    if type(value) is np.ndarray:
        array = value
    elif is_tensor(value):
        array = _tensor_as_numpy(name, value)
    else:
        array = _other_as_numpy(name, value)
    return array.astype(np.float32) if _is_extension_float(array.dtype) else array


def like(original: ArrayLike, result: NumpyArray) -> Array:
    """A result as a tensor if the original is one."""
    return result if type(original) is np.ndarray or not is_tensor(original) else as_tensor(result)


def as_tensor(array: NumpyArray) -> Array:
    return sys.modules["torch"].from_numpy(array)


def values_like(original: ArrayLike, result: NumpyArray) -> Array:
    """As `like`, and back in the original's type if that was widened."""
    if result.dtype != np.float32 or not was_widened(original):
        return like(original, result)
    return as_tensor(result).to(original.dtype) if is_tensor(original) else result.astype(original.dtype)


def was_widened(value: ArrayLike) -> bool:
    dtype = getattr(value, "dtype", None)
    if isinstance(dtype, np.dtype):
        return _is_extension_float(dtype)
    return is_tensor(value) and _is_narrow_tensor(value)


def _is_extension_float(dtype: np.dtype[Any]) -> bool:
    """Whether it is one of the floats of `ml_dtypes`, which JAX and TensorFlow use."""
    return dtype.isbuiltin == 2 and "float" in dtype.name


def _is_narrow_tensor(tensor: Any) -> bool:
    is_half = tensor.dtype is sys.modules["torch"].float16
    return bool(tensor.is_floating_point() and tensor.element_size() < 4 and not is_half)


def _tensor_as_numpy(name: str, tensor: Any) -> Any:
    try:
        return tensor.numpy()
    except (TypeError, RuntimeError):
        pass

    if tensor.device.type != "cpu":
        raise TypeError(f"{name} is on {tensor.device}, and must be on the CPU; pass {name}.cpu()")
    try:
        tensor = tensor.detach()
        return (tensor.float() if _is_narrow_tensor(tensor) else tensor).numpy(force=True)
    except (TypeError, RuntimeError) as error:
        raise TypeError(f"{name} is not a dense tensor of plain numbers: {error}") from error


def _other_as_numpy(name: str, value: ArrayLike) -> NumpyArray:
    masked = sys.modules.get("numpy.ma")
    if masked is not None and masked.is_masked(value):
        raise TypeError(f"{name} has masked elements; give them values with {name}.filled(...)")

    has_interface = hasattr(value, "__array_interface__") or hasattr(value, "__array__")
    try:
        if hasattr(value, "__dlpack__") and not has_interface:
            return np.from_dlpack(value)
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} cannot be read as an array: {error}") from error
    except (TypeError, RuntimeError, BufferError) as error:
        raise TypeError(f"{name} cannot be read as an array on the CPU: {error}") from error
