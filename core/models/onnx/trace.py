"""Running a graph once, to compute all that does not depend on the input's values, its shape arithmetic included."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor

from core.base.errors import InputError
from core.models import limits
from core.models.onnx.operators import SETTINGS, WEIGHTS
from core.models.onnx.program import Program, Step

# Round limits, against a small file that asks for a great deal of memory.
_SPARE_CONSTANTS = 50_000_000
_LONGEST_SETTING = 4096


def graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """The graph and, at any depth, its branches."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs(attribute.g)


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return [plain(item) for item in value]
        if isinstance(value, onnx.TensorProto):
            return as_tensor(value)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    return {attribute.name: plain(onnx.helper.get_attribute_value(attribute)) for attribute in node.attribute}


def as_tensor(stored: onnx.TensorProto) -> Tensor:
    """Floating-point numbers of every width become float32."""
    array = onnx.numpy_helper.to_array(stored)
    return torch.from_numpy(np.array(array, dtype=None if array.dtype.kind in "iub" else np.float32))


def trace(model: onnx.ModelProto, input_name: str, example: Tensor) -> Program:
    tracer = _Tracer(model, input_name, example)
    tracer.follow(model.graph)
    output = model.graph.output[0].name
    if output not in tracer.shapes:
        raise InputError("The model's output does not depend on its input.")
    return Program(tracer.steps, tracer.constants, tracer.shapes, input_name, output).pruned()


class _Tracer:
    def __init__(self, model: onnx.ModelProto, input_name: str, example: Tensor) -> None:
        self.version = max(
            (entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), default=1
        )
        self.steps: list[Step] = []
        self.constants: dict[str, Tensor] = {}
        self.live = {input_name: example}
        self.shapes = {input_name: tuple(example.shape)}
        self.uses = Counter(name for graph in graphs(model.graph) for node in graph.node for name in node.input)
        self.uses.update(output.name for graph in graphs(model.graph) for output in graph.output)
        self.narrow = {
            stored.name
            for graph in graphs(model.graph)
            for stored in graph.initializer
            if stored.data_type > onnx.TensorProto.BFLOAT16
        }
        """Constants of the newer types, such as float8 and int4, which are widened here."""
        self.batch = len(example)
        self.most_held = min(limits.ACTIVATIONS, self.batch * limits.most_held(example[0].numel()))
        self.computed = self.folded = 0
        self.foldable = _SPARE_CONSTANTS + 4 * model.ByteSize()

    def follow(self, graph: onnx.GraphProto) -> None:
        self.constants.update({stored.name: as_tensor(stored) for stored in graph.initializer})
        for node in graph.node:
            given = attributes(node)
            if node.op_type == "Constant":
                self.constants[node.output[0]] = torch.as_tensor(next(iter(given.values())))
            elif node.op_type == "If":
                branch = given["then_branch" if self._setting(node.input[0], "If") in (True, [True]) else "else_branch"]
                self.follow(branch)
                for inner, outer in zip(branch.output, node.output, strict=True):
                    self._run(Step("Identity", (inner.name,), (outer,)))
            else:
                self._run(self._step(node, given))

    def _setting(self, name: str, operator: str) -> Any:
        if name not in self.constants or self.constants[name].numel() > _LONGEST_SETTING:
            raise NotImplementedError(f"the settings of {operator} change with the input")
        return self.constants[name].tolist()

    def _step(self, node: onnx.NodeProto, given: dict[str, Any]) -> Step:
        """The node in one form, whichever version of ONNX it was written for."""
        operator, inputs = node.op_type, list(node.input)
        if operator in SETTINGS:
            roles = (None, "scales") if operator == "Resize" and self.version < 11 else SETTINGS[operator]
            named = list(zip(roles, inputs, strict=False))
            given |= {role: self._setting(name, operator) for role, name in named if role and name}
            inputs = [name for role, name in named if role is None]
        for role in [role for role in WEIGHTS.get(operator, ()) if role in given]:
            inputs.append(f"{node.output[0]}/{role}")
            self.constants[inputs[-1]] = torch.tensor(given.pop(role))
        if operator in ("Softmax", "LogSoftmax") and self.version < 13:
            given = {"axis": 1, **given, "flattens": True}
        if operator == "Resize" and self.version < 11:
            given |= {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        if operator == "CastLike" and inputs[1] in self.narrow:
            raise NotImplementedError("CastLike to fewer than 16 bits")
        if operator == "Split":
            given["num_outputs"] = len(node.output)
        return Step(operator, tuple(inputs), tuple(node.output), given)

    def _run(self, step: Step) -> None:
        results = step.run({name: self.live.get(name, self.constants.get(name)) for name in step.inputs})  # type: ignore[misc]
        if step.operator in ("Shape", "Size") or not any(name in self.live for name in step.inputs):
            self.constants.update(results)
            self.folded += _size(results.values())
            limits.require_within(self.folded, self.foldable, "constants computed from a small file")
        else:
            self.steps.append(step)
            self.live.update(results)
            self.shapes.update({name: tuple(value.shape) for name, value in results.items()})
            self.computed += _size(results.values())
            limits.require_within(self.computed / self.batch, limits.ACTIVATIONS, "values computed for one input")
            limits.require_within(_size(self.live.values()), self.most_held, "values held at once")
        self.uses.subtract(step.inputs)
        for name in step.inputs:
            if self.uses[name] <= 0:
                self.live.pop(name, None)


def _size(values: Iterable[Tensor]) -> int:
    return sum(value.numel() for value in values)
