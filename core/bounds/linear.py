"""Layers of the form y = W·x + bias. Values are flat, and each layer knows the shapes that it needs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from core.bounds.rows import Maps, Pair, Rows, Windows, beside, coefficients, dense, pad, with_coefficients


class Linear(ABC):
    rounds = True
    """False for layers that only move values."""
    multiplications = 0
    """Multiply-adds for each coefficient that goes back through the layer."""

    @abstractmethod
    def apply(self, *values: Tensor) -> Tensor:
        """W·x, in the precision of x."""

    def spread(self, *values: Tensor) -> Tensor:
        """|W|·x. Layers with negative weights override it."""
        return self.apply(*values)

    @abstractmethod
    def back(self, rows: Rows) -> list[Rows]:
        """rows·W, for each input. It may not overwrite `rows`."""


@dataclass
class Scale(Linear):
    """A factor for each value, in float64."""

    factor: Tensor

    def __post_init__(self) -> None:
        self.single = self.factor.float()
        self.by_channel: dict[int, Tensor | None] = {}

    def apply(self, *values: Tensor) -> Tensor:
        return values[0] * self.factor.to(values[0].dtype)

    def spread(self, *values: Tensor) -> Tensor:
        return values[0] * self.single.abs()

    def back(self, rows: Rows) -> list[Rows]:
        factor = self._of_channels(rows.maps[0]) if isinstance(rows, Windows) else None
        return [with_coefficients(rows, coefficients(rows) * (beside(rows, self.single) if factor is None else factor))]

    def _of_channels(self, channels: int) -> Tensor | None:
        """(C, 1, 1), if the factor is the same all over each map."""
        if channels not in self.by_channel:
            maps = self.single.view(channels, 1, -1)
            self.by_channel[channels] = maps[..., :1].clone() if (maps == maps[..., :1]).all() else None
        return self.by_channel[channels]


@dataclass
class Sum(Linear):
    weights: tuple[float, ...]

    def apply(self, *values: Tensor) -> Tensor:
        return torch.stack([weight * value for weight, value in zip(self.weights, values, strict=True)]).sum(0)

    def spread(self, *values: Tensor) -> Tensor:
        return Sum(tuple(map(abs, self.weights))).apply(*values)

    def back(self, rows: Rows) -> list[Rows]:
        return [
            rows if weight == 1 else with_coefficients(rows, coefficients(rows) * weight) for weight in self.weights
        ]


@dataclass
class Gather(Linear):
    """y[i] = x[sources[i]], or zero where sources[i] is `size`, the length of x."""

    sources: Tensor
    size: int
    rounds = False

    def __post_init__(self) -> None:
        self.permutes = len(self.sources) == self.size and bool(
            (self.sources.bincount()[: self.size] == 1).sum() == self.size
        )

    def apply(self, *values: Tensor) -> Tensor:
        return functional.pad(values[0], (0, 1))[self.sources]

    def back(self, rows: Rows) -> list[Rows]:
        values = dense(rows)
        total = values.new_zeros(len(values), self.size + 1)
        return [total.scatter_add_(1, self.sources.expand_as(values), values)[:, :-1]]


@dataclass
class Dense(Linear):
    """x (b, m, k) times `weight` (b, k, n)."""

    weight: Tensor

    def __post_init__(self) -> None:
        self.absolute = self.weight.abs()
        self.multiplications = self.weight.shape[1]

    def apply(self, *values: Tensor) -> Tensor:
        return self._times(values[0], self.weight)

    def spread(self, *values: Tensor) -> Tensor:
        return self._times(values[0], self.absolute)

    def back(self, rows: Rows) -> list[Rows]:
        values = dense(rows)
        values = values.reshape(len(values), len(self.weight), -1, self.weight.shape[2])
        return [torch.einsum("rbmn,bkn->rbmk", values, self.weight).flatten(1)]

    @staticmethod
    def _times(x: Tensor, weight: Tensor) -> Tensor:
        return (x.view(len(weight), -1, weight.shape[1]) @ weight.to(x.dtype)).flatten()


@dataclass
class Sliding(Linear):
    """Output pixel p reads the input from pixel p · stride − padding on. Outside the input lie zeros."""

    before: Maps
    after: Maps
    stride: Pair
    padding: Pair

    @abstractmethod
    def transposed(self, values: Tensor) -> Tensor:
        """Coefficients (R, C, h, w) on outputs, as coefficients on all the pixels that those read."""

    def padded(self, x: Tensor, reach: Pair) -> Tensor:
        """(1, C, H, W): just the pixels that are read, if each output reads `reach` of them."""
        height, width = ((self.after[1 + axis] - 1) * self.stride[axis] + reach[axis] for axis in (0, 1))
        top, left = self.padding
        return pad(x.view(1, *self.before), (left, width - left - self.before[2], top, height - top - self.before[1]))

    def back(self, rows: Rows) -> list[Rows]:
        if isinstance(rows, Windows) and rows.maps == self.after:
            return [self._back_in_windows(rows)]
        values = self.transposed(dense(rows).reshape(-1, *self.after))
        top, left = self.padding
        margins = (-left, self.before[2] + left - values.shape[3], -top, self.before[1] + top - values.shape[2])
        return [pad(values, margins).flatten(1)]

    def _back_in_windows(self, rows: Windows) -> Rows:
        moved = replace(
            rows,
            values=self.transposed(rows.values),
            maps=self.before,
            step=(rows.step[0] * self.stride[0], rows.step[1] * self.stride[1]),
            start=(rows.start[0] * self.stride[0] - self.padding[0], rows.start[1] * self.stride[1] - self.padding[1]),
        )
        if max(moved.margins()) > 0:
            moved = replace(moved, values=moved.values * moved.cut(moved.values.new_ones(1, *self.before[1:])))
        return dense(moved) if math.prod(moved.values.shape[1:]) >= math.prod(self.before) else moved


@dataclass
class Shift(Sliding):
    """Each output is one pixel of the input: padding, cropping, or one tap of a pooling window."""

    rounds = False

    def apply(self, *values: Tensor) -> Tensor:
        return self.padded(values[0], (1, 1))[..., :: self.stride[0], :: self.stride[1]].flatten()

    def transposed(self, values: Tensor) -> Tensor:
        height, width = ((values.shape[2 + axis] - 1) * self.stride[axis] + 1 for axis in (0, 1))
        if (height, width) == values.shape[2:]:
            return values
        layout = torch.contiguous_format if values.is_contiguous() else torch.channels_last
        spaced = torch.empty((*values.shape[:2], height, width), device=values.device, memory_format=layout).zero_()
        spaced[..., :: self.stride[0], :: self.stride[1]] = values
        return spaced


@dataclass
class Convolution(Sliding):
    weight: Tensor
    dilation: Pair = (1, 1)
    groups: int = 1

    def __post_init__(self) -> None:
        self.absolute = self.weight.abs()
        self.multiplications = self.weight[0].numel()

    def apply(self, *values: Tensor) -> Tensor:
        return self._convolve(values[0], self.weight)

    def spread(self, *values: Tensor) -> Tensor:
        return self._convolve(values[0], self.absolute)

    def transposed(self, values: Tensor) -> Tensor:
        return functional.conv_transpose2d(values, self.weight, None, self.stride, 0, 0, self.groups, self.dilation)

    def _convolve(self, x: Tensor, weight: Tensor) -> Tensor:
        height, width = ((weight.shape[2 + axis] - 1) * self.dilation[axis] + 1 for axis in (0, 1))
        x = self.padded(x, (height, width))
        return functional.conv2d(x, weight.to(x.dtype), None, self.stride, 0, self.dilation, self.groups).flatten()


@dataclass
class Averaging(Linear):
    """Any linear `function` of a tensor of this shape that has no negative weight: a mean, a sum or a resize."""

    function: Callable[[Tensor], Tensor]
    shape: tuple[int, ...]

    def apply(self, *values: Tensor) -> Tensor:
        return self.function(values[0].view(self.shape)).flatten()

    def back(self, rows: Rows) -> list[Rows]:
        values = dense(rows)
        pull = torch.func.vjp(self.apply, values.new_zeros(math.prod(self.shape)))[1]
        return [torch.vmap(pull)(values)[0]]
