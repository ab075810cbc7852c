"""Finding the logits in a graph, behind whatever turns them into probabilities or labels."""

import re
from typing import NamedTuple

import onnx

from core.base.errors import InputError
from core.models.onnx.trace import graphs

_SQUASHES = {"Softmax": "softmax", "LogSoftmax": "log-softmax", "Sigmoid": "sigmoid"}
_CARRIERS = {"Identity", "Cast", "Reshape", "Flatten", "Squeeze", "QuantizeLinear", "DequantizeLinear", "Normalizer"}
_OWN_RULE = ("TreeEnsembleClassifier", "SVMClassifier")
_LABELS = (onnx.TensorProto.INT64, onnx.TensorProto.STRING)


class Logits(NamedTuple):
    name: str
    behind: str = ""
    """What followed the logits in the file, such as "softmax"."""


def cut_at_logits(model: onnx.ModelProto, keep_label: bool = False) -> list[str]:
    """Make the logits the graph's only output, and drop what they do not need. Returns notes.

    Trees and SVMs have their own rule for the class. With `keep_label`, its result is their second output.
    """
    graph = model.graph
    makers = {name: node for node in graph.node for name in node.output}
    found = {output.name: _logits(output.name, makers) for output in graph.output}
    if not found:
        raise InputError("The ONNX file has no output.")
    chosen = max(found, key=lambda name: (bool(found[name].behind), bool(re.search("logit|prob|score", name.lower()))))
    logits = found[chosen]
    notes = [f"The model ends in {logits.behind}. The logits before it are used."] if logits.behind else []
    if len({each.name for each in found.values()}) > 1:
        notes.append(f"Of the model's {len(found)} outputs, the one named {chosen:.80} is used.")
    if logits.name in makers and makers[logits.name].op_type == "LinearClassifier":
        _drop_post_transform(makers[logits.name])
    kept = [logits.name]
    labels = [output.name for output in graph.output if output.type.tensor_type.elem_type in _LABELS]
    if keep_label and labels and any(node.op_type in _OWN_RULE for node in graph.node):
        kept, notes = list(dict.fromkeys([logits.name, labels[0]])), []
    del graph.output[:], graph.value_info[:]
    for name in kept:
        graph.output.add().name = name
    prune(graph)
    return notes


def _logits(output: str, makers: dict[str, onnx.NodeProto]) -> Logits:
    best, name = Logits(output), output
    for _ in range(32):
        node = makers.get(name)
        if node is None or not node.input:
            break
        if node.op_type in _SQUASHES:
            return Logits(node.input[0], f"a {_SQUASHES[node.op_type]}")
        if node.op_type == "LinearClassifier":
            return Logits(node.output[-1], "a conversion to probabilities")
        if node.op_type in ("ArgMax", "ZipMap"):
            best, name = Logits(node.input[0], "a choice of label"), node.input[0]
        elif node.op_type == "ArrayFeatureExtractor" or _joins_complement(node, makers):
            name = node.input[-1]
        elif node.op_type in _CARRIERS:
            name = node.input[0]
        else:
            break
    return best


def _joins_complement(node: onnx.NodeProto, makers: dict[str, onnx.NodeProto]) -> bool:
    """(1 − p, p), as scikit-learn's binary networks end."""
    first = makers.get(node.input[0]) if node.op_type == "Concat" and len(node.input) == 2 else None
    return first is not None and first.op_type == "Sub" and first.input[-1] == node.input[1]


def _drop_post_transform(node: onnx.NodeProto) -> None:
    given = {attribute.name: attribute for attribute in node.attribute}
    if "post_transform" not in given:
        return
    if given["post_transform"].s == b"LOGISTIC" and len(given["intercepts"].floats) <= 2:
        # The scores are (−z, z), and sigmoid(z) is the softmax of half of them.
        for name in ("coefficients", "intercepts"):
            given[name].floats[:] = [value / 2 for value in given[name].floats]
    given["post_transform"].s = b"NONE"


def prune(graph: onnx.GraphProto, keep_inputs: bool = False) -> None:
    """Drop what the outputs do not need."""
    needed = {output.name for output in graph.output}
    for position in reversed(range(len(graph.node))):
        node = graph.node[position]
        if not needed.intersection(node.output):
            del graph.node[position]
            continue
        branches = [branch for attribute in node.attribute if attribute.HasField("g") for branch in graphs(attribute.g)]
        needed.update(node.input, (name for branch in branches for inner in branch.node for name in inner.input))
    if keep_inputs:
        return
    for stored in (graph.initializer, graph.input):
        for position in reversed(range(len(stored))):
            if stored[position].name not in needed:
                del stored[position]


def class_labels(model: onnx.ModelProto) -> list[str]:
    """scikit-learn's labels. Empty if the graph has none. An ensemble's members number the classes for themselves."""
    for stored in model.graph.initializer:
        if stored.name == "classes":
            return [str(label) for label in onnx.numpy_helper.to_array(stored).flatten()]
    for node in reversed(model.graph.node):
        if node.op_type in ("ZipMap", "LinearClassifier", *_OWN_RULE):
            lists = [each for each in node.attribute if each.name.startswith("classlabels")]
            texts = [label.decode(errors="replace") for each in lists for label in each.strings]
            return texts or [str(label) for each in lists for label in each.ints]
    return []
