"""A graph with its constants folded: a list of steps, and the module that runs them."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from torch import Tensor, nn

from core.models.onnx.operators import FUSED, OPERATORS

_FUNCTIONS = OPERATORS | FUSED


@dataclass(frozen=True)
class Step:
    operator: str
    inputs: tuple[str, ...]
    """Names of values. An optional input that is left out is ""."""
    outputs: tuple[str, ...]
    attributes: dict[str, Any] = field(default_factory=dict)

    def run(self, values: dict[str, Tensor]) -> dict[str, Tensor]:
        result = _FUNCTIONS[self.operator](*(values[name] if name else None for name in self.inputs), **self.attributes)
        return dict(zip(self.outputs, result if isinstance(result, tuple) else (result,), strict=False))


@dataclass(frozen=True)
class Program:
    steps: list[Step]
    constants: dict[str, Tensor]
    shapes: dict[str, tuple[int, ...]]
    """Of every value that depends on the input, at the batch size that was traced."""
    input: str
    output: str

    def uses(self) -> Counter[str]:
        return Counter([self.output, *(name for step in self.steps for name in step.inputs)])

    def pruned(self) -> "Program":
        """Without the steps and constants that the output does not need."""
        needed, kept = {self.output}, []
        for step in reversed(self.steps):
            if needed.intersection(step.outputs):
                needed.update(step.inputs)
                kept.append(step)
        return replace(self, steps=kept[::-1], constants={k: v for k, v in self.constants.items() if k in needed})

    def with_free_batch(self) -> "Program":
        """Let every reshape infer its first axis. That is right if the batch stays in front, so it must be checked."""
        steps = [
            replace(step, attributes={"shape": [-1, *self.shapes[step.outputs[0]][1:]]})
            if step.operator == "Reshape"
            else step
            for step in self.steps
        ]
        return replace(self, steps=steps)


class Interpreter(nn.Module):
    """Runs a program, letting go of each value after its last use."""

    def __init__(self, program: Program) -> None:
        super().__init__()
        self.steps, self.input, self.output = program.steps, program.input, program.output
        self.shapes = program.shapes
        self.slots = {name: f"constant{number}" for number, name in enumerate(program.constants)}
        # A module with a tensor of five axes cannot be made channels-last, so those are kept flat.
        self.flattened = {name: value.shape for name, value in program.constants.items() if value.ndim == 5}
        for name, value in program.constants.items():
            value = value.flatten() if name in self.flattened else value
            if value.is_floating_point():
                self.register_parameter(self.slots[name], nn.Parameter(value.contiguous(), requires_grad=False))
            else:
                self.register_buffer(self.slots[name], value.contiguous())
        last_use = {name: position for position, step in enumerate(self.steps) for name in step.inputs if name}
        self.spent = [
            {name for name in step.inputs if last_use.get(name) == position and name != self.output}
            for position, step in enumerate(self.steps)
        ]

    def describe_steps(self) -> list[tuple[str, tuple[int, ...], int]]:
        """Each step's operator, the shape of its output without the batch axis, and its number of weights."""
        return [
            (
                step.operator.removesuffix("InPlace"),
                self.shapes[step.outputs[0]][1:],
                sum(getattr(self, self.slots[name]).numel() for name in step.inputs if name in self.slots),
            )
            for step in self.steps
        ]

    def forward(self, x: Tensor) -> Tensor:
        values = {name: getattr(self, slot) for name, slot in self.slots.items()} | {self.input: x}
        values |= {name: values[name].view(shape) for name, shape in self.flattened.items()}
        for step, spent in zip(self.steps, self.spent, strict=True):
            values.update(step.run(values))
            for name in spent:
                del values[name]
        return values[self.output]
