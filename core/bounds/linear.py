"""Layers of the form y = W·x + bias. Values are flat, and each layer knows the shapes that it needs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from core.bounds.rows import Maps, Pair, Rows, Windows, beside, coefficients, dense, flat, pad, with_coefficients

_LARGEST_MATRIX = 400_000
"""On small windows a plain matrix product beats a convolution. They drew level near this size, on a CPU."""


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


def dilated(kernel: Sequence[int], dilation: Pair) -> Pair:
    return (kernel[0] - 1) * dilation[0] + 1, (kernel[1] - 1) * dilation[1] + 1


@dataclass
class Geometry:
    """Output pixel p reads the input from pixel p · stride − padding on."""

    before: Maps
    after: Maps
    stride: Pair
    padding: Pair

    @property
    def reach(self) -> Pair:
        """How many rows and columns one output's window spans."""
        return 1, 1

    def read_by(self, outputs: Sequence[int]) -> Pair:
        """The height and width of the pixels that a block of outputs reads."""
        return (outputs[0] - 1) * self.stride[0] + self.reach[0], (outputs[1] - 1) * self.stride[1] + self.reach[1]

    def padded(self, x: Tensor) -> Tensor:
        """(1, C, H, W): just the pixels that are read. Zeros lie outside the input."""
        (height, width), (top, left) = self.read_by(self.after[1:]), self.padding
        return pad(x.view(1, *self.before), (left, width - left - self.before[2], top, height - top - self.before[1]))

    def accept(self, rows: Rows) -> Rows:
        """Windows that were cut from maps of another shape are of no use here."""
        return rows if isinstance(rows, Windows) and rows.maps == self.after else dense(rows)

    def place(self, rows: Rows, values: Tensor, *, inside: bool = False) -> Rows:
        """Rows on the input, from coefficients (R, C, h, w) on all the pixels that the outputs in `rows` read.

        `inside` says that those on the padding are already zero.
        """
        top, left = self.padding
        if not isinstance(rows, Windows):
            margins = (-left, self.before[2] + left - values.shape[3], -top, self.before[1] + top - values.shape[2])
            return pad(values, margins).flatten(1)
        moved = replace(
            rows,
            values=values,
            maps=self.before,
            step=(rows.step[0] * self.stride[0], rows.step[1] * self.stride[1]),
            start=(rows.start[0] * self.stride[0] - top, rows.start[1] * self.stride[1] - left),
        )
        if not inside and max(moved.margins()) > 0:
            moved = replace(moved, values=values * moved.cut(values.new_ones(1, *self.before[1:])))
        return dense(moved) if math.prod(values.shape[1:]) >= math.prod(self.before) else moved


class Sliding(Geometry, Linear):
    @abstractmethod
    def transposed(self, values: Tensor) -> Tensor:
        """Coefficients (R, C, h, w) on outputs, as coefficients on all the pixels that those read."""

    def back(self, rows: Rows) -> list[Rows]:
        rows = self.accept(rows)
        values = rows.values if isinstance(rows, Windows) else rows.reshape(-1, *self.after)
        return [self.place(rows, self.transposed(values))]


@dataclass
class Shift(Sliding):
    """Each output is one pixel of the input: padding, cropping, or one tap of a pooling window."""

    rounds = False

    def apply(self, *values: Tensor) -> Tensor:
        return self.padded(values[0])[..., :: self.stride[0], :: self.stride[1]].flatten()

    def transposed(self, values: Tensor) -> Tensor:
        height, width = self.read_by(values.shape[2:])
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
        self._matrices: dict[Pair, Tensor | None] = {}

    @property
    def reach(self) -> Pair:
        return dilated(self.weight.shape[2:], self.dilation)

    def apply(self, *values: Tensor) -> Tensor:
        return self._convolve(values[0], self.weight)

    def spread(self, *values: Tensor) -> Tensor:
        return self._convolve(values[0], self.absolute)

    def transposed(self, values: Tensor) -> Tensor:
        count, channels, height, width = values.shape
        if (height, width) not in self._matrices:
            self._matrices[height, width] = self._as_matrix(channels, height, width)
        matrix = self._matrices[height, width]
        if matrix is None:
            return self._transposed(values)
        return (flat(values) @ matrix.flatten(1)).view(count, *matrix.shape[1:]).permute(0, 3, 1, 2)

    def _as_matrix(self, channels: int, height: int, width: int) -> Tensor | None:
        """(h·w·C, h′, w′, C′): what `transposed` does to a window of this size, if that is small enough."""
        size = channels * height * width
        reads = self.before[0] * math.prod(self.read_by((height, width)))
        if size * reads > _LARGEST_MATRIX or size**2 > 16 * _LARGEST_MATRIX:
            return None
        units = torch.eye(size, device=self.weight.device).view(size, height, width, channels).permute(0, 3, 1, 2)
        return self._transposed(units).permute(0, 2, 3, 1).contiguous()

    def _transposed(self, values: Tensor) -> Tensor:
        """PyTorch's transposed convolution is slow with one input channel or with a stride, so those go round it."""
        size = self.read_by(values.shape[2:])
        if self.before[0] == 1:
            columns = self.weight.flatten(1).T @ values.flatten(2)
            return functional.fold(columns, size, self.weight.shape[2:], self.dilation, 0, self.stride)
        if self.stride[0] == self.stride[1] > 1 and self.dilation == (1, 1) and self.groups == 1:
            phases = functional.conv2d(values, self._phases, padding=[side - 1 for side in self._phases.shape[2:]])
            # This is pixel_shuffle with channels last, which takes a third of the time.
            lines = phases.permute(0, 2, 3, 1).unflatten(3, (self.stride[0], -1)).transpose(2, 3).flatten(1, 2)
            return lines.reshape(*lines.shape[:2], -1, self.before[0]).permute(0, 3, 1, 2)[..., : size[0], : size[1]]
        return functional.conv_transpose2d(values, self.weight, None, self.stride, 0, 0, self.groups, self.dilation)

    @cached_property
    def _phases(self) -> Tensor:
        """(s²·C, C′, ⌈kh/s⌉, ⌈kw/s⌉): for each place within a stride s, the flipped taps that land on it."""
        stride, (height, width) = self.stride[0], self.weight.shape[2:]
        padded = functional.pad(self.weight, (0, -width % stride, 0, -height % stride))
        taps = functional.pixel_unshuffle(padded, stride).flip(2, 3).unflatten(1, (self.before[0], -1))
        return taps.transpose(0, 2).flatten(0, 1).contiguous()

    def _convolve(self, x: Tensor, weight: Tensor) -> Tensor:
        x = self.padded(x)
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
