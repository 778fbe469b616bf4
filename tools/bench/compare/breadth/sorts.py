"""Sorts along any axis, of keys alone and with values. ONNX has no operator for one."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np

from ..parallel import CORES
from ..workload import Array, Call, Peer, Workload
from ..workloads.sort import threaded_sort
from . import peers
from .case import Case, equal
from .draw import NUMBERS, PATTERNS, Draw
from .peers import Part

Method = Literal["quicksort", "stable"]
METHODS: list[Method] = ["quicksort", "stable"]
"""NumPy's first is vectorised. Its second is a radix sort of narrow keys, and finds runs in the rest."""


def keys_alone(draw: Draw) -> Case:
    shape = draw.shape()
    axis = draw.axis(shape)
    pattern = draw.one_of(PATTERNS)
    order = draw.order(shape)
    descending = draw.chance(1 / 4)
    keys = draw.array(shape, draw.one_of(NUMBERS), pattern, axis)

    def rising(outputs: Array) -> Array:
        """The peers always sort upwards, since reading their result backwards costs nothing."""
        return np.flip(outputs, axis) if descending else outputs

    workload = Workload(
        f"sort keys.npy --axis {order.axis(axis, keys.ndim)}{' --descending' if descending else ''}",
        {"keys": order.array(keys)},
        lambda outputs: [rising(order.array(outputs["keys"]))],
        _peers_for_keys(keys, axis),
    )
    judge = partial(equal, expected=[np.sort(keys, axis)])
    return Case(order.describe([keys], pattern), workload, judge, judge)


def pairs(draw: Draw) -> Case:
    """A peer's sort must be stable, or happen to give the same order."""
    shape = draw.shape()
    axis = draw.axis(shape)
    pattern = draw.one_of(PATTERNS)
    order = draw.order(shape)
    keys = draw.array(shape, draw.one_of(NUMBERS), pattern, axis)
    values = draw.array(shape, draw.one_of(["int32", "int64", "float32"]), "uniform")

    workload = Workload(
        f"sort keys.npy --values values.npy --axis {order.axis(axis, keys.ndim)}",
        {"keys": order.array(keys), "values": order.array(values)},
        lambda outputs: [order.array(outputs["keys"]), order.array(outputs["values"])],
        _peers_for_pairs(keys, values, axis),
    )
    places = np.argsort(keys, axis, stable=True)
    judge = partial(equal, expected=[np.take_along_axis(x, places, axis) for x in (keys, values)])
    return Case(f"{order.describe([keys], pattern)}, {values.dtype} values", workload, judge, judge)


def other_axes(array: Array, axis: int) -> list[int]:
    return [other for other in range(array.ndim) if other != axis]


def _peers_for_keys(keys: Array, axis: int) -> list[Peer]:
    out = np.empty_like(keys)

    def fill(method: Method, part: Part) -> None:
        out[part] = keys[part]
        out[part].sort(axis, method)

    def one_row_on_threads() -> Call:
        sort = threaded_sort(out, CORES)

        def work() -> None:
            np.copyto(out, keys)
            sort()

        return peers.returning(work, [out])

    def pytorch(torch: Any, keys: Any, out: Any, places: Any) -> None:
        torch.sort(keys, axis, out=(out, places))

    found = [Peer(f"NumPy quicksort, {CORES} threads", one_row_on_threads)] if keys.ndim == 1 else []
    for method in METHODS:
        found += peers.numpy_in_parts(
            f"NumPy {method}", partial(fill, method), keys.shape, other_axes(keys, axis), [out]
        )
    return [*found, peers.pytorch(pytorch, [keys, out, np.empty(keys.shape, "i8")], [out])]


def _peers_for_pairs(keys: Array, values: Array, axis: int) -> list[Peer]:
    outs = [np.empty_like(keys), np.empty_like(values)]

    def numpy(name: str, places_of: Callable[[Part], Array]) -> list[Peer]:
        def fill(part: Part) -> None:
            places = places_of(part)
            for source, out in zip((keys, values), outs, strict=True):
                if source.ndim == 1:
                    source.take(places, out=out, mode="wrap")  # The default mode buffers the output.
                else:
                    out[part] = np.take_along_axis(source[part], places, axis)

        return peers.numpy_in_parts(f"NumPy {name}", fill, keys.shape, other_axes(keys, axis), outs)

    def argsort(method: Method, part: Part) -> Array:
        return keys[part].argsort(axis, method)

    def pytorch(torch: Any, keys: Any, values: Any, places: Any, *outs: Any) -> None:
        torch.sort(keys, dim=axis, stable=True, out=(outs[0], places))
        torch.gather(values, axis, places, out=outs[1])

    found = numpy("packed", _packed_argsort(keys, axis)) if keys.itemsize <= 4 else []
    for method in METHODS:
        found += numpy(method, partial(argsort, method))
    return [*found, peers.pytorch(pytorch, [keys, values, np.empty(keys.shape, "i8"), *outs], outs)]


def _packed_argsort(keys: Array, axis: int) -> Callable[[Part], Array]:
    """A key above its position sorts stably as an int64, for which NumPy's sort is vectorised."""
    words = np.empty(keys.shape, "i8")
    positions = np.expand_dims(np.arange(keys.shape[axis]), other_axes(keys, axis))
    sort_one_row = threaded_sort(words, CORES) if keys.ndim == 1 else None

    def places_of(part: Part) -> Array:
        ranks, packed = keys[part], words[part]
        if ranks.dtype.kind == "f":
            bits = ranks.view(f"i{ranks.itemsize}")
            ranks = bits ^ (bits >> (8 * ranks.itemsize - 1) & np.iinfo(bits.dtype).max)
        np.left_shift(ranks, 31, out=packed, dtype="i8")
        packed |= positions
        if sort_one_row:
            sort_one_row()
        else:
            packed.sort(axis)
        packed &= 2**31 - 1
        return packed

    return places_of
