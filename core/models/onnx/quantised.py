"""ONNX's operators on quantised values: x = scale · (level − zero)."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from core.models.onnx import spatial


def _per_axis(values: Tensor | None, x: Tensor, axis: int) -> Tensor | float:
    if values is None:
        return 0.0
    return values.float().reshape([-1] + [1] * (x.ndim - 1 - axis % x.ndim) if values.numel() > 1 else [])


def _quantise(x: Tensor, scale: Tensor, zero: Tensor | None = None, *, axis: int = 1, **_: Any) -> Tensor:
    """The levels stay floating-point, so that gradients pass through, as zeros."""
    levels = torch.iinfo(torch.uint8 if zero is None else zero.dtype)
    return ((x / _per_axis(scale, x, axis)).round() + _per_axis(zero, x, axis)).clamp(levels.min, levels.max)


def _dequantise(x: Tensor, scale: Tensor, zero: Tensor | None = None, *, axis: int = 1, **_: Any) -> Tensor:
    return (x.float() - _per_axis(zero, x, axis)) * _per_axis(scale, x, axis)


def _quantise_by_range(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    low, high = x.detach().amin().clamp_max(0), x.detach().amax().clamp_min(0)
    scale = ((high - low) / 255).where(high > low, 1)
    zero = (-low / scale).round()
    return ((x / scale).round() + zero).clamp(0, 255), scale, zero


def _integer_product(
    product: Callable, axis: int, x: Tensor, w: Tensor, x_zero: Any = None, w_zero: Any = None, **attributes: Any
) -> Tensor:
    return product(x - _per_axis(x_zero, x, 0), w.float() - _per_axis(w_zero, w, axis), **attributes)


def _conv(*inputs: Any, **attributes: Any) -> Tensor:
    x, weight, output, offset = inputs[:3], inputs[3:6], inputs[6:8], inputs[8:]
    bias = offset[0] * x[1] * weight[1] if offset else None
    return _quantise(spatial.conv(_dequantise(*x), _dequantise(*weight, axis=0), bias, **attributes), *output)


def _gemm(*inputs: Any, transB: int = 0, **_: Any) -> Tensor:
    x, weight, (offset, *output) = inputs[:3], inputs[3:6], inputs[6:] or (None,)
    matrix = _dequantise(*weight, axis=0) if transB else _dequantise(*weight).T
    result = functional.linear(_dequantise(*x), matrix, None if offset is None else offset * x[1] * weight[1])
    return _quantise(result, *output) if output else result


def _on_levels(function: Callable, *inputs: Any, **_: Any) -> Tensor:
    """The inputs are each operand's levels, scale and zero, and then the result's scale and zero."""
    operands = [_dequantise(*inputs[start : start + 3], axis=-1) for start in range(0, len(inputs) - 2, 3)]
    return _quantise(function(*operands), *inputs[-2:])


OPERATORS: dict[str, Callable] = {
    "QuantizeLinear": _quantise,
    "DequantizeLinear": _dequantise,
    "DynamicQuantizeLinear": _quantise_by_range,
    "MatMulInteger": functools.partial(_integer_product, torch.matmul, -1),
    "ConvInteger": functools.partial(_integer_product, spatial.conv, 0),
    "QLinearConv": _conv,
    "QLinearMatMul": functools.partial(_on_levels, torch.matmul),
    # onnxruntime's own, from the com.microsoft domain.
    "QGemm": _gemm,
    "QLinearAdd": functools.partial(_on_levels, torch.add),
    "QLinearMul": functools.partial(_on_levels, torch.mul),
    "QLinearSigmoid": functools.partial(_on_levels, torch.sigmoid),
    "QLinearGlobalAveragePool": functools.partial(_on_levels, lambda x: x.mean((2, 3), keepdim=True)),
}
