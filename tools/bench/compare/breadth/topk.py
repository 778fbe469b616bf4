"""The best element along an axis, or the best few, with their indices."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..workload import Answer, Array, Peer, Workload
from . import peers
from .case import Case, equal
from .draw import NUMBERS, PATTERNS, Draw
from .peers import Part
from .sorts import other_axes

LARGEST_K = 1000


def one(draw: Draw) -> Case:
    return _case(draw, several=False)


def many(draw: Draw) -> Case:
    return _case(draw, several=True)


def _case(draw: Draw, several: bool) -> Case:
    shape = draw.shape()
    axis = draw.axis(shape)
    pattern = draw.one_of(PATTERNS)
    order = draw.order(shape)
    k = draw.between(2, min(shape[axis], LARGEST_K)) if several else 1
    smallest = draw.chance(1 / 4)
    x = draw.array(shape, draw.one_of(NUMBERS), pattern, axis)

    selection = Selection(x, axis, k, smallest)
    indices = selection.best_first(x).take(range(k), axis)
    values = np.take_along_axis(x, indices, axis)

    def is_fair(answer: Answer) -> bool:
        """A peer may choose any of several equal elements."""
        return equal([answer[0], np.take_along_axis(x, np.asarray(answer[1]), axis)], [values, values])

    workload = Workload(
        f"topk x.npy -k {k} --axis {order.axis(axis, x.ndim)}{' --smallest' if smallest else ''}",
        {"x": order.array(x)},
        lambda outputs: [order.array(outputs["values"]), order.array(outputs["indices"])],
        selection.peers(np.empty_like(values), np.empty_like(indices)),
    )
    return Case(order.describe([x], pattern), workload, partial(equal, expected=[values, indices]), is_fair)


@dataclass(frozen=True)
class Selection:
    x: Array
    axis: int
    k: int
    smallest: bool

    def best_first(self, x: Array) -> Array:
        """The stable order."""
        if not self.smallest:
            x = -x if x.dtype.kind == "f" else ~x
        return x.argsort(self.axis, stable=True)

    def numpy_indices(self, x: Array) -> Array:
        if self.k == 1:
            found: Array = (np.argmin if self.smallest else np.argmax)(x, self.axis, keepdims=True)
            return found
        start = 0 if self.smallest else x.shape[self.axis] - self.k
        places = x.argpartition(self.k - 1 if self.smallest else start, self.axis)
        best = places.take(np.arange(start, start + self.k), self.axis)
        return np.take_along_axis(best, self.best_first(np.take_along_axis(x, best, self.axis)), self.axis)

    def peers(self, values: Array, indices: Array) -> list[Peer]:
        outputs = {"values": values, "indices": indices}
        answer = [values, indices]

        def numpy(part: Part) -> None:
            indices[part] = self.numpy_indices(self.x[part])
            values[part] = np.take_along_axis(self.x[part], indices[part], self.axis)

        def torch_topk(torch: Any, x: Any, *outs: Any) -> None:
            torch.topk(x, self.k, self.axis, not self.smallest, out=outs)

        def torch_extreme(torch: Any, x: Any, *outs: Any) -> None:
            (torch.min if self.smallest else torch.max)(x, self.axis, True, out=outs)

        top_k = f"values, indices = TopK<axis = {self.axis}, largest = {int(not self.smallest)}>(x, k)"
        general = [
            peers.onnx_runtime(top_k, {"x": self.x}, outputs, "TopK", k=[self.k]),
            peers.pytorch(torch_topk, [self.x, *answer], answer, "topk"),
        ]
        in_numpy = peers.numpy_in_parts("NumPy", numpy, self.x.shape, other_axes(self.x, self.axis), answer)
        if self.k > 1:
            return general + in_numpy

        arg = "ArgMin" if self.smallest else "ArgMax"
        along = f"<axis = {self.axis}>"
        nodes = f"indices = {arg}{along}(x) values = GatherElements{along}(x, indices)"
        return [
            *in_numpy,
            peers.onnx_runtime(nodes, {"x": self.x}, outputs, arg),
            peers.pytorch(torch_extreme, [self.x, *answer], answer, "min" if self.smallest else "max"),
            *general,
        ]
