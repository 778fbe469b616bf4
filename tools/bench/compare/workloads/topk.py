"""The largest elements of each row, with their indices, as when sampling from a language model."""

import numpy as np

from .. import onnx_operator
from ..parallel import CORES
from ..workload import Call, Peer, Workload, gaussian


def rows(count: int, length: int, k: int) -> Workload:
    x = gaussian(count, length)

    def onnx_runtime() -> Call:
        signature = "(float[R, N] x, int64[1] k) => (float[R, K] values, int64[R, K] indices)"
        model = onnx_operator.session(signature, "values, indices = TopK(x, k)", CORES)
        feed = {"x": x, "k": np.full(1, k, np.int64)}
        return lambda: model.run(None, feed)

    def pytorch() -> Call:
        import torch

        tensor = torch.from_numpy(x)
        return lambda: torch.topk(tensor, k)

    peers = [Peer("ONNX Runtime", onnx_runtime), Peer("PyTorch", pytorch, optional=True)]
    return Workload(f"topk x.npy -k {k}", {"x": x}, lambda out: [out["values"], out["indices"]], peers)
