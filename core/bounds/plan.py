"""What is the same for every input: where backward passes end, how large they grow and what they cost."""

import math
from collections import Counter
from typing import NamedTuple

from core.base.norms import Norm
from core.bounds.graph import Graph, Node
from core.bounds.linear import Convolution, Dense, Gather, Geometry, Linear, Scale, Shift, Sum
from core.bounds.nonlinear import Curve, Nonlinear
from core.bounds.pooling import MaxPool
from core.bounds.rows import Maps, Pair

# The cost's constants were fitted by eye to the times of the benchmark's networks on one core.
_PASS = 40
"""Moving one coefficient through a layer takes about as long as this many multiply-adds of a matrix product."""
_OVERHEAD = 6e7
"""The same for the calls that one layer needs in a search, however small it is."""
_MARGIN_ROWS = 8
"""A search costs this many backward passes through the whole network for each class, and for each of 20 cases."""
_RANGE_ROWS = 6
"""The same for each neuron before a bend. Most need none in a try, but small passes are slow for their size."""
_SMOOTH_ROWS = 24
"""The same before a smooth curve, where every neuron needs two in every try."""
_POOL_ROWS = 70
"""The same for each window of a max-pool, whose planes need a pass for each tap that can win."""
_OTHER_NORMS = 1.7
"""How much longer L1 and L2 took than this count."""


class _Window(NamedTuple):
    maps: Maps
    step: Pair
    size: Pair


class Plan:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.is_linear = not any(isinstance(node.layer, Nonlinear) for node in graph)
        self.pools = any(isinstance(node.layer, MaxPool) for node in graph)
        uses = Counter(number for node in graph for number in node.inputs)
        self.base = 0
        """The last node that is only the input, reordered and rescaled."""
        while self.base + 1 < len(graph) and uses[self.base] == 1 and _is_one_to_one(graph[self.base + 1].layer):
            self.base += 1
        self._exact_in_box = set(range(self.base + 1))
        for number, node in enumerate(graph):
            mixes = isinstance(node.layer, Convolution | Dense) and node.inputs == (self.base,)
            if mixes or (isinstance(node.layer, Scale | Gather | Shift) and node.inputs[0] in self._exact_in_box):
                self._exact_in_box.add(number)
        self._passes: dict[int, tuple[int, int]] = {}

    def is_exact(self, number: int, norm: Norm) -> bool:
        """Whether a node's intervals are already as narrow as they can be."""
        return number <= self.base or (norm == "inf" and number in self._exact_in_box)

    def widest(self, start: int) -> int:
        """The most coefficients that the row of one of this node's neurons has at any layer."""
        return self._follow(start)[0]

    def cost(self, norm: Norm) -> float:
        """The multiply-adds of one input's search, with other work counted at what it is worth in those."""
        whole = sum(node.size * (_multiplications(node) + _PASS) for node in self.graph)
        total = _OVERHEAD * len(self.graph) + _MARGIN_ROWS * (self.graph[-1].size + 20) * whole + self.range_cost(norm)
        for number, node in enumerate(self.graph):
            if isinstance(node.layer, MaxPool):
                total += _POOL_ROWS * node.size * self._follow(number)[1]
        return total if norm == "inf" else _OTHER_NORMS * total

    def range_cost(self, norm: Norm) -> float:
        """The part of the cost that goes to the backward passes of single neurons."""
        total = 0
        for node in self.graph:
            if not isinstance(node.layer, Nonlinear):
                continue
            rows = _SMOOTH_ROWS if isinstance(node.layer, Curve) and node.layer.curvature > 0 else _RANGE_ROWS
            for source in node.inputs:
                if not self.is_exact(source, norm):
                    total += rows * self.graph[source].size * self._follow(source)[1]
        return total

    def _follow(self, start: int) -> tuple[int, int]:
        """One row's backward pass, in sizes alone: its most coefficients, and its multiply-adds."""
        if start not in self._passes:
            maps = self.graph[start].maps
            pending = {start: maps and _Window(maps, (1, 1), (1, 1))}
            widest = work = 0
            while pending:
                number = max(pending)
                node, window = self.graph[number], pending.pop(number)
                size = window.maps[0] * math.prod(window.size) if window else node.size
                widest, work = max(widest, size), work + size * (_multiplications(node) + _PASS)
                window = _window_before(node, window)
                for source in node.inputs if number > self.base else ():
                    pending[source] = _union(pending.get(source, window), window)
            self._passes[start] = widest, work
        return self._passes[start]


def _is_one_to_one(layer: object) -> bool:
    return isinstance(layer, Scale) or (isinstance(layer, Gather) and layer.permutes)


def _multiplications(node: Node) -> int:
    return node.layer.multiplications if isinstance(node.layer, Linear) else 0


def _window_before(node: Node, window: _Window | None) -> _Window | None:
    """The window on a node's inputs, or None for whole rows."""
    layer = node.layer.taps if isinstance(node.layer, MaxPool) else node.layer
    if window is None or isinstance(layer, Scale | Sum | Nonlinear):
        return window
    if not isinstance(layer, Geometry) or layer.after != window.maps:
        return None
    height, width = layer.read_by(window.size)
    step = (window.step[0] * layer.stride[0], window.step[1] * layer.stride[1])
    return _Window(layer.before, step, (height, width)) if height * width < math.prod(layer.before[1:]) else None


def _union(first: _Window | None, second: _Window | None) -> _Window | None:
    if first is None or second is None or first[:2] != second[:2]:
        return None
    return first._replace(size=(max(first.size[0], second.size[0]), max(first.size[1], second.size[1])))
