"""Runs an operator, or a few, in ONNX Runtime."""

from collections.abc import Callable
from typing import Any

from .parallel import CORES
from .workload import Arrays


def session(signature: str, call: str, threads: int) -> Any:
    """A model of one node. Both strings are in ONNX's textual syntax."""
    return _load(_parse(signature, call), threads)


def bound(nodes: str, inputs: Arrays, constants: Arrays, outputs: Arrays) -> Callable[[], None]:
    """A call that reads `inputs` and writes `outputs` where they lie. All must be in C order."""
    from onnx import helper, numpy_helper

    model = _parse("() => ()", nodes)
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in constants.items())
    for declared, arrays in (model.graph.input, inputs), (model.graph.output, outputs):
        for name, x in arrays.items():
            element = helper.np_dtype_to_tensor_dtype(x.dtype)
            declared.append(helper.make_tensor_value_info(name, element, x.shape))

    loaded = _load(model, CORES)
    binding = loaded.io_binding()
    for bind, arrays in (binding.bind_input, inputs), (binding.bind_output, outputs):
        for name, x in arrays.items():
            assert x.flags.c_contiguous
            bind(name, "cpu", 0, x.dtype, x.shape, x.ctypes.data)

    def run(_keep_alive: object = (inputs, outputs)) -> None:
        loaded.run_with_iobinding(binding)

    return run


def _parse(signature: str, nodes: str) -> Any:
    import onnx

    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 20]> model {signature} {{ {nodes} }}')


def _load(model: Any, threads: int) -> Any:
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    settings.log_severity_level = 4  # Errors are raised as well as logged.
    return onnxruntime.InferenceSession(model.SerializeToString(), settings)
