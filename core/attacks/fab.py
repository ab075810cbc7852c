"""The Fast Adaptive Boundary attack (Croce and Hein, 2020): a minimum-norm attack that has no step size to tune."""

from collections.abc import Callable

import torch
from torch import Tensor

from core.attacks.bisection import pull_back
from core.attacks.goal import Found, Goal, input_gradient
from core.attacks.norms import lengths, per_row
from core.base.progress import SILENT, Progress

Linearise = Callable[[Goal, Tensor], tuple[Tensor, Tensor]]
"""(goal, points) -> the value to drive below zero, and its gradient."""

_OVERSHOOT, _BACKTRACK, _MAX_PULL = 1.05, 0.9, 0.1


def by_backpropagation(rivals: Tensor | None = None) -> Linearise:
    """With `rivals` (B,), an untargeted attack follows the boundary with those classes, not just the runner-up's."""

    @torch.enable_grad()
    def linearise(goal: Goal, points: Tensor) -> tuple[Tensor, Tensor]:
        points = points.detach().requires_grad_()
        logits = goal.model(points)
        if rivals is None:
            value = goal.shortfall(logits)
        else:
            value = (logits.gather(1, goal.classes[:, None]) - logits.gather(1, rivals[:, None]))[:, 0]
        return value.detach(), input_gradient(value, points).nan_to_num(0, 0, 0)

    return linearise


def fab(
    goal: Goal, linearise: Linearise, steps: int, start: Tensor | None = None, progress: Progress = SILENT
) -> Found:
    """Treat the boundary as a plane, step just across it while leaning towards the input, and repeat."""
    origin = goal.inputs
    points = origin if start is None else start
    best = Found.nothing(goal)
    for step in range(steps):
        value, gradient = linearise(goal, points)
        from_here = step_to_plane(goal, points, value, gradient)
        at_origin = value + (gradient * (origin - points)).flatten(1).sum(1)
        from_origin = step_to_plane(goal, origin, at_origin, gradient)
        here, there = lengths(from_here, goal.norm), lengths(from_origin, goal.norm)
        pull = per_row((here / (here + there).clamp_min(1e-30)).clamp_max(_MAX_PULL), points)
        points = goal.clip(torch.lerp(points + _OVERSHOOT * from_here, origin + _OVERSHOOT * from_origin, pull))
        trial = Found.at(goal, points, goal.model.logits(points))
        best = best.closer(trial)
        points = torch.lerp(origin, points, per_row(torch.where(trial.distances.isfinite(), _BACKTRACK, 1.0), points))
        progress((step + 1) / steps)
    return pull_back(goal, best)


def step_to_plane(goal: Goal, points: Tensor, value: Tensor, gradient: Tensor) -> Tensor:
    """The shortest δ with value + gradient·δ = 0 that keeps the points in range, or the nearest miss."""
    low, high = goal.model.bounds
    downhill = -(gradient * per_row(value.sign(), gradient)).flatten(1)
    gain, needed = downhill.abs(), value.abs()[:, None]
    room = torch.where(downhill > 0, high - points.flatten(1), points.flatten(1) - low).clamp(0, 1e18)
    if goal.norm == "1":
        # Spend on the most effective value until it hits the range, then on the next.
        gain, order = gain.sort(descending=True)
        room = room.gather(1, order)
        before = torch.nn.functional.pad((gain * room).cumsum(1)[:, :-1], (1, 0))
        moves = ((needed - before) / gain.clamp_min(1e-30)).clamp_min(0).minimum(room)
        moves = torch.empty_like(moves).scatter_(1, order, moves)
    else:
        # δ = min(λ·direction, room). What it gains is concave in λ, so Newton's method rises to the answer.
        direction = gain if goal.norm == "2" else torch.ones_like(gain)
        weight, level = gain * direction, torch.zeros_like(needed)
        moves = torch.zeros_like(gain)
        for _ in range(5):
            slope = (weight * (moves < room)).sum(1, keepdim=True)
            missing = needed - (gain * moves).sum(1, keepdim=True)
            level = level + (missing / slope).where(slope > 1e-30, 0)
            moves = (level * direction).minimum(room)
    return (moves * downhill.sign()).view(points.shape)
