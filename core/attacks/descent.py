"""Projected gradient descent with momentum, in a ball and the goal's bounds: the step that both searches take."""

from dataclasses import dataclass

import torch
from torch import Tensor

from core.attacks.goal import Goal
from core.attacks.norms import dual_lengths, lengths, per_row, project, room_along


@dataclass(frozen=True)
class Descent:
    """The change δ, and the running mean of the directions downhill, each scaled to a dual norm of 1. Both (B, ...)."""

    goal: Goal
    change: Tensor
    momentum: Tensor

    @classmethod
    def starting(cls, goal: Goal, change: Tensor) -> "Descent":
        return cls(goal, change, torch.zeros_like(change))

    def __getitem__(self, rows: Tensor) -> "Descent":
        return Descent(self.goal[rows], self.change[rows], self.momentum[rows])

    def points(self, sigma: float = 0.0, generator: torch.Generator | None = None) -> Tensor:
        """Where to take the gradient: at the inputs plus δ, plus noise that is `sigma` times as long as δ in L2.

        Noise wakes units that are off, as on a blank background, and smooths over small dips. All rows share one draw.
        """
        points = self.goal.inputs + self.change
        if sigma > 0:
            noise = torch.randn(points.shape[1:], generator=generator).to(points)
            sizes = lengths(self.change, "2")
            if self.goal.norm == "1":
                # A sparse change is long in L2. This is the length of a dense one that has the same effect.
                sizes = lengths(self.change, "1") / lengths(self.momentum, "2").clamp_min(1)
            points.addcmul_(per_row(sizes, points), noise, value=sigma / noise.numel() ** 0.5)
        return points.clamp_(self.goal.low, self.goal.high)

    def slopes(self, gradient: Tensor) -> Tensor:
        """(B,) how fast the loss would fall if the ball grew: the dual norm, over the values that are free to move."""
        norm, (low, high) = self.goal.norm, self.goal.box
        if norm == "inf":
            radii = per_row(lengths(self.change, norm), gradient)
            free = room_along(-gradient, low, high).sub_(radii).sign_().clamp_min_(0)
        else:
            free = room_along(-gradient, low - self.change, high - self.change).sign_()
        return dual_lengths(free.mul_(gradient), norm).clamp_min_(1e-20)

    def stepped(self, gradient: Tensor, slopes: Tensor, radii: Tensor, *, alpha: float, beta: float) -> "Descent":
        """One step downhill, of `alpha` times the size of the change, then back into the balls of these `radii`.

        Momentum `beta` lets the steps follow a ReLU network's creases. Without it they roam further.
        """
        norm, change = self.goal.norm, self.change
        momentum = (beta * self.momentum).addcdiv_(gradient, per_row(slopes, gradient), value=beta - 1)
        sizes = radii
        if norm == "1":
            # An L1 change is spread over few values. The steepest moves by twice their typical size, ‖δ‖₂² / ‖δ‖₁.
            total = lengths(change, "1")
            sizes = (2 * lengths(change, "2") ** 2 / total).where(total > 0, radii)
        direction = momentum.sign() if norm == "inf" else momentum
        moved = change.addcmul(direction, per_row(sizes, change), value=alpha)
        return Descent(self.goal, project(moved, radii, norm, *self.goal.box), momentum)
