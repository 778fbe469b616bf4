"""Sums along one axis of a matrix that is larger than the nearer caches."""

import numpy as np

from .. import bare, onnx_operator
from ..parallel import CORES
from ..workload import Call, Peer, Workload, gaussian


def matrix_sum(side: int, axis: int) -> Workload:
    x = gaussian(side, side) + 1  # Sums near zero could not be compared by relative error.

    def blas() -> Call:
        matrix, ones = x if axis == 1 else x.T, np.ones(side, np.float32)
        return lambda: [matrix @ ones]

    def onnx_runtime() -> Call:
        signature = "(float[N, N] x, int64[1] axes) => (float[N] sums)"
        model = onnx_operator.session(signature, "sums = ReduceSum<keepdims = 0>(x, axes)", CORES)
        feed = {"x": x, "axes": np.full(1, axis, np.int64)}
        return lambda: model.run(None, feed)

    def opencv() -> Call:
        import cv2

        return lambda: [cv2.reduce(x, axis, cv2.REDUCE_SUM).reshape(side)]

    def pytorch() -> Call:
        import torch

        tensor = torch.from_numpy(x)
        return lambda: [torch.sum(tensor, dim=axis)]

    peers = [
        Peer("NumPy", lambda: lambda: [x.sum(axis)]),
        Peer("BLAS", blas),
        Peer("ONNX Runtime", onnx_runtime),
        Peer("OpenCV", opencv),
        Peer("PyTorch", pytorch, optional=True),
        bare.read(x),
    ]
    command = f"reduce x.npy --op add --axes {axis}"
    return Workload(command, {"x": x}, lambda outputs: [outputs["out"]], peers, tolerance=1e-5)
