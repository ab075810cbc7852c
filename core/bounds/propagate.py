"""Linear bounds on a network's margins around one input.

Going forward, intervals give each neuron a cheap range. Only a neuron whose range takes in a bend of the next layer
gets a backward pass of its own, which substitutes lines for every earlier layer until it reaches the input.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from core.bounds.graph import Graph, evaluate
from core.bounds.linear import Convolution, Dense, Gather, Linear, Scale, Shift
from core.bounds.nonlinear import Nonlinear, Range, Substitution
from core.bounds.region import Region
from core.bounds.rows import Rows, add, coefficients, dense, single_neurons

_CHUNK = 2**19
"""The most coefficients in one tensor. It was the quickest power of two on the sample networks, on a CPU."""
_WIDENING = 1 + 2**-17
"""Every bound on a change is widened by 128 roundings of float32, for the arithmetic of the proof itself."""
_ROUNDING = 2**-22
"""The model's own error in a value, as a share of the sum of its terms' sizes: four roundings of float32."""


def substitute(
    graph: Graph,
    lines: dict[int, Substitution],
    rows: Rows,
    start: int,
    stop: int,
    visit: Callable[[int, Rows], None] | None = None,
) -> tuple[Rows, Tensor]:
    """Rows B on node `stop` and a constant c (R,) with rows·δ_start ≤ B·δ_stop + c. Every path must pass `stop`."""
    pending = {start: rows}
    constant = coefficients(rows).new_zeros(len(coefficients(rows)))
    while (number := max(pending)) != stop:
        rows, node = pending.pop(number), graph[number]
        if visit:
            visit(number, rows)
        if isinstance(node.layer, Linear):
            parts = node.layer.back(rows)
        else:
            parts, more = lines[number](rows)
            constant += more
        for source, part in zip(node.inputs, parts, strict=False):
            pending[source] = add(pending[source], part) if source in pending else part
    return pending[stop], constant


class Plan:
    """What is the same for every input: where backward passes end, and how large they grow."""

    def __init__(self, graph: Graph, x: Tensor) -> None:
        self.graph = graph
        uses = Counter(number for node in graph for number in node.inputs)
        self.base = 0
        """The last node that is only the input, reordered and rescaled."""
        while self.base + 1 < len(graph) and uses[self.base] == 1 and _is_one_to_one(graph[self.base + 1].layer):
            self.base += 1
        self.exact_in_box = set(range(self.base + 1))
        """Nodes whose intervals cannot be narrowed in L∞."""
        for number, node in enumerate(graph):
            mixes = isinstance(node.layer, Convolution | Dense) and node.inputs == (self.base,)
            if mixes or (isinstance(node.layer, Scale | Gather | Shift) and node.inputs[0] in self.exact_in_box):
                self.exact_in_box.add(number)

        ranges = [Range(value, value, value) for value in evaluate(graph, x)]
        lines: dict[int, Substitution] = {}
        self.widest: dict[int, int] = {}
        """For the logits and each watched node, the most coefficients that one of its rows has at any layer."""
        self.work: dict[int, float] = {}
        """For the same nodes, the multiply-adds of one row's backward pass."""
        for number, node in enumerate(graph):
            if isinstance(node.layer, Nonlinear):
                lines[number] = node.layer.relax(*(ranges[source] for source in node.inputs))
                for place in node.layer.watched:
                    if node.inputs[place] > self.base:
                        self._measure(lines, node.inputs[place], x.device)
        self.is_linear = not lines

    def _measure(self, lines: dict[int, Substitution], start: int, device: torch.device) -> None:
        sizes: list[tuple[int, int]] = []

        def visit(number: int, rows: Rows) -> None:
            sizes.append((coefficients(rows).numel(), getattr(self.graph[number].layer, "multiplications", 0)))

        node, first = self.graph[start], torch.zeros(1, dtype=torch.long, device=device)
        rows = single_neurons(first, first + 1.0, node.size, node.maps)
        visit(0, substitute(self.graph, lines, rows, start, self.base, visit)[0])
        self.widest[start] = max(size for size, _ in sizes)
        self.work[start] = sum(size * (products + PASS) for size, products in sizes)


PASS = 40
"""Moving one coefficient through a layer takes about as long as this many multiply-adds of a matrix product."""


def _is_one_to_one(layer: object) -> bool:
    return isinstance(layer, Scale) or (isinstance(layer, Gather) and layer.permutes)


@dataclass(frozen=True)
class Margins:
    """Within the region that they were made for, each rival's logit gains at most rows·δ + constant on the class."""

    rows: Tensor
    constant: Tensor
    lead: Tensor
    """(R,): the class's lead over each rival at the unchanged input, less what rounding could take from it."""

    def loss(self, region: Region) -> float:
        """The largest share of a lead that can be lost in their region, or in a smaller one. Below 1 is a proof."""
        lost = (region.gain(self.rows, exact=True).double() + self.constant) * _WIDENING
        shares = torch.where(self.lead > 0, lost / self.lead, torch.inf)
        return float(shares.nan_to_num(torch.inf, torch.inf).max())


class Propagation:
    """Bounds around one input, for the lead of the class `own` over each of `rivals` (R,)."""

    def __init__(self, plan: Plan, x: Tensor, own: int, rivals: Tensor) -> None:
        self.plan, self.graph, self.own, self.rivals = plan, plan.graph, own, rivals
        self.centres = evaluate(self.graph, x)
        self.lead = self.centres[-1][own] - self.centres[-1][rivals]
        self.errors = {number: self._error(number) for number in range(1, len(self.graph))}

    def _error(self, number: int) -> Tensor | None:
        """(n,): how far the model's float32 arithmetic may put this layer from its true values."""
        node = self.graph[number]
        if not isinstance(node.layer, Linear):
            return (_ROUNDING * self.centres[number].abs()).float()
        if not node.layer.rounds:
            return None
        terms = node.layer.spread(*(self.centres[source].abs().float() for source in node.inputs))
        return _ROUNDING * (terms if node.bias is None else terms + node.bias.abs().float())

    def bound(
        self, region: Region, outer: list[Range] | None = None, *, cheap: bool = False
    ) -> tuple[Margins, list[Range]]:
        """The margins and every node's range. `outer` are ranges over a larger region; `cheap` uses intervals alone."""
        x = self.centres[0]
        ranges = [Range(x, x - region.scale * region.down, x + region.scale * region.up)]
        lines: dict[int, Substitution] = {}
        settled = set(self.plan.exact_in_box if region.norm == "inf" else range(self.plan.base + 1))
        for node in self.graph[1 : self.plan.base + 1]:
            assert isinstance(node.layer, Gather | Scale)
            region = region.after(node.layer)
        for number, node in enumerate(self.graph[1:], 1):
            if isinstance(node.layer, Nonlinear):
                for source in (node.inputs[place] for place in node.layer.watched):
                    if not cheap and source not in settled:
                        self._narrow(source, node.layer, ranges[source], lines, region)
                lines[number] = node.layer.relax(*(ranges[source] for source in node.inputs))
            low, high = self._interval(number, ranges)
            if outer:
                low, high = low.maximum(outer[number].low), high.minimum(outer[number].high)
            ranges.append(Range(self.centres[number], low, high))
        return self._margins(lines), ranges

    def _interval(self, number: int, ranges: list[Range]) -> tuple[Tensor, Tensor]:
        node, centre = self.graph[number], self.centres[number]
        inputs = [ranges[source] for source in node.inputs]
        if isinstance(node.layer, Nonlinear):
            return node.layer.extremes(*inputs)
        assert isinstance(node.layer, Linear)
        middle = centre + node.layer.apply(*(((span.low + span.high) / 2 - span.centre).float() for span in inputs))
        radius = node.layer.spread(*(((span.high - span.low) / 2).float() for span in inputs)) * _WIDENING
        return (middle - radius).minimum(centre), (middle + radius).maximum(centre)

    def _narrow(
        self, number: int, user: Nonlinear, span: Range, lines: dict[int, Substitution], region: Region
    ) -> None:
        """Narrow `span` in place. The side that faces zero goes first, since it may show that there is no bend."""
        node = self.graph[number]
        towards_zero = torch.where(span.centre > 0, -1.0, 1.0)
        for signs in (towards_zero, -towards_zero):
            neurons = user.bends(span).nonzero()[:, 0]
            if not len(neurons):
                return
            changes = []
            for part in neurons.split(max(1, _CHUNK // self.plan.widest[number])):
                rows = single_neurons(part, signs[part], node.size, node.maps)
                rows, constant = substitute(self.graph, lines, rows, number, self.plan.base)
                changes.append(region.gain(rows) + constant)
            change = torch.cat(changes).nan_to_num(torch.inf, torch.inf, torch.inf).clamp_min(0) * _WIDENING
            centre, upwards = span.centre[neurons], signs[neurons] > 0
            span.high[neurons] = span.high[neurons].minimum(torch.where(upwards, centre + change, torch.inf))
            span.low[neurons] = span.low[neurons].maximum(torch.where(upwards, -torch.inf, centre - change))

    def _margins(self, lines: dict[int, Substitution]) -> Margins:
        size = max(1, 4 * _CHUNK // max(node.size for node in self.graph))
        parts = [self._against(rivals, lines) for rivals in self.rivals.split(size)]
        rows, constant, error = (torch.cat(values) for values in zip(*parts, strict=True))
        return Margins(rows, constant, self.lead - error)

    def _against(self, rivals: Tensor, lines: dict[int, Substitution]) -> tuple[Tensor, Tensor, Tensor]:
        error = torch.zeros(len(rivals), device=rivals.device)

        def visit(number: int, rows: Rows) -> None:
            if (own_error := self.errors[number]) is not None:
                error.add_(dense(rows).abs() @ own_error)

        gaps = dense(single_neurons(rivals, error + 1, self.graph[-1].size, None))
        gaps[:, self.own] -= 1
        rows, constant = substitute(self.graph, lines, gaps, len(self.graph) - 1, 0, visit)
        return dense(rows), constant, error
