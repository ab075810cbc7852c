"""Gradients estimated from the model's outputs alone, for models whose own gradients mislead."""

import math

import torch
from torch import Tensor

from core.attacks.goal import Goal
from core.attacks.gradients import Linearise


def by_differences(step: float) -> Linearise:
    """Nudge each cell of the input by `step`, which is wide enough to see across rounding and thresholds.

    Cost: one forward pass a cell, of which there are at most 1,024.
    """

    def linearise(goal: Goal, points: Tensor) -> tuple[Tensor, Tensor]:
        cells = _cells(points.shape[1:]).to(points.device)
        sizes = cells.flatten().bincount()
        masks = cells == torch.arange(len(sizes), device=points.device).view(-1, *[1] * cells.ndim)
        logits = goal.logits(points)
        gradients = []
        for row, (point, loss) in enumerate(zip(points, goal.loss(logits), strict=True)):
            one = goal[row : row + 1]
            # Towards the side with more room, so that little of the nudge is clipped.
            balance = (one.high - point).clamp_max(step) - (point - one.low).clamp_max(step)
            balances = point.new_zeros(len(sizes)).index_add_(0, cells.flatten(), balance.flatten())
            steps = torch.where(balances < 0, -step, step)
            nudged = one.logits(one.clip(point + masks * steps[cells]))
            gradients.append(((one.loss(nudged) - loss) / (steps * sizes))[cells])
        return logits, torch.stack(gradients).nan_to_num_(0, 0, 0)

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
