"""The coefficients of many linear functions of one layer's values.

A neuron of a convolutional network sees only a window of each earlier layer, so only that window is stored.
"""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

Pair = tuple[int, int]
Maps = tuple[int, int, int]
"""Channels, height and width."""


@dataclass(frozen=True)
class Windows:
    """Function r is `values[r]` (C, h, w) from pixel (down[r], across[r]) · step + start on, and zero elsewhere.

    What hangs over the edge of the maps is zero.
    """

    values: Tensor
    maps: Maps
    down: Tensor
    across: Tensor
    last: Pair
    """No entry of `down` and `across` is larger."""
    step: Pair = (1, 1)
    start: Pair = (0, 0)

    def margins(self) -> tuple[int, int, int, int]:
        """The padding (left, right, top, bottom) that makes the maps span exactly the windows. It can be negative."""
        bottom, right = (
            self.last[axis] * self.step[axis] + self.start[axis] + self.values.shape[2 + axis] - self.maps[1 + axis]
            for axis in (0, 1)
        )
        return -self.start[1], right, -self.start[0], bottom

    def cut(self, maps: Tensor) -> Tensor:
        """Each function's window of `maps` (C, H, W), as (R, C, h, w) with channels last in memory."""
        height, width = self.values.shape[2:]
        padded = pad(maps, self.margins()).permute(1, 2, 0).contiguous()
        channels, line = padded.shape[2], padded.stride(0)
        windows = padded.as_strided(
            (padded.numel() // channels - (height - 1) * padded.shape[1] - width + 1, height, width * channels),
            (channels, line, 1),
        )
        corners = self.down * (self.step[0] * padded.shape[1]) + self.across * self.step[1]
        return windows.index_select(0, corners).view(-1, height, width, channels).permute(0, 3, 1, 2)


Rows = Tensor | Windows
"""A plain tensor is (R, n), over the layer's values in row-major order."""


def pad(maps: Tensor, margins: tuple[int, int, int, int]) -> Tensor:
    """Zero padding of the last two axes, where a negative amount may crop more than there is."""
    if max(margins) > 0:
        maps = functional.pad(maps, [max(amount, 0) for amount in margins])
    left, right, top, bottom = (max(-amount, 0) for amount in margins)
    return maps[..., top : maps.shape[-2] - bottom, left : maps.shape[-1] - right]


def single_neurons(neurons: Tensor, signs: Tensor, size: int, maps: Maps | None) -> Rows:
    """The functions signs[r] · value[neurons[r]] of a layer of `size` values."""
    if maps is None:
        return signs.new_zeros(len(neurons), size).scatter_(1, neurons[:, None], signs[:, None])
    channels, height, width = maps
    values = signs.new_zeros(len(neurons), channels).scatter_(1, neurons[:, None] // (height * width), signs[:, None])
    return Windows(values[:, :, None, None], maps, neurons // width % height, neurons % width, (height - 1, width - 1))


def coefficients(rows: Rows) -> Tensor:
    return rows.values if isinstance(rows, Windows) else rows


def with_coefficients(rows: Rows, values: Tensor) -> Rows:
    return replace(rows, values=values) if isinstance(rows, Windows) else values


def beside(rows: Rows, table: Tensor) -> Tensor:
    """The entries of `table` (n,), laid out to broadcast against the coefficients."""
    return rows.cut(table.view(rows.maps)) if isinstance(rows, Windows) else table


def flat(values: Tensor) -> Tensor:
    """(R, m) from coefficients or from what `beside` gave, in the same order for both."""
    return values.permute(0, 2, 3, 1).flatten(1) if values.ndim == 4 else values


def dot(values: Tensor, table: Tensor) -> Tensor:
    """(R,): each row of coefficients times what `beside` gave."""
    return values @ table if table.ndim == 1 else torch.linalg.vecdot(flat(values), flat(table))


def dense(rows: Rows) -> Tensor:
    """(R, n)."""
    if not isinstance(rows, Windows):
        return rows
    count, channels, height, width = rows.values.shape
    device = rows.values.device
    # What hangs over the edge is zero, so it can be added to the nearest pixel.
    ys = (rows.down[:, None] * rows.step[0] + rows.start[0] + torch.arange(height, device=device)).clamp(
        0, rows.maps[1] - 1
    )
    xs = (rows.across[:, None] * rows.step[1] + rows.start[1] + torch.arange(width, device=device)).clamp(
        0, rows.maps[2] - 1
    )
    pixels = (ys[:, :, None] * rows.maps[2] + xs[:, None, :]).view(count, 1, -1).expand(-1, channels, -1)
    whole = rows.values.new_zeros(count, channels, math.prod(rows.maps[1:]))
    return whole.scatter_add_(2, pixels, rows.values.flatten(2)).flatten(1)


def add(first: Rows, second: Rows) -> Rows:
    if not (isinstance(first, Windows) and isinstance(second, Windows)):
        return dense(first) + dense(second)
    if (first.maps, first.step) != (second.maps, second.step):
        return dense(first) + dense(second)
    if (first.start, first.values.shape) == (second.start, second.values.shape):
        return replace(first, values=first.values + second.values)
    parts = (first, second)
    top, left = (min(part.start[axis] for part in parts) for axis in (0, 1))
    bottom, right = (max(part.start[axis] + part.values.shape[2 + axis] for part in parts) for axis in (0, 1))
    total = first.values.new_zeros(len(first.values), bottom - top, right - left, first.maps[0]).permute(0, 3, 1, 2)
    for part in parts:
        y, x = part.start[0] - top, part.start[1] - left
        total[:, :, y : y + part.values.shape[2], x : x + part.values.shape[3]].add_(part.values)
    return replace(first, values=total, start=(top, left))
