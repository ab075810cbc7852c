"""Putting back together what exporters take apart, so that a graph runs as fast as the module that it came from."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from core.models.onnx.program import Program, Step

Pattern = str | float | tuple
"""A name to bind, a constant's value, or (operator, patterns of its inputs...)."""

_GATE = ("Add", ("Erf", ("Div", "x", math.sqrt(2))), 1.0)
_ACTIVATIONS: list[tuple[Pattern, str]] = [
    (("Mul", "x", ("Sigmoid", "x")), "Swish"),
    (("Mul", ("Mul", "x", _GATE), 0.5), "Gelu"),
    (("Mul", "x", ("Mul", _GATE, 0.5)), "Gelu"),
    (("Mul", ("Mul", "x", 0.5), _GATE), "Gelu"),
]
_CENTRED = ("Sub", "x", ("ReduceMean", "x"))
_DEVIATION = ("Sqrt", ("Add", ("ReduceMean", ("Pow", _CENTRED, 2.0)), "epsilon"))
_LAYER_NORM = ("Add", ("Mul", ("Div", _CENTRED, _DEVIATION), "gain"), "bias")


def fuse(program: Program) -> Program:
    rules = (_as_linear, _fold_affine, _join_activation, _join_layer_norm, _select, _pool_first, _relu_in_place)
    for rule in rules:
        program = _Rewriter(program).apply(rule)
    return program


class _Rewriter:
    """Offers each step to a rule, which returns the steps to put in its place. Steps left unused are dropped."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.constants = dict(program.constants)
        self.shapes = dict(program.shapes)
        self.uses = program.uses()
        self.makers: dict[str, Step] = {}

    def apply(self, rule: Callable[["_Rewriter", Step], list[Step] | None]) -> Program:
        steps = []
        for original in self.program.steps:
            for step in rule(self, original) or [original]:
                self.makers.update(dict.fromkeys(step.outputs, step))
                steps.append(step)
        return replace(self.program, steps=steps, constants=self.constants, shapes=self.shapes).pruned()

    def private_maker(self, name: str, *operators: str) -> Step | None:
        """The step that makes this value, if it is one of these operators and nothing else reads the value."""
        maker = self.makers.get(name)
        return maker if maker and maker.operator in operators and self.uses[name] == 1 else None

    def with_weights(self, layer: Step, output: str, weight: Tensor, bias: Tensor) -> list[Step]:
        names = (f"{output}/weight", f"{output}/bias")
        self.constants.update(zip(names, (weight, bias), strict=True))
        return [replace(layer, inputs=(layer.inputs[0], *names), outputs=(output,))]

    def match(self, pattern: Pattern, name: str, bound: dict[str, str]) -> dict[str, str] | None:
        if isinstance(pattern, str):
            return bound | {pattern: name} if bound.get(pattern, name) == name else None
        if not isinstance(pattern, tuple):
            value = self.constants.get(name)
            close = value is not None and value.numel() == 1 and math.isclose(value.item(), pattern, rel_tol=1e-4)
            return bound if close else None
        maker = self.makers.get(name)
        if maker is None or maker.operator != pattern[0]:
            return None
        for inputs in (maker.inputs, maker.inputs[::-1])[: 2 if maker.operator in ("Add", "Mul") else 1]:
            found: Any = bound
            for part, value_name in zip(pattern[1:], inputs, strict=False):
                found = None if found is None else self.match(part, value_name, found)
            if found is not None:
                return found
        return None


def _as_linear(graph: _Rewriter, step: Step) -> list[Step] | None:
    """A product with a constant matrix."""
    given = step.attributes
    if step.operator not in ("Gemm", "MatMul") or given.get("transA"):
        return None
    matrix, *offset = (graph.constants.get(name) for name in step.inputs[1:])
    if matrix is None or matrix.ndim != 2:
        return None
    weight = matrix if given.get("transB") else matrix.T
    bias = offset[0] if offset else torch.zeros(())
    if bias is None or bias.numel() not in (1, len(weight)):
        return None
    bias = given.get("beta", 1) * bias.flatten().expand(len(weight))
    weight = weight * given["alpha"] if given.get("alpha", 1) != 1 else weight
    return graph.with_weights(Step("Linear", step.inputs, step.outputs), step.outputs[0], weight, bias)


def _fold_affine(graph: _Rewriter, step: Step) -> list[Step] | None:
    """scale · (W x + b) + shift = (scale · W) x + (scale · b + shift), for a batch norm, a bias or a gain."""
    if step.operator not in ("BatchNormalization", "Add", "Mul"):
        return None
    source, *others = sorted(step.inputs, key=graph.constants.__contains__)
    layer = graph.private_maker(source, "Conv", "Linear")
    if layer is None or not all(name in graph.constants for name in (*others, *layer.inputs[1:])):
        return None
    weight, *offset = (graph.constants[name] for name in layer.inputs[1:])
    rank = len(graph.shapes[source])
    affine = _affine(
        step, [graph.constants[name] for name in others], rank, 1 if layer.operator == "Conv" else rank - 1
    )
    if affine is None or affine[0].numel() not in (1, len(weight)):
        return None
    scale, shift = affine
    bias = scale * (offset[0] if offset else torch.zeros(len(weight))) + shift
    scaled = weight if step.operator == "Add" else weight * scale.view(-1, *[1] * (weight.ndim - 1))
    return graph.with_weights(layer, step.outputs[0], scaled, bias)


def _affine(step: Step, constants: list[Tensor], rank: int, axis: int) -> tuple[Tensor, Tensor] | None:
    """The step's scale and shift, if they vary along `axis` alone."""
    if step.operator == "BatchNormalization":
        gain, bias, mean, variance = constants
        scale = gain / (variance + step.attributes.get("epsilon", 1e-5)).sqrt()
        return (scale, bias - mean * scale) if axis == 1 else None
    (value,) = constants
    if value.ndim > rank or value.numel() != ((1,) * (rank - value.ndim) + value.shape)[axis]:
        return None
    value = value.flatten()
    return (value, torch.zeros_like(value)) if step.operator == "Mul" else (torch.ones_like(value), value)


def _join_activation(graph: _Rewriter, step: Step) -> list[Step] | None:
    graph.makers[step.outputs[0]] = step
    for pattern, operator in _ACTIVATIONS:
        if bound := graph.match(pattern, step.outputs[0], {}):
            return [Step(operator, (bound["x"],), step.outputs)]
    return None


def _join_layer_norm(graph: _Rewriter, step: Step) -> list[Step] | None:
    """ONNX has had an operator for it only since version 17."""
    graph.makers[step.outputs[0]] = step
    bound = graph.match(_LAYER_NORM, step.outputs[0], {})
    if not bound or not all(bound[name] in graph.constants for name in ("epsilon", "gain", "bias")):
        return None
    # A gain of one axis lies along the last, which is then the axis that is normalised.
    if any(graph.constants[bound[name]].shape != graph.shapes[bound["x"]][-1:] for name in ("gain", "bias")):
        return None
    epsilon = graph.constants[bound["epsilon"]].item()
    return [Step("LayerNormalization", (bound["x"], bound["gain"], bound["bias"]), step.outputs, {"epsilon": epsilon})]


def _select(graph: _Rewriter, step: Step) -> list[Step] | None:
    """Taking one constant position needs no copy."""
    position = graph.constants.get(step.inputs[-1]) if step.operator == "Gather" else None
    if position is None or position.ndim:
        return None
    return [
        Step("Select", step.inputs[:1], step.outputs, {"axis": step.attributes.get("axis", 0), "index": int(position)})
    ]


def _pool_first(graph: _Rewriter, step: Step) -> list[Step] | None:
    """max(relu(x)) = relu(max(x)), which has fewer values to rectify."""
    relu = graph.private_maker(step.inputs[0], "Relu") if step.operator == "MaxPool" else None
    if relu is None:
        return None
    pooled = f"{step.outputs[0]}/pooled"
    graph.shapes[pooled] = graph.shapes[step.outputs[0]]
    return [replace(step, inputs=relu.inputs, outputs=(pooled,)), Step("Relu", (pooled,), step.outputs[:1])]


def _relu_in_place(graph: _Rewriter, step: Step) -> list[Step] | None:
    """These makers return fresh tensors, and do not need them for their own gradients."""
    makers = ("Conv", "Linear", "Add", "BatchNormalization", "MaxPool")
    if step.operator == "Relu" and graph.private_maker(step.inputs[0], *makers):
        return [replace(step, operator="ReluInPlace")]
    return None
