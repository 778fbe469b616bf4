"""A fused element-wise expression. The peers write into an array that they are given, as popsim does."""

import numpy as np

from .. import bare
from ..workload import Array, Call, Peer, Workload, gaussian


def multiply_add_relu(length: int) -> Workload:
    a, b = gaussian(2, length)

    def compiled_loop() -> Call:
        import numba

        zero, one = np.float32(0), np.float32(1)

        def loop(a: Array, b: Array, out: Array) -> Array:
            for i in numba.prange(out.size):
                out[i] = max(a[i] * b[i] + one, zero)
            return out

        kernel, result = numba.njit(parallel=True)(loop), np.empty_like(a)
        return lambda: [kernel(a, b, result)]

    def pytorch() -> Call:
        import torch

        one, result = torch.tensor(1.0), torch.from_numpy(np.empty_like(a))
        factors = torch.from_numpy(a), torch.from_numpy(b)
        return lambda: [torch.relu_(torch.addcmul(one, *factors, out=result))]

    peers = [Peer("Numba", compiled_loop), Peer("PyTorch", pytorch, optional=True), bare.read_and_write(a, b)]
    command = "eval 'max(_1 * _2 + 1, 0)' a.npy b.npy"
    return Workload(command, {"a": a, "b": b}, lambda outputs: [outputs["out"]], peers, tolerance=1e-6)
