"""Max-pooling, together with a ReLU next to it, enclosed as one layer.

A window's k pixels are its taps. Tensors of shape (k, n) hold the taps of each of the n windows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from core.bounds.linear import Geometry, dilated
from core.bounds.nonlinear import Nonlinear, Range, Substitution
from core.bounds.rows import Pair, Rows, Windows, beside, coefficients, dot, single_neurons

FAR = 1e30
"""Stands for infinity, as in the padding of a max-pool, so that differences stay defined."""
_MOST_TAPS = 16
"""A closer upper plane costs a backward pass a tap, which windows larger than 4 × 4 go without."""
# These four shape the planes and have no bearing on soundness. They were the best of a few values, by the bounds and
# the times on seven images and four networks with max-pooling.
_SOFTNESS = 0.025
"""The lower plane blends the taps whose midpoints are within about this share of the leader's range."""
_SHARING = 0.8
"""How far the upper plane's first slope moves from the tap that can be highest to all that can win."""
_PLANES = 3
"""How many upper planes are tried for each window."""
_STEP = 0.6
"""How far each moves from the last, as a share of the step that would be right for a window of two taps."""

LargestChange = Callable[[Callable[[slice], Rows], int], Tensor]
"""Bounds rows·δ from above, on a pool's input. It takes a maker of any slice of the rows, and their number."""


@dataclass
class Taps(Geometry):
    kernel: Pair
    dilation: Pair
    device: torch.device

    @property
    def reach(self) -> Pair:
        return dilated(self.kernel, self.dilation)

    @cached_property
    def _sources(self) -> Tensor:
        """(k, n): each tap's place in the input, counted from 1. Padding is 0."""
        places = self.padded(torch.arange(1, math.prod(self.before) + 1, device=self.device))[0]
        windows = places.unfold(1, self.reach[0], self.stride[0]).unfold(2, self.reach[1], self.stride[1])
        return windows[..., :: self.dilation[0], :: self.dilation[1]].flatten(3).flatten(0, 2).T.contiguous()

    def of(self, x: Tensor) -> Tensor:
        return functional.pad(x, (1, 0), value=-FAR).index_select(0, self._sources.flatten()).view_as(self._sources)

    def marked(self, marks: Tensor) -> Tensor:
        """Which values of the input are one of the marked taps."""
        hits = marks.new_zeros(math.prod(self.before) + 1)
        return hits.index_fill_(0, (self._sources * marks).flatten(), True)[1:]

    def unrolled(self, table: Tensor) -> Tensor:
        """A (k, n) table as flat maps (C, H·kh, W·kw), in which the windows lie side by side."""
        return table.view(*self.kernel, *self.after).permute(2, 3, 0, 4, 1).flatten()

    def back(self, rows: Rows, slope: Tensor, more_slope: Tensor) -> Rows:
        """Rows on the input, from unrolled slopes. Positive coefficients get the sum of both."""
        channels, height, width = self.after
        down, across = self.kernel
        values = rows.values if isinstance(rows, Windows) else rows.reshape(-1, *self.after)
        values = functional.interpolate(values, scale_factor=self.kernel)
        if isinstance(rows, Windows):
            copies: Rows = replace(
                rows,
                values=values,
                maps=(channels, height * down, width * across),
                step=(rows.step[0] * down, rows.step[1] * across),
                start=(rows.start[0] * down, rows.start[1] * across),
            )
        else:
            copies = values.flatten(1)
        each = coefficients(copies)
        moved = each.clamp_min(0).mul_(beside(copies, more_slope)).addcmul_(each, beside(copies, slope))
        return self.place(rows, self._overlaid(moved.reshape(values.shape)), inside=True)

    def _overlaid(self, unrolled: Tensor) -> Tensor:
        """Move windows (R, C, h·kh, w·kw) that lie side by side to where they read, and add what overlaps."""
        if (self.stride, self.dilation) == (self.kernel, (1, 1)):
            return unrolled
        height, width = self.read_by([unrolled.shape[2 + axis] // self.kernel[axis] for axis in (0, 1)])
        total = unrolled.new_zeros(len(unrolled), height, width, unrolled.shape[1]).permute(0, 3, 1, 2)
        windows = total.unfold(2, self.reach[0], self.stride[0]).unfold(3, self.reach[1], self.stride[1])
        for y, x in product(*map(range, self.kernel)):
            tap = unrolled[:, :, y :: self.kernel[0], x :: self.kernel[1]]
            windows[..., y * self.dilation[0], x * self.dilation[1]].add_(tap)
        return total

    def single_windows(self, windows: Tensor, weights: Tensor) -> Rows:
        """For each r, the function that weighs the taps of windows[r] by weights[r] (k,)."""
        rows = single_neurons(windows, weights[:, 0], math.prod(self.after), self.after)
        values = weights.new_zeros(len(windows), *self.reach, self.after[0]).permute(0, 3, 1, 2)
        taps = values[..., :: self.dilation[0], :: self.dilation[1]]
        channels = windows // math.prod(self.after[1:])
        taps[torch.arange(len(windows), device=self.device), channels] = weights.view(-1, *self.kernel)
        return self.place(rows, values, inside=True)


@dataclass
class MaxPool(Nonlinear):
    taps: Taps
    floor: float = -FAR
    """0 if a ReLU comes before or after the pool."""

    def apply(self, *values: Tensor) -> Tensor:
        return self.taps.of(values[0]).amax(0).clamp_min(self.floor)

    def extremes(self, *ranges: Range) -> tuple[Tensor, Tensor]:
        return self.apply(ranges[0].low), self.apply(ranges[0].high)

    def bends(self, span: Range) -> Tensor:
        _, contends, constant = self._contest(self.taps.of(span.low), self.taps.of(span.high))
        return self.taps.marked(contends & (contends.sum(0) + constant > 1))

    def leads(self, span: Range) -> Tensor:
        centre = self.taps.of(span.centre)
        return self.taps.marked(centre >= centre.amax(0).clamp_min(self.floor))

    def _contest(self, low: Tensor, high: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The least that each maximum is, the taps (k, n) that can exceed that, and where they might all fall short."""
        least = low.amax(0).clamp_min(self.floor)
        contends = high > least
        return least, contends, ~(contends & (low >= least)).any(0)

    def relax(self, *ranges: Range, largest_change: LargestChange | None = None) -> Substitution:
        """Planes of slopes (k, n) and a height (n,) at the unchanged input."""
        taps = Range(*(self.taps.of(value) for value in ranges[0]))
        lower_slope, lower = self._below(taps)
        upper_slope, upper = self._above(taps)
        if largest_change and len(taps.low) <= _MOST_TAPS:
            upper_slope, upper = self._closer_above(taps, upper_slope, upper, largest_change)
        slope, more_slope = (self.taps.unrolled(table.float()) for table in (lower_slope, upper_slope - lower_slope))
        offset, more_offset = (lower - self.apply(ranges[0].centre)).float(), (upper - lower).float()

        def substitute(rows: Rows) -> tuple[list[Rows], Tensor]:
            rows = self.taps.accept(rows)
            values = coefficients(rows)
            constant = dot(values, beside(rows, offset)) + dot(values.clamp_min(0), beside(rows, more_offset))
            return [self.taps.back(rows, slope, more_slope)], constant

        return substitute

    def _below(self, taps: Range) -> tuple[Tensor, Tensor]:
        """Any average of the taps is at most their maximum, and so is the floor."""
        middle, width = (taps.low + taps.high) / 2, taps.high - taps.low
        behind = (middle - middle.amax(0)) / (_SOFTNESS * width.amax(0) + 1e-30)
        # Tiny weights would become subnormal numbers, which are slow.
        weights = behind.clamp_min(-10).exp() * ((behind > -10) & (taps.high >= taps.low.amax(0)))
        slope = weights / weights.sum(0)
        above_floor = (slope * taps.lower_aim).sum(0) > self.floor
        return slope * above_floor, torch.where(above_floor, (slope * taps.centre).sum(0), self.floor)

    def _above(self, taps: Range) -> tuple[Tensor, Tensor]:
        """max(x) ≤ t + Σ ReLU(xᵢ − t) for any t, with the chord of each ReLU. t is what the runner-up can reach."""
        least = taps.low.amax(0, keepdim=True).clamp_min(self.floor)
        others = taps.high.scatter(0, taps.high.max(0, keepdim=True).indices, -FAR)
        level = others.amax(0, keepdim=True).maximum(least)
        slope = torch.where(taps.high > level, (taps.high - level) / (taps.high - taps.low), 0)
        return slope, level[0] + (slope * (taps.centre - taps.low)).sum(0)

    def _closer_above(
        self, taps: Range, slope: Tensor, height: Tensor, largest_change: LargestChange
    ) -> tuple[Tensor, Tensor]:
        """For any slopes s, max(x) ≤ s·x + maxᵢ sup(xᵢ − s·x), and a backward pass bounds each of those.

        Neighbouring pixels move together, so xᵢ − s·x has a far narrower range than the pixels' own ranges suggest.
        """
        least, contends, constant = self._contest(taps.low, taps.high)
        contested = contends.sum(0) > 1
        excess = (taps.high - least).clamp_min(0)
        steepest = torch.where(contends, excess / (taps.high - taps.low), 0).amax(0)
        shared = slope.lerp(steepest * excess.square() / excess.square().sum(0).clamp_min(1e-300), _SHARING).float()
        # The last candidate is the constant.
        candidates = torch.cat([contends, constant[None]]) & contested
        centres, aim = torch.cat([taps.centre, least[None]]), taps.upper_aim - taps.centre
        for _ in range(_PLANES):
            change = self._changes(shared, candidates, largest_change)
            tops = torch.where(candidates, centres + change, -FAR)
            closer = tops.amax(0)
            better = contested & (closer + (shared * aim).sum(0) < height + (slope * aim).sum(0))
            slope, height = torch.where(better, shared, slope), torch.where(better, closer, height)
            shared = _levelled(shared, tops, change, candidates)
        return slope, height

    def _changes(self, slope: Tensor, candidates: Tensor, largest_change: LargestChange) -> Tensor:
        """(k + 1, n): at least the largest δᵢ − s·δ of each marked candidate. The constant's δᵢ is 0."""
        windows, places = candidates.T.nonzero().T
        weights = torch.eye(len(slope) + 1, len(slope), device=slope.device)[places] - slope.T[windows]
        change = largest_change(lambda part: self.taps.single_windows(windows[part], weights[part]), len(windows))
        return change.new_zeros(candidates.shape).index_put_((places, windows), change)


def _levelled(slope: Tensor, tops: Tensor, change: Tensor, candidates: Tensor) -> Tensor:
    """Slopes (k, n) moved towards the candidates whose `tops` (k + 1, n) hold the plane up, which lowers those tops.

    The constant's share is what the slopes leave of 1.
    """
    shares = torch.cat([slope, 1 - slope.sum(0, keepdim=True)]).clamp_min(0)
    shares = functional.normalize(shares * candidates, p=1, dim=0)
    above = (tops - (shares * tops).sum(0)) * candidates
    moved = shares + _STEP * above * (1 - shares) / change.clamp_min(1e-20)
    return functional.normalize(moved.clamp_min(0), p=1, dim=0)[:-1].float()
