"""The two attacks that the CLEVER paper compares its scores with."""

import torch
from torch import Tensor

from core.attacks.goal import Found, Goal
from core.attacks.gradients import by_backpropagation
from core.attacks.norms import lengths, per_row, project, steepest
from core.base.devices import true_float32
from core.base.progress import SILENT, Progress
from core.training.adam import Adam


@true_float32()
def iterative_fgsm(
    goal: Goal, *, radius: float, rounds: int = 9, steps: int = 25, progress: Progress = SILENT
) -> Found:
    """I-FGSM (Kurakin et al., 2017) in the goal's norm, with a search for the smallest budget ε that succeeds.

    The search starts from a quarter of `radius`. Cost: rounds·steps gradients, and as many forward passes.
    """
    best = Found.nothing(goal)
    low = torch.zeros_like(best.distances)
    budget = torch.full_like(low, radius / 4)
    for round_ in range(rounds):
        points, success = goal.inputs, Found.nothing(goal)
        for step in range(steps):
            gradient = _movable(goal, points, -by_backpropagation(goal, points)[1])
            change = points - goal.inputs + per_row(2 * budget / steps, points) * steepest(gradient, goal.norm)
            points = goal.clip(goal.inputs + project(change, budget, goal.norm, *goal.box))
            success = success.closer(Found.at(goal, points, goal.logits(points)))
            progress((round_ * steps + step + 1) / (rounds * steps))
        best = best.closer(success)
        low = low.where(success.distances.isfinite(), budget)
        budget = torch.where(best.distances.isfinite(), (low + best.distances) / 2, 2 * budget)
    return best


def _movable(goal: Goal, points: Tensor, direction: Tensor) -> Tensor:
    return direction * torch.where(direction > 0, points < goal.high, points > goal.low)


@true_float32()
def carlini_wagner(
    goal: Goal, *, radius: float, rounds: int = 7, steps: int = 120, progress: Progress = SILENT
) -> Found:
    """Carlini and Wagner (2017): Adam on size(δ) + c·max(shortfall, 0), with a search over c.

    The size is ‖δ‖² for L2 and ‖δ‖₁ for L1. For L∞ it is Σ max(|δ| − τ, 0), with τ lowered after each success.
    The range is kept by clipping, not by the paper's tanh, so that tables can be attacked too.
    `radius` sets the learning rate. Cost: rounds·steps gradients.
    """
    best = Found.nothing(goal)
    weight = torch.ones_like(best.distances)
    low, high = torch.zeros_like(weight), torch.full_like(weight, torch.inf)
    # The change to each value that a step of the radius would spread evenly.
    rate = 0.1 * radius / lengths(torch.ones_like(goal.inputs[:1]), goal.norm).item()
    for round_ in range(rounds):
        points, success = goal.inputs.clone(memory_format=torch.contiguous_format), Found.nothing(goal)
        optimiser = Adam([points])
        for step in range(steps):
            logits, gradient = by_backpropagation(goal, points)
            success = success.closer(Found.at(goal, points.clone(), logits))
            push = per_row(weight * (goal.loss(logits) > -0.01), points) * gradient
            pull = _size_gradient(goal, points - goal.inputs, 0.95 * best.closer(success).distances)
            points.grad = (push + pull).contiguous()
            optimiser.step(rate * (1 - 0.95 * step / steps))
            points.copy_(goal.clip(points))
            progress((round_ * steps + step + 1) / (rounds * steps))
        best = best.closer(success)
        worked = success.distances.isfinite()
        low, high = low.where(worked, weight), weight.where(worked, high)
        weight = torch.where(high.isinf(), 10 * weight, torch.where(low == 0, weight / 10, (low * high).sqrt()))
    return best


def _size_gradient(goal: Goal, change: Tensor, threshold: Tensor) -> Tensor:
    if goal.norm == "2":
        return 2 * change
    return change.sign() if goal.norm == "1" else change.sign() * (change.abs() > per_row(threshold, change))
