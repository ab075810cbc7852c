"""Projected gradient descent with momentum, in a ball and the goal's bounds: the step that both searches take."""

from dataclasses import dataclass, replace

from torch import Tensor

from core.attacks.goal import Goal
from core.attacks.norms import dual_lengths, lengths, per_row, project, room_along

_MOMENTUM = 0.5
"""β. Averaged gradients follow a ReLU network's creases. Of 0, 0.5 and 0.8, this gave the shortest distances."""


@dataclass(frozen=True)
class Descent:
    """The state of a descent on the goal's loss: δ and the running mean of the gradient, both (B, ...)."""

    goal: Goal
    change: Tensor
    momentum: Tensor

    def __getitem__(self, rows: Tensor) -> "Descent":
        return Descent(self.goal[rows], self.change[rows], self.momentum[rows])

    @property
    def points(self) -> Tensor:
        return self.goal.clip(self.goal.inputs + self.change)

    def stepped(self, gradient: Tensor, radii: Tensor, alpha: float) -> "Descent":
        """One step downhill, of `alpha` times the size of the change, then back into the balls of these `radii`."""
        norm, change = self.goal.norm, self.change
        momentum = gradient.lerp(self.momentum, _MOMENTUM)
        if norm == "inf":
            step = momentum.sign() * per_row(alpha * radii, change)
        else:
            # An L1 change is spread over few values, so a step suits it that is as long as it is in L2.
            size = radii if norm == "2" else lengths(change, "2").where(lengths(change, "2") > 0, radii)
            step = momentum * per_row(alpha * size / self._steepness(momentum), change)
        return replace(self, change=project(change - step, radii, norm, *self.goal.box), momentum=momentum)

    def slopes(self, gradient: Tensor) -> Tensor:
        """(B,) how fast the loss would fall if the ball grew."""
        norm = self.goal.norm
        size = lengths(self.change, norm)
        if norm == "inf":
            beyond = room_along(-gradient, *self.goal.box) - per_row(size, gradient)
            return lengths(gradient * beyond.sign_().clamp_min_(0), "1").clamp_min(1e-20)
        slopes = self._steepness(gradient)
        if norm == "1":
            # The steepest value soon meets its bound. The mean slope along the change is then nearer the truth.
            mean = -(gradient * self.change).flatten(1).sum(1) / size.clamp_min(1e-30)
            slopes = mean.clamp(0.3 * slopes, slopes)
        return slopes.clamp_min(1e-20)

    def _steepness(self, gradient: Tensor) -> Tensor:
        """The gradient's dual norm, over the values that no bound keeps from going downhill."""
        low, high = self.goal.box
        movable = room_along(-gradient, low - self.change, high - self.change).sign_()
        return dual_lengths(gradient * movable, self.goal.norm).clamp_min(1e-20)
