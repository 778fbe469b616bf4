"""ONNX's own tests of single nodes. Each must give ONNX's answer, or be refused for a reason listed here."""

import contextlib
import re
import warnings
from collections import Counter
from typing import Any

import numpy as np
import popsim
import pytest
from support import ROOT, Array

onnx = pytest.importorskip("onnx")

MANUAL = (ROOT / "docs/networks.md").read_text("utf-8")
TABLE = MANUAL[MANUAL.index("| family | operators |") :].split("\n\n")[0]
OPERATORS = {name for names in re.findall("`(.*?)`", TABLE) for name in names.split()}
"""Those that the manual promises."""

REFUSALS = re.compile(
    r"the type (bfloat16|float[468]|u?int[24]|string)"
    r"|an input that is no tensor"
    r"|training.mode"
    r"|Conv(Transpose)? over 3 spatial axes"
)
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
"""Its answer counts what hangs over the end as padding. ONNX Runtime does not, and neither do we."""
FIRST_OPSET = 11
SMALL_ODD_CHIP = popsim.Target("mk2", tiles_per_ipu=7)


def collect_cases() -> list[Any]:
    from onnx.backend.test.loader import load_model_tests

    # Some cases overflow on purpose while their answers are worked out.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = load_model_tests(kind="node")
    cases = [case for case in cases if {node.op_type for node in case.model.graph.node} <= OPERATORS]

    # A case has the opset in which its operator last changed.
    for case in cases:
        for opset in case.model.opset_import:
            opset.version = max(opset.version, FIRST_OPSET)
    return [case for case in cases if case.name != DISPUTED]


CASES = collect_cases()


def as_array(value: Any) -> Array:
    is_stored = isinstance(value, onnx.TensorProto)
    return np.asarray(onnx.numpy_helper.to_array(value) if is_stored else value)


def check(case: Any, *, are_inputs_weights: bool = False) -> None:
    """Raises `ValueError` if the case is refused."""
    popsim.Model(case.model)
    for given, expected in case.data_sets:
        proto = onnx.ModelProto()
        proto.CopyFrom(case.model)
        inputs = {port.name: as_array(value) for port, value in zip(proto.graph.input, given, strict=False)}
        if are_inputs_weights:
            proto.graph.initializer.extend(
                onnx.numpy_helper.from_array(x, name) for name, x in inputs.items()
            )
            inputs = {}

        outputs = popsim.Model(proto).run(inputs)
        for found, wanted in zip(outputs.values(), map(as_array, expected), strict=True):
            assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
            if wanted.dtype.kind == "f":
                # An operator that is spelt out in several nodes rounds at each of them.
                atol = case.atol + float(np.finfo(wanted.dtype).eps) * ("_expanded" in case.name)
                np.testing.assert_allclose(found, wanted, rtol=case.rtol, atol=atol)
            else:
                np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize("way", ["host", "mk2", "folded"])
def test_each_case_is_right_or_refused_for_a_known_reason(way: str) -> None:
    passed: Counter[str] = Counter()
    failures = []
    for case in CASES:
        device = popsim.simulate(SMALL_ODD_CHIP, strict=True) if way == "mk2" else contextlib.nullcontext()
        try:
            with device:
                check(case, are_inputs_weights=way == "folded")
        except (AssertionError, ValueError) as error:
            if isinstance(error, AssertionError) or not REFUSALS.search(str(error)):
                failures.append(f"{case.name}: {error}")
        else:
            passed.update(node.op_type for node in case.model.graph.node)

    assert not failures, "\n".join(failures)
    assert passed.keys() == OPERATORS
    assert len(OPERATORS) > 90
