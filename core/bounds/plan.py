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
_OVERHEAD = 1e7
"""The same for the calls that one layer needs in one try, however small it is."""
_TRIES = 5
"""How many radii a search tries."""
_ROWS_A_NEURON = 1.0
"""Backward passes for each neuron that has a bend, over a whole search. A smooth curve needs two in every try."""
_SLOWDOWN = 3.5
"""How much longer a search took than this count of it, at the rate of a large matrix product."""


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
        total = _TRIES * (_OVERHEAD * len(self.graph) + (self.graph[-1].size + 20) * whole)
        for number, node in enumerate(self.graph):
            if not isinstance(node.layer, Nonlinear):
                continue
            smooth = isinstance(node.layer, Curve) and node.layer.curvature > 0
            rows = 2 * _TRIES if smooth else _ROWS_A_NEURON
            for source in node.inputs:
                if not self.is_exact(source, norm):
                    total += rows * self.graph[source].size * self._follow(source)[1]
            if isinstance(node.layer, MaxPool):
                total += _TRIES * node.size * self._follow(number)[1]
        return _SLOWDOWN * total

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
