"""An ONNX file and the weights beside it, refused if running them could take without end."""

import math
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto

from core.base.errors import InputError
from core.models import limits
from core.models.messages import unreadable
from core.models.onnx.operators import OPERATORS
from core.models.onnx.trace import graphs
from core.models.sources import file_beside

_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_UNBOUNDED = ("Loop", "StringConcat")
"""Neither their time nor their memory is held in by onnxruntime's cap."""
_NEWEST_FORMAT = 10
"""Later versions of the container only add types, and onnxruntime lags behind them."""


def parse(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except DecodeError as error:
        raise InputError(f"{path.name} is cut short, damaged or not an ONNX file.") from error
    if not model.graph.node or not model.opset_import:
        raise InputError(f"{path.name} is cut short, or holds no ONNX graph.")
    every = list(graphs(model.graph))
    limits.require_within(sum(len(graph.node) for graph in every), limits.LAYERS, "layers")
    attributes = [attribute for graph in every for node in graph.node for attribute in node.attribute]
    if any(graph.sparse_initializer for graph in every) or any(a.HasField("sparse_tensor") for a in attributes):
        raise InputError(f"{path.name} holds sparse tensors, which are not supported.")
    tensors = [stored for graph in every for stored in graph.initializer] + [a.t for a in attributes if a.HasField("t")]
    limits.require_within(sum(abs(math.prod(stored.dims)) for stored in tensors), limits.WEIGHTS, "weights")
    _load_external([stored for stored in tensors if onnx.external_data_helper.uses_external_data(stored)], path)
    model.ir_version = min(model.ir_version, _NEWEST_FORMAT)
    return model


def _load_external(tensors: list[TensorProto], path: Path) -> None:
    """Weights may lie in files beside the model, and nowhere else."""
    unread: dict[str, int] = {}
    for stored in tensors:
        entries = {entry.key: entry.value for entry in stored.external_data}
        name = entries.get("location", "").removeprefix("./")
        size = file_beside(path, name).stat().st_size
        try:
            # Counting what is read stops a file that names the same bytes over and over.
            unread[name] = unread.get(name, min(size, limits.FILE_BYTES)) - int(entries.get("length", size))
            if unread[name] < 0:
                raise ValueError("it is shorter than the weights")
            onnx.external_data_helper.load_external_data_for_tensor(stored, str(path.parent))
        except (ValueError, onnx.checker.ValidationError) as error:
            raise InputError(f"{name:.100} is cut short, is a link, or belongs to another model.") from error
        stored.data_location = TensorProto.DEFAULT
        del stored.external_data[:]


def require_runnable(model: onnx.ModelProto, path: Path) -> None:
    """Of onnxruntime's own operators, some of which read files, only the quantised ones and distances are allowed."""
    nodes = [node for graph in graphs(model.graph) for node in graph.node]
    refused = {
        node.op_type
        for node in nodes
        if node.op_type in _UNBOUNDED
        or not (node.domain in _DOMAINS or (node.domain == "com.microsoft" and node.op_type in (*OPERATORS, "CDist")))
    }
    if refused:
        raise InputError(f"The model uses ONNX operators that are not supported: {', '.join(sorted(refused)):.200}.")
    del model.functions[:]
    with unreadable(path):
        if any(_has_cycle(node) for node in nodes if node.op_type.startswith("TreeEnsemble")):
            raise ValueError("a branch of its trees leads back to itself")


def _has_cycle(trees: onnx.NodeProto) -> bool:
    from scipy.sparse import coo_array, csgraph

    given = {each.name.removeprefix("nodes_"): each for each in trees.attribute}
    children = np.array([given[f"{side}nodeids"].ints for side in ("true", "false")], np.int64)
    parents = np.broadcast_to(np.arange(children.shape[1]), children.shape)
    if "treeids" in given:
        # Before version 5, nodes are numbered within their trees, and leaves are nodes.
        tree = np.array(given["treeids"].ints, np.int64) << 32
        parents, children = np.broadcast_to(tree + given["nodeids"].ints, children.shape), tree + children
        leads_on = np.broadcast_to(np.array(given["modes"].strings) != b"LEAF", children.shape)
    else:
        leads_on = np.array([given[f"{side}leafs"].ints for side in ("true", "false")]) == 0
    names, ends = np.unique([parents[leads_on], children[leads_on]], return_inverse=True)
    starts, ends = ends.reshape(2, -1)
    if not len(names):
        return False
    links = coo_array((np.ones(len(starts)), (starts, ends)), (len(names), len(names)))
    return bool((starts == ends).any() or csgraph.connected_components(links, connection="strong")[0] < len(names))
