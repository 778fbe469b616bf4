"""Matrix products of float32, with both operands given at each call."""

from collections.abc import Sequence

import numpy as np

from .. import onnx_operator
from ..workload import Array, Call, Peer, Workload, gaussian


def product(rows: int, depth: int, columns: int) -> Workload:
    a = gaussian(rows, depth) / 32
    b = gaussian(depth, columns)
    out = np.empty((rows, columns), np.float32)

    def numpy() -> Call:
        return lambda: [np.matmul(a, b, out=out)]

    def onnx_runtime() -> Call:
        run = onnx_operator.bound("out = MatMul(a, b)", {"a": a, "b": b}, {}, {"out": out})

        def call() -> Sequence[Array]:
            run()
            return [out]

        return call

    def pytorch() -> Call:
        import torch

        left, right, result = map(torch.from_numpy, (a, b, out))
        return lambda: [torch.mm(left, right, out=result)]

    peers = [
        Peer("NumPy", numpy),
        Peer("ONNX Runtime", onnx_runtime),
        Peer("PyTorch", pytorch, optional=True),
    ]
    return Workload("matmul a.npy b.npy", {"a": a, "b": b}, lambda out: [out["out"]], peers, tolerance=1e-4)
