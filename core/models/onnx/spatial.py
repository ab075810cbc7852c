"""ONNX operators that slide over or pad the spatial axes of (N, C, ...) tensors."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from core.models import limits

Sizes = list[int] | tuple[int, ...]


def pad(
    x: Tensor, *, pads: Sizes, mode: str = "constant", value: Any = 0.0, axes: Sizes | None = None, **_: Any
) -> Tensor:
    """`pads` lists every axis's leading amount, then every axis's trailing amount."""
    half = len(pads) // 2
    amounts = {axis % x.ndim: (pads[i], pads[half + i]) for i, axis in enumerate(axes or range(half))}
    pairs = [amounts.get(axis, (0, 0)) for axis in range(x.ndim)]
    padded = math.prod(size + sum(pair) for size, pair in zip(x.shape[1:], pairs[1:], strict=True))
    limits.require_within(padded, 64 * max(1024, math.prod(x.shape[1:])), "values in one padded layer")
    flat = [amount for pair in reversed(pairs) for amount in pair]
    if not any(flat):
        return x
    if mode == "constant":
        return functional.pad(x, flat, value=value[0] if isinstance(value, list) else value)
    return functional.pad(x, flat[: 2 * (x.ndim - 2)], {"edge": "replicate", "wrap": "circular"}.get(mode, mode))


def _padding(x: Tensor, kernel: Sizes, strides: Sizes, dilations: Sizes, window: dict[str, Any]) -> tuple[list, list]:
    """The leading and the trailing padding of each spatial axis."""
    rule = window.get("auto_pad", "")
    if not rule.startswith("SAME"):
        pads = list(window.get("pads") or [0] * 2 * len(kernel))
        return pads[: len(kernel)], pads[len(kernel) :]
    totals = [
        max(0, (math.ceil(size / stride) - 1) * stride + (k - 1) * dilation + 1 - size)
        for size, k, stride, dilation in zip(x.shape[2:], kernel, strides, dilations, strict=True)
    ]
    less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
    return (less, more) if rule == "SAME_UPPER" else (more, less)


def _geometry(x: Tensor, kernel: Sizes, window: dict[str, Any]) -> tuple[Sizes, Sizes, list, list]:
    strides, dilations = (window.get(name) or [1] * len(kernel) for name in ("strides", "dilations"))
    return strides, dilations, *_padding(x, kernel, strides, dilations, window)


def _padded(x: Tensor, before: list, after: list, value: float = 0.0) -> Tensor:
    return pad(x, pads=[0, 0, *before, 0, 0, *after], value=value)


def conv(x: Tensor, weight: Tensor, bias: Tensor | None = None, *, group: int = 1, **window: Any) -> Tensor:
    strides, dilations, before, after = _geometry(x, weight.shape[2:], window)
    if before != after:
        x, before = _padded(x, before, after), [0] * len(before)
    convolve = (functional.conv1d, functional.conv2d, functional.conv3d)[x.ndim - 3]
    return convolve(x, weight, bias, strides, before, dilations, group)


def conv_transpose(x: Tensor, weight: Tensor, bias: Tensor | None = None, *, group: int = 1, **window: Any) -> Tensor:
    strides, dilations, before, after = _geometry(x, weight.shape[2:], window)
    if before != after or "output_shape" in window or window.get("auto_pad", "").startswith("SAME"):
        raise NotImplementedError("ConvTranspose with uneven or automatic padding")
    convolve = (functional.conv_transpose1d, functional.conv_transpose2d, functional.conv_transpose3d)[x.ndim - 3]
    return convolve(x, weight, bias, strides, before, window.get("output_padding", 0), group, dilations)


def max_pool(x: Tensor, *, kernel_shape: Sizes, ceil_mode: int = 0, **window: Any) -> Tensor:
    strides, dilations, before, after = _geometry(x, kernel_shape, window)
    if before != after or any(2 * amount > k for amount, k in zip(before, kernel_shape, strict=True)):
        x, before = _padded(x, before, after, -math.inf), [0] * len(before)
    pool = (functional.max_pool1d, functional.max_pool2d, functional.max_pool3d)[x.ndim - 3]
    return pool(x, kernel_shape, strides, before, dilations, bool(ceil_mode))


def average_pool(
    x: Tensor, *, kernel_shape: Sizes, ceil_mode: int = 0, count_include_pad: int = 0, **window: Any
) -> Tensor:
    strides, dilations, before, after = _geometry(x, kernel_shape, window)
    if max(dilations) > 1:
        return _dilated_average(x, kernel_shape, ceil_mode, count_include_pad, window)
    pool = (functional.avg_pool1d, functional.avg_pool2d, functional.avg_pool3d)[x.ndim - 3]
    if before == after and all(2 * amount <= k for amount, k in zip(before, kernel_shape, strict=True)):
        return pool(x, kernel_shape, strides, before, bool(ceil_mode), bool(count_include_pad))
    means, shares = (
        pool(_padded(values, before, after), kernel_shape, strides, 0, bool(ceil_mode))
        for values in (x, torch.ones_like(x[:1, :1]))
    )
    return means if count_include_pad else means / shares


def _dilated_average(x: Tensor, kernel: Sizes, ceil_mode: int, count_include_pad: int, window: dict) -> Tensor:
    """Each window's sum over its count, both by a convolution with ones."""
    strides, dilations, before, after = _geometry(x, kernel, window)
    overhang = []
    for size, k, stride, dilation, first, last in zip(
        x.shape[2:], kernel, strides, dilations, before, after, strict=True
    ):
        room = size + first + last - (k - 1) * dilation - 1
        # One more window may hang over the end, if it starts before the padding does.
        has_more = ceil_mode and math.ceil(room / stride) * stride < size + first
        overhang.append(-room % stride if has_more else 0)
    if count_include_pad and any(overhang):
        # onnx's reference counts the overhang, and PyTorch's pools do not.
        raise NotImplementedError("a dilated AveragePool that counts padding beyond its end")
    sums, counts = (
        conv(
            _padded(_padded(values, before, after, padding), [0] * len(kernel), overhang),
            x.new_ones(values.shape[1], 1, *kernel),
            group=values.shape[1],
            strides=strides,
            dilations=dilations,
        )
        for values, padding in ((x, 0), (torch.ones_like(x[:1, :1]), count_include_pad))
    )
    return sums / counts


def depth_to_space(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    """PyTorch's order of channels is the one that ONNX calls CRD."""
    ordered = functional.channel_shuffle(x, blocksize**2) if mode == "DCR" else x
    return functional.pixel_shuffle(ordered, blocksize)


def space_to_depth(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    moved = functional.pixel_unshuffle(x, blocksize)
    return functional.channel_shuffle(moved, x.shape[1]) if mode == "DCR" else moved
