"""onnx's own cases for each operator that the converter claims. Each must come out right, or be refused."""

import importlib
import pkgutil
import warnings
from collections import defaultdict

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case import node as node_cases

from core.models.onnx.fuse import fuse
from core.models.onnx.operators import OPERATORS
from core.models.onnx.program import Interpreter
from core.models.onnx.trace import as_tensor, graphs, trace

MODULES = {name.lower() for name in OPERATORS} | {"batchnorm", "instancenorm", "rangeop", "constant", "if"}
FOLDED = ("Shape", "Size", "ConstantOfShape", "Range", "If")
"""These work only on constants, so their results are added to an input of zero."""
NEEDED = ("resize", "averagepool", "scatternd", "gathernd", "rms_normalization", "erfc", "reduce_l1", "reduce_log_sum")
RARE = ("tf_crop_and_resize", "scatternd_mean", "large_count_include_pad_is_1_ceil_mode_is_True")


@pytest.fixture(scope="module")
def cases():
    """Importing a module makes its cases, which for all of onnx's operators would take long."""
    with warnings.catch_warnings(action="ignore"):
        for module in pkgutil.walk_packages(node_cases.__path__, f"{node_cases.__name__}."):
            if module.name.rpartition(".")[2].replace("_", "") in MODULES:
                importlib.import_module(module.name)
    claimed = {*OPERATORS, "Constant", "If"}
    return [
        case
        for case in node_cases._NodeTestCases
        if case.model.graph.input
        and not ("attention" in case.name and "expanded" in case.name)
        and all(node.op_type in claimed for graph in graphs(case.model.graph) for node in graph.node)
    ]


def as_proto(value, name=""):
    proto = TensorProto()
    proto.CopyFrom(value if isinstance(value, TensorProto) else numpy_helper.from_array(np.asarray(value)))
    proto.name = name
    return proto


def converted(case, output):
    """The case's first input is the graph's, and the others become its constants."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    first, *constants = map(as_proto, case.data_sets[0][0], (each.name for each in model.graph.input))
    del model.graph.output[:output]
    if model.graph.node[-1].op_type in FOLDED:
        constants, first = [first, *constants], as_proto(np.zeros(1, np.float32), "zero")
        model.graph.node.append(helper.make_node("Squeeze", ["zero"], ["nothing"]))
        model.graph.node.append(helper.make_node("Add", [model.graph.output[0].name, "nothing"], ["sum"]))
        model.graph.output[0].name = "sum"
    model.graph.initializer.extend(constants)
    x = as_tensor(first)
    return Interpreter(fuse(trace(model, first.name, x)))(x.clone())


def outcome(case, output):
    try:
        with torch.no_grad():
            found = converted(case, output).double().numpy()
    except Exception:
        return "refused"
    expected = numpy_helper.to_array(as_proto(case.data_sets[0][1][output]))
    # The converter computes in float32 whatever the file's precision.
    types = {each.type.tensor_type.elem_type for each in (*case.model.graph.input, *case.model.graph.output)}
    rtol, atol = (2e-2, 2e-2) if types & {TensorProto.FLOAT16, TensorProto.BFLOAT16} else (case.rtol, 1e-5)
    right = found.shape == expected.shape and np.allclose(found, expected.astype(float), rtol, atol, equal_nan=True)
    return "right" if right else "wrong"


def test_each_case_is_right_or_refused(cases):
    results = defaultdict(list)
    for case in cases:
        first, *others = (outcome(case, output) for output in range(len(case.model.graph.output)))
        results["wrong" if "wrong" in others else first].append(case)
    print({name: len(found) for name, found in results.items()})
    assert [case.name for case in results["wrong"]] == []
    needed = [case.name for case in results["refused"] if case.name.removeprefix("test_").startswith(NEEDED)]
    assert [name for name in needed if not any(form in name for form in RARE)] == []
    right = {case.name for case in results["right"]}
    assert {"test_attention_3d", "test_attention_4d_attn_mask", "test_attention_4d_gqa_causal"} <= right
    assert len(right) > 4 * len(results["refused"])
