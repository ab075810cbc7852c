"""Linear bounds on a network's margins around one input.

Going forward, intervals give each neuron a cheap range. Only a neuron whose range takes in a bend of the next layer
gets a backward pass of its own, which substitutes lines for every earlier layer until it reaches the input.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from core.bounds.graph import Graph, Node, evaluate
from core.bounds.linear import Gather, Linear, Scale
from core.bounds.margins import WIDENING, Margins, loss_by_cases, widened
from core.bounds.nonlinear import Nonlinear, Range, Rectifier, Substitution
from core.bounds.plan import Plan
from core.bounds.pooling import FAR, MaxPool
from core.bounds.region import Region
from core.bounds.rows import Rows, add, coefficients, dense, single_neurons

Effort = Literal["intervals", "full", "estimate"]
"""Where ranges come from: intervals alone, backward passes, or a sample of those. An estimate proves nothing."""

_SAMPLE = 32
"""Neurons a layer, for an estimate."""
_CHUNK = 2**20
"""The most coefficients in one tensor, which is 4 MB. Half and twice that were no faster on a CPU."""
_CLOSEST = 9
"""How many rivals may be taken case by case, which is all of them with ten classes."""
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
    """Rows B on node `stop` and a constant c (R,) with rows·δ_start ≤ B·δ_stop + c.

    If a path goes round `stop`, what it carries is left out.
    """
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


class Propagation:
    """Bounds around one input, for the lead of the class `own` over each of `rivals` (R,)."""

    def __init__(self, plan: Plan, x: Tensor, own: int, rivals: Tensor) -> None:
        self.plan, self.graph, self.own, self.rivals = plan, plan.graph, own, rivals
        self.centres = evaluate(self.graph, x.double())
        self.lead = self._leads(rivals)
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

    def tangent(self, region: Region) -> Margins:
        """The margins at the unchanged input. They hold everywhere if the network is linear."""
        return self._margins(self._relax(region.within(0), None, "intervals")[0])

    def loss(
        self, region: Region, outer: list[Range] | None = None, effort: Effort = "full"
    ) -> tuple[float, list[Range]]:
        """The largest share of a lead that a change in the region can take, and every node's range. Below 1 is a proof.

        `outer` are the ranges over a larger region.
        """
        lines, ranges = self._relax(region, outer, effort)
        losses = self._margins(lines).losses(region)
        last = max(lines, default=0)
        layer = self.graph[last].layer
        if effort == "intervals" or not (isinstance(layer, Rectifier) and layer.is_relu):
            return float(losses.max()), ranges
        losses, closest = losses.topk(min(len(losses), _CLOSEST + 1))
        rivals = self.rivals[closest[:_CLOSEST]]

        def losses_with(places: Tensor, substitution: Substitution) -> Tensor:
            return self._against(rivals[places], lines | {last: substitution}).losses(region)

        weights = (self._weights_on(last, rivals) / self._leads(rivals)[:, None]).float()
        # Beside the work on max-pooling, more rounds cost little.
        rounds = 16 if self.plan.pools else 2
        span = ranges[self.graph[last].inputs[0]]
        loss = loss_by_cases(losses[:_CLOSEST], weights, span, lines[last], losses_with, rounds)
        return max([loss, *losses[_CLOSEST:].tolist()]), ranges

    def _relax(
        self, region: Region, outer: list[Range] | None, effort: Effort
    ) -> tuple[dict[int, Substitution], list[Range]]:
        x = self.centres[0]
        ranges = [Range(x, x - region.scale * region.down, x + region.scale * region.up)]
        lines: dict[int, Substitution] = {}
        for node in self.graph[1 : self.plan.base + 1]:
            assert isinstance(node.layer, Gather | Scale)
            region = region.after(node.layer)
        for number, node in enumerate(self.graph[1:], 1):
            if isinstance(node.layer, Nonlinear):
                for source in node.inputs:
                    if effort != "intervals" and not self.plan.is_exact(source, region.norm):
                        narrow = self._narrow if effort == "full" else self._guess_narrower
                        narrow(source, node.layer, ranges[source], lines, region)
                if isinstance(node.layer, MaxPool) and effort == "full":
                    bound = partial(self._largest_change, node.inputs[0], self.plan.widest(number), lines, region)
                    lines[number] = node.layer.relax(ranges[node.inputs[0]], largest_change=bound)
                else:
                    lines[number] = node.layer.relax(*(ranges[source] for source in node.inputs))
            low, high = self._interval(number, ranges)
            # Intervals overflow in a deep network, and a NaN would pass for a range with no bend in it.
            low, high = low.nan_to_num(-FAR, -FAR, -FAR), high.nan_to_num(FAR, FAR, FAR)
            if outer:
                low, high = low.maximum(outer[number].low), high.minimum(outer[number].high)
            ranges.append(Range(self.centres[number], low, high))
        return lines, ranges

    def _interval(self, number: int, ranges: list[Range]) -> tuple[Tensor, Tensor]:
        node, centre = self.graph[number], self.centres[number]
        inputs = [ranges[source] for source in node.inputs]
        if isinstance(node.layer, Nonlinear):
            return node.layer.extremes(*inputs)
        assert isinstance(node.layer, Linear)
        middle = centre + node.layer.apply(*(((span.low + span.high) / 2 - span.centre).float() for span in inputs))
        radius = node.layer.spread(*(((span.high - span.low) / 2).float() for span in inputs)) * WIDENING
        return (middle - radius).minimum(centre), (middle + radius).maximum(centre)

    def _narrow(
        self, number: int, user: Nonlinear, span: Range, lines: dict[int, Substitution], region: Region
    ) -> None:
        """Narrow `span` in place, one end at a time, since the first may show that there is no bend."""
        first = torch.where(user.leads(span), -1.0, 1.0)
        for signs in (first, -first):
            neurons = user.bends(span).nonzero()[:, 0]
            if not len(neurons):
                return
            signs = signs[neurons]
            make = partial(_some_neurons, self.graph[number], neurons, signs)
            change = self._largest_change(number, self.plan.widest(number), lines, region, make, len(neurons))
            centre, change = span.centre[neurons], change.clamp_min(0)
            span.high[neurons] = span.high[neurons].minimum(torch.where(signs > 0, centre + change, torch.inf))
            span.low[neurons] = span.low[neurons].maximum(torch.where(signs > 0, -torch.inf, centre - change))

    def _guess_narrower(
        self, number: int, user: Nonlinear, span: Range, lines: dict[int, Substitution], region: Region
    ) -> None:
        """Shrink all of `span` as much as backward passes shrink a sample of it. The result need not hold."""
        bending = user.bends(span).nonzero()[:, 0]
        if len(bending) <= 4 * _SAMPLE:
            self._narrow(number, user, span, lines, region)
            return
        neurons = bending[torch.linspace(0, len(bending) - 1, _SAMPLE, device=bending.device).long()]
        signs = region.scale.new_tensor([1, -1]).repeat_interleave(_SAMPLE)
        make = partial(_some_neurons, self.graph[number], neurons.repeat(2), signs)
        widths = self._largest_change(number, self.plan.widest(number), lines, region, make, 2 * _SAMPLE)
        share = (widths.sum() / (span.high - span.low)[neurons].sum()).clamp(0, 1)
        span.low.lerp_(span.centre, 1 - share)
        span.high.lerp_(span.centre, 1 - share)

    def _largest_change(
        self,
        start: int,
        width: int,
        lines: dict[int, Substitution],
        region: Region,
        make: Callable[[slice], Rows],
        count: int,
    ) -> Tensor:
        """(count,): at least the largest rows·δ on node `start`. They are made and bounded a slice at a time."""
        change, size = region.scale.new_empty(count), max(1, _CHUNK // width)
        for part in (slice(first, first + size) for first in range(0, count, size)):
            rows, constant = substitute(self.graph, lines, make(part), start, self.plan.base)
            change[part] = widened(region.gain(rows), constant)
        return change.nan_to_num(torch.inf, torch.inf, torch.inf)

    def _leads(self, rivals: Tensor) -> Tensor:
        return self.centres[-1][self.own] - self.centres[-1][rivals]

    def _gaps(self, rivals: Tensor) -> Tensor:
        """(R, K): each rival's logit less the class's."""
        gaps = functional.one_hot(rivals, self.graph[-1].size).float()
        gaps[:, self.own] -= 1
        return gaps

    def _weights_on(self, last: int, rivals: Tensor) -> Tensor:
        """(R, n): the gaps' coefficients on the last layer that is not linear."""
        return dense(substitute(self.graph, {}, self._gaps(rivals), len(self.graph) - 1, last)[0])

    def _margins(self, lines: dict[int, Substitution]) -> Margins:
        size = max(1, 2 * _CHUNK // max(node.size for node in self.graph))
        parts = [self._against(rivals, lines) for rivals in self.rivals.split(size)]
        return Margins(*(torch.cat(values) for values in zip(*parts, strict=True)))

    def _against(self, rivals: Tensor, lines: dict[int, Substitution]) -> Margins:
        error = torch.zeros(len(rivals), device=rivals.device)

        def visit(number: int, rows: Rows) -> None:
            if (own_error := self.errors[number]) is not None:
                error.add_(dense(rows).abs() @ own_error)

        rows, constant = substitute(self.graph, lines, self._gaps(rivals), len(self.graph) - 1, 0, visit)
        return Margins(dense(rows), constant, self._leads(rivals) - error)


def _some_neurons(node: Node, neurons: Tensor, signs: Tensor, part: slice) -> Rows:
    return single_neurons(neurons[part], signs[part], node.size, node.maps)
