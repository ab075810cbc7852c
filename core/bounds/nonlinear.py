"""Layers that are not linear, and the straight lines that enclose each of them over a range of its inputs.

Everything is measured from the unchanged input: δ is a value less its value there. That keeps rounding errors in
proportion to the change, and takes every bias out of the bounds.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from core.bounds.rows import Rows, beside, coefficients, dot, with_coefficients

_OFF_MIDDLE = 0.125
"""Lines are fitted this share of a range from its middle, since a lower line matters most where values are low.

It has no bearing on soundness. It was the best of a few values, by the bounds on two images for each of ten networks.
"""


class Range(NamedTuple):
    """A layer's values (n,) at the unchanged input, and the least and the most that they can be, all in float64."""

    centre: Tensor
    low: Tensor
    high: Tensor

    @property
    def lower_aim(self) -> Tensor:
        """Where a line below the next layer should be closest to it."""
        return self.low.lerp(self.high, 0.5 - _OFF_MIDDLE)

    @property
    def upper_aim(self) -> Tensor:
        """The same for a line above."""
        return self.low.lerp(self.high, 0.5 + _OFF_MIDDLE)


Substitution = Callable[[Rows], tuple[list[Rows], Tensor]]
"""Turns rows A on a layer's δ into rows Bᵢ on its inputs' δᵢ and a constant c (R,), with A·δ ≤ Σ Bᵢ·δᵢ + c."""


class Nonlinear(ABC):
    @abstractmethod
    def apply(self, *values: Tensor) -> Tensor: ...

    @abstractmethod
    def extremes(self, *ranges: Range) -> tuple[Tensor, Tensor]:
        """The least and the most that each output can be."""

    @abstractmethod
    def relax(self, *ranges: Range) -> Substitution: ...

    def bends(self, span: Range) -> Tensor:
        """(n,) bool: where a narrower range of an input would give closer lines."""
        return span.low < span.high

    def leads(self, span: Range) -> Tensor:
        """(n,) bool: where the lower end of a range is likelier than the upper to show that there is no bend."""
        return span.centre > 0


class Lines:
    """lower_slope·δx + lower ≤ δy ≤ upper_slope·δx + upper."""

    def __init__(self, lower_slope: Tensor, lower: Tensor, upper_slope: Tensor, upper: Tensor) -> None:
        self.slope, self.offset = lower_slope.float(), lower.float()
        self.more_slope, self.more_offset = (upper_slope - lower_slope).float(), (upper - lower).float()

    def __call__(self, rows: Rows) -> tuple[list[Rows], Tensor]:
        values = coefficients(rows)
        positive = values.clamp_min(0)
        constant = dot(values, beside(rows, self.offset)) + dot(positive, beside(rows, self.more_offset))
        moved = positive.mul_(beside(rows, self.more_slope)).addcmul_(values, beside(rows, self.slope))
        return [with_coefficients(rows, moved)], constant


@dataclass
class Rectifier(Nonlinear):
    """x where it is positive, and leak·x elsewhere: ReLU, leaky ReLU, PReLU and the absolute value."""

    leak: Tensor | float = 0.0

    @property
    def is_relu(self) -> bool:
        return isinstance(self.leak, float) and self.leak == 0

    def apply(self, *values: Tensor) -> Tensor:
        return values[0].clamp_min(0) + self.leak * values[0].clamp_max(0)

    def extremes(self, *ranges: Range) -> tuple[Tensor, Tensor]:
        _, low, high = ranges[0]
        if self.is_relu:
            return low.clamp_min(0), high.clamp_min(0)
        least, most = self.apply(torch.stack([low, high, low.clamp_min(0).minimum(high)])).aminmax(dim=0)
        return least, most

    def bends(self, span: Range) -> Tensor:
        return (span.low < 0) & (span.high > 0)

    def relax(self, *ranges: Range) -> Substitution:
        """Above ReLU lies its chord. Below it lies whichever of 0 and x is higher at the aim."""
        centre, low, high = ranges[0]
        bends, active = self.bends(ranges[0]), centre.clamp_min(0)
        lower_slope = (ranges[0].lower_aim > 0).double()
        upper_slope = torch.where(bends, high / (high - low), lower_slope)
        lower = lower_slope * centre - active
        upper = torch.where(bends, upper_slope * (centre - low) - active, 0)
        if self.is_relu:
            return Lines(lower_slope, lower, upper_slope, upper)
        # The layer is leak·x + (1 − leak)·ReLU(x), so the lines swap where the leak is above 1.
        share = 1 - torch.as_tensor(self.leak, dtype=centre.dtype, device=centre.device)
        below = (self.leak + share * lower_slope, share * lower)
        above = (self.leak + share * upper_slope, share * upper)
        pairs = zip((*below, *above), (*above, *below), strict=True)
        return Lines(*(torch.where(share >= 0, kept, swapped) for kept, swapped in pairs))


class Product(Nonlinear):
    """a·b. With midpoints m and half-widths r, it is within r_a·r_b of m_b·a + m_a·b − m_a·m_b."""

    def apply(self, *values: Tensor) -> Tensor:
        return values[0] * values[1]

    def extremes(self, *ranges: Range) -> tuple[Tensor, Tensor]:
        least, most = torch.stack([a * b for a in ranges[0][1:] for b in ranges[1][1:]]).aminmax(dim=0)
        return least, most

    def relax(self, *ranges: Range) -> Substitution:
        a, b = ranges
        middle_a, middle_b = (a.low + a.high) / 2, (b.low + b.high) / 2
        offset = ((a.centre - middle_a) * (middle_b - b.centre)).float()
        error = ((a.high - a.low) * (b.high - b.low) / 4).float()

        def substitute(rows: Rows) -> tuple[list[Rows], Tensor]:
            values = coefficients(rows)
            moved = [with_coefficients(rows, values * beside(rows, slope.float())) for slope in (middle_b, middle_a)]
            return moved, dot(values, beside(rows, offset)) + dot(values.abs(), beside(rows, error))

        return substitute


@dataclass
class Curve(Nonlinear):
    """Any continuous function with |f″| ≤ `curvature` between its `kinks`.

    It is sampled on a grid that includes the kinks. Between points h apart it strays from their chord by at most
    curvature·h²/8, so a line that clears every point by that much clears the function.
    """

    function: Callable[[Tensor], Tensor]
    curvature: float = 0.0
    kinks: tuple[float, ...] = ()
    name: str = ""
    rises: bool = False
    """Whether it never falls."""
    tails: tuple[float, float] | None = None
    """(a, b), if also |f″(x)| ≤ a·exp(−b·|x|). It keeps the lines close where the function saturates."""

    def apply(self, *values: Tensor) -> Tensor:
        return self.function(values[0])

    def bends(self, span: Range) -> Tensor:
        if self.curvature:
            return span.low < span.high
        kinks = span.low.new_tensor(self.kinks)[:, None]
        return ((span.low < kinks) & (span.high > kinks)).any(0)

    def extremes(self, *ranges: Range) -> tuple[Tensor, Tensor]:
        if self.rises:
            return self.function(ranges[0].low), self.function(ranges[0].high)
        points, stray = self._grid(ranges[0])
        values = self.function(points)
        return (values - stray).amin(1), (values + stray).amax(1)

    def relax(self, *ranges: Range) -> Substitution:
        span = ranges[0]
        points, stray = self._grid(span)
        # The least gap gives a range of no width the function's own slope.
        centre, gap = span.centre[:, None], ((span.high - span.low) / 256).clamp_min(1e-9)
        rise, run = self.function(points) - self.function(centre), points - centre
        lower_slope = _slope_below(self.function, points, span.lower_aim, gap)
        upper_slope = -_slope_below(lambda x: -self.function(x), points, span.upper_aim, gap)
        lower, upper = (rise - lower_slope * run - stray).amin(1), (rise - upper_slope * run + stray).amax(1)
        return Lines(lower_slope[:, 0], lower, upper_slope[:, 0], upper)

    def _grid(self, span: Range) -> tuple[Tensor, Tensor]:
        """Points (n, g) in each range, and how far the function can stray on either side of each."""
        cells = 64 if self.curvature else 1
        low, high = span.low[:, None], span.high[:, None]
        even = low.lerp(high, torch.linspace(0, 1, cells + 1, dtype=low.dtype, device=low.device))
        points = torch.cat([even, low.new_tensor(self.kinks).clamp(low, high)], 1)
        step = (high - low) / cells
        if self.tails is None:
            return points, self.curvature * step**2 / 8
        nearby = self.tails[0] * (self.tails[1] * (step - points.abs())).clamp_max(0).exp()
        return points, nearby.clamp_max(self.curvature) * step**2 / 8


def _slope_below(function: Callable[[Tensor], Tensor], points: Tensor, aim: Tensor, gap: Tensor) -> Tensor:
    """(n, 1): the slope at `aim` (n,) of the function's lower hull over the points (n, g).

    It is a chord whose ends are at least `gap` from the aim, and each end moves in turn to where it touches.
    Soundness does not depend on the slope.
    """
    left, right = points.minimum((aim - gap)[:, None]), points.maximum((aim + gap)[:, None])
    at_left, at_right = function(left), function(right)
    x, y = right[:, :1], at_right[:, :1]
    for _ in range(3):
        end = ((y - at_left) / (x - left)).argmax(1, keepdim=True)
        slope, end = ((at_right - at_left.gather(1, end)) / (right - left.gather(1, end))).min(1, keepdim=True)
        x, y = right.gather(1, end), at_right.gather(1, end)
    return slope.nan_to_num(0, 0, 0)
