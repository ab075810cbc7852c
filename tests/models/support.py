"""Small networks and hand-built ONNX graphs."""

import copy
import pickle
import warnings

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from core.base.seeds import borrowed_global_seed


def seeded(build):
    with borrowed_global_seed(0):
        return build().eval()


def small_cnn():
    return seeded(
        lambda: nn.Sequential(
            nn.Conv2d(3, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(64, 5)
        )
    )


def noise(*shape):
    return torch.rand(*shape, generator=torch.Generator().manual_seed(1))


def traced(network, shape, path, batch=1, opset=17):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(network, (noise(batch, *shape),), path, dynamo=False, opset_version=opset)
    return path


def node(operator, inputs, outputs="y", **attributes):
    return helper.make_node(operator, inputs.split(" "), outputs.split(" "), **attributes)


def graph_file(path, nodes, shape, opset=17, kind=TensorProto.FLOAT, outputs=("y",), **constants):
    """The input is x. Constants that are lists of ints become int64, and all others float32."""
    arrays = {name: np.asarray(value) for name, value in constants.items()}
    stored = [
        numpy_helper.from_array(array.astype(np.float32) if array.dtype.kind == "f" else array, name)
        for name, array in arrays.items()
    ]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = helper.make_graph(nodes, "test", [helper.make_tensor_value_info("x", kind, shape)], results, stored)
    versions = [helper.make_opsetid("", opset), helper.make_opsetid("ai.onnx.ml", 1)]
    onnx.save(helper.make_model(graph, opset_imports=versions), path)
    return path


def gradient(model, x):
    x = x.clone().requires_grad_()
    return torch.autograd.grad(model(x)[:, 0].sum(), x)[0]


def assert_behaves_like(model, network, shape):
    """All that the methods rely on."""
    x = noise(5, *shape)
    expected = network(x)

    def close(found, wanted):
        torch.testing.assert_close(found, wanted, rtol=1e-3, atol=1e-4 * wanted.abs().max().item())

    close(model(x), expected)
    close(model(x[:1]), expected[:1])
    close(gradient(model, x), gradient(network, x))
    close(pickle.loads(pickle.dumps(model))(x), expected)
    if x.ndim == 4:
        turned = copy.deepcopy(model).to(memory_format=torch.channels_last)
        close(turned(x.contiguous(memory_format=torch.channels_last)), expected)
    with torch.autocast("cpu", torch.bfloat16):
        assert gradient(model, x).isfinite().all()
