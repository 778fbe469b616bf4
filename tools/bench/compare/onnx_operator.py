"""Runs one operator in ONNX Runtime."""

from typing import Any


def session(signature: str, call: str, threads: int) -> Any:
    """A model of one node. Both strings are in ONNX's textual syntax."""
    import onnx
    import onnxruntime

    text = f'<ir_version: 8, opset_import: ["": 13]> model {signature} {{ {call} }}'
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(onnx.parser.parse_model(text).SerializeToString(), settings)
