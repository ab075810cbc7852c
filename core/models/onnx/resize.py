"""ONNX's Resize, one axis at a time: each output is a weighted sum of the inputs around a position."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from core.models import limits

_NEAREST = {
    "round_prefer_floor": lambda at: (at - 0.5).ceil(),
    "round_prefer_ceil": lambda at: (at + 0.5).floor(),
    "floor": torch.floor,
    "ceil": torch.ceil,
}
_REACH = {"linear": 1, "cubic": 2}


def resize(
    x: Tensor,
    *,
    scales: Sequence[float] = (),
    sizes: Sequence[int] = (),
    axes: Sequence[int] = (),
    mode: str = "nearest",
    coordinate_transformation_mode: str = "half_pixel",
    nearest_mode: str = "round_prefer_floor",
    keep_aspect_ratio_policy: str = "stretch",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    antialias: int = 0,
    roi: Sequence[float] = (),
    extrapolation_value: float = 0.0,
) -> Tensor:
    """`roi` and `extrapolation_value` serve only tf_crop_and_resize, which is refused."""
    rule, steps = coordinate_transformation_mode, _steps(x.shape, axes, scales, sizes, keep_aspect_ratio_policy)
    is_plane = x.ndim == 4 and steps.keys() == {2, 3}
    is_whole = all(math.isclose(x.shape[axis] * scale, size) and size > 1 for axis, (scale, size) in steps.items())
    is_centred = rule in ("half_pixel", "pytorch_half_pixel", "align_corners")
    if mode == "linear" and is_plane and is_whole and is_centred and not antialias:
        plane = (steps[2][1], steps[3][1])
        return functional.interpolate(x, plane, mode="bilinear", align_corners=rule == "align_corners")
    for axis, (scale, size) in steps.items():
        length, at = x.shape[axis], _positions(rule, x.shape[axis], scale, size)
        if mode == "nearest":
            x = x.index_select(axis, _NEAREST[nearest_mode](at).clamp(0, length - 1).long().to(x.device))
            continue
        sharpness = min(scale, 1) if antialias else 1
        reach = math.ceil(_REACH[mode] / sharpness)
        taps = at.floor()[:, None] + torch.arange(1 - reach, reach + 1)
        weights = _kernel(mode, (taps - at[:, None]).abs() * sharpness, cubic_coeff_a)
        if exclude_outside:
            weights = weights * ((taps >= 0) & (taps < length))
        weights = (weights / weights.sum(1, keepdim=True)).to(x)
        near = x.movedim(axis, -1)[..., taps.clamp(0, length - 1).long().to(x.device)]
        x = (near * weights).sum(-1).movedim(-1, axis)
    return x


def _steps(
    shape: Sequence[int], axes: Sequence[int], scales: Sequence[float], sizes: Sequence[int], policy: str
) -> dict[int, tuple[float, int]]:
    """The scale and the new size of each axis that changes. A batch keeps its size, whatever it was exported for."""
    axes = [axis % len(shape) for axis in axes or range(len(shape))]
    if sizes:
        scales = [size / shape[axis] for axis, size in zip(axes, sizes, strict=True)]
    if not sizes:
        sizes = [int(shape[axis] * scale) for axis, scale in zip(axes, scales, strict=True)]
    elif policy != "stretch":
        scales = [(min if policy == "not_larger" else max)(scales)] * len(axes)
        sizes = [int(shape[axis] * scales[0] + 0.5) for axis in axes]
    limits.require_within(max(sizes), limits.INPUT_VALUES, "values along one axis")
    return {axis: (scale, size) for axis, scale, size in zip(axes, scales, sizes, strict=True) if axis and scale != 1}


def _positions(rule: str, length: int, scale: float, size: int) -> Tensor:
    """(size,): where each output lies among the inputs."""
    outputs = torch.arange(size, dtype=torch.float64)
    centred = (outputs + 0.5) / scale - 0.5
    if rule == "half_pixel" or (rule == "pytorch_half_pixel" and size > 1):
        return centred
    if rule in ("asymmetric", "pytorch_half_pixel"):
        return outputs / scale
    if rule == "align_corners":
        return outputs * (length - 1) / max(size - 1, 1)
    if rule == "half_pixel_symmetric":
        return centred + (length - size / scale) / 2
    raise NotImplementedError(f"Resize with {rule}")


def _kernel(mode: str, distance: Tensor, a: float) -> Tensor:
    """A triangle, or Keys' cubic."""
    if mode == "linear":
        return (1 - distance).clamp_min(0)
    inner = (a + 2) * distance**3 - (a + 3) * distance**2 + 1
    outer = a * (distance - 1) * (distance - 2) ** 2
    return inner.where(distance <= 1, outer) * (distance < 2)
