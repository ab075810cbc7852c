"""Gradients estimated from the model's outputs alone, for models whose own gradients mislead."""

import math

import torch
from torch import Tensor

from core.attacks.fab import Linearise
from core.attacks.goal import Goal


def by_differences(step: float) -> Linearise:
    """Nudge each cell of the input by `step`, which is wide enough to see across rounding and thresholds."""

    def linearise(goal: Goal, points: Tensor) -> tuple[Tensor, Tensor]:
        cells = _cells(points.shape[1:]).to(points.device)
        sizes = cells.flatten().bincount()
        masks = cells == torch.arange(len(sizes), device=points.device).view(-1, *[1] * cells.ndim)
        value = goal.shortfall(goal.model.logits(points))
        low, high = goal.model.bounds
        nudged = []
        for point in points:
            # Away from the nearer end of the range, so that no nudge is clipped.
            means = torch.zeros_like(sizes, dtype=point.dtype).index_add_(0, cells.flatten(), point.flatten()) / sizes
            steps = torch.where(high - means < means - low, -step, step)
            nudged.append((goal.model.logits(goal.clip(point + masks * steps[cells])), steps))
        logits, steps = (torch.stack(part) for part in zip(*nudged, strict=True))
        return value, ((goal.shortfall(logits) - value[:, None]) / (steps * sizes))[:, cells]

    return linearise


def _cells(shape: torch.Size) -> Tensor:
    """A cell number for each value: its own for small inputs, and one for each square block in large images."""
    count = math.prod(shape)
    affordable = min(1024, max(48, 2**23 // count))
    if count <= affordable or len(shape) != 3:
        return (torch.arange(count) * min(count, affordable) // count).view(shape)
    channels, height, width = shape
    side = math.ceil(math.sqrt(count / affordable))
    rows, columns = torch.arange(height) // side, torch.arange(width) // side
    plane = rows[:, None] * (columns[-1] + 1) + columns
    return torch.arange(channels).view(-1, 1, 1) * (plane.max() + 1) + plane
