"""A network as a list of layers on flat values, for one input."""

import math
from dataclasses import dataclass, replace

from torch import Tensor

from core.bounds.linear import Linear
from core.bounds.nonlinear import Nonlinear
from core.bounds.rows import Maps


class NoProof(Exception):
    """There can be no proof for this model. The message is a sentence that says why."""


@dataclass(frozen=True)
class Unknown:
    """A step that cannot be bounded. It does no harm unless the logits depend on it."""

    name: str
    reason: str


@dataclass(frozen=True)
class Node:
    layer: Linear | Nonlinear | Unknown | None
    """None for the input, which is the first node."""
    inputs: tuple[int, ...]
    shape: tuple[int, ...]
    bias: Tensor | None = None
    """(n,) in float64, added after a linear layer."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def maps(self) -> Maps | None:
        """The values as a stack of images, if they can be seen as one."""
        if len(self.shape) < 3:
            return None
        if len(self.shape) == 3 and self.shape[0] == 1:
            return self.shape[1], 1, self.shape[2]
        return math.prod(self.shape[:-2]), self.shape[-2], self.shape[-1]


Graph = list[Node]
"""Each node comes after its inputs, and the last gives the logits."""


def leading_to(nodes: list[Node], output: int) -> Graph:
    """The nodes that `output` depends on. Raises NoProof if one of them is unknown."""
    needed = {output}
    for number in range(output, 0, -1):
        if number in needed:
            needed.update(nodes[number].inputs)
    places = {number: place for place, number in enumerate(sorted(needed))}
    for number in places:
        if isinstance(layer := nodes[number].layer, Unknown):
            raise NoProof(layer.reason)
    return [replace(nodes[number], inputs=tuple(places[i] for i in nodes[number].inputs)) for number in places]


def evaluate(graph: Graph, x: Tensor) -> list[Tensor]:
    """Every node's values (n,) for one input, in its precision."""
    values = [x.flatten()]
    for node in graph[1:]:
        assert isinstance(node.layer, Linear | Nonlinear)
        value = node.layer.apply(*(values[number] for number in node.inputs))
        values.append(value if node.bias is None else value + node.bias.to(x.dtype))
    return values
