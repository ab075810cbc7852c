"""The slope of an attack's loss: by backpropagation, or through the steps that hide it."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from core.attacks.bpda import approximated
from core.attacks.goal import Goal, input_gradient, needed_lead
from core.attacks.norms import lengths, per_row, room_along, steepest
from core.attacks.passes import in_chunks
from core.base.errors import is_out_of_memory

Linearise = Callable[[Goal, Tensor], tuple[Tensor, Tensor]]
"""(goal, points (B, ...)) -> the logits (B, K), and the gradient of the goal's loss (B, ...)."""


def by_backpropagation(goal: Goal, points: Tensor) -> tuple[Tensor, Tensor]:
    return _linearise(goal, points, goal.model)


def by_bpda(goal: Goal, points: Tensor) -> tuple[Tensor, Tensor]:
    return _linearise(goal, points, lambda part: approximated(goal.model, part)[0])


@torch.enable_grad()
def _linearise(goal: Goal, points: Tensor, forward: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
    def chunk(rows: slice) -> tuple[Tensor, Tensor]:
        part = points[rows].detach().requires_grad_()
        logits = forward(part)
        return logits.detach(), input_gradient(goal.loss(logits, rows), part)

    logits, gradients = zip(*in_chunks(goal.model, points, chunk), strict=True)
    return torch.cat(logits), torch.cat(gradients).nan_to_num_(0, 0, 0)


def best_gradients(goal: Goal) -> Linearise:
    """BPDA if the model has a step that hides its gradient, and backpropagation otherwise.

    Cost: one forward pass of two inputs. Where there is such a step, both kinds are tried on a few inputs, since a
    hand-written ReLU is a threshold too and is better left alone.
    """
    few = replace(goal[:16], rivals=None)
    try:
        with torch.enable_grad():
            if not approximated(goal.model, few.inputs[:2].clone().requires_grad_())[1]:
                return by_backpropagation
        logits, through = by_bpda(few, few.inputs)
    except (RuntimeError, TypeError, ValueError) as error:
        # The model's own code may refuse a tensor that has been given a gradient.
        if is_out_of_memory(error):
            raise
        return by_backpropagation
    own = by_backpropagation(few, few.inputs)[1]
    if torch.allclose(own, through):
        return by_backpropagation
    # Both take a step of one length: that which would halve the loss if the approximation were exact.
    length = few.loss(logits).abs() / (2 * lengths(through, "2").clamp_min(1e-30))
    losses = []
    for gradient in (own, through):
        step = gradient * per_row(length / lengths(gradient, "2").clamp_min(1e-30), gradient)
        losses.append(few.loss(few.logits(few.clip(few.inputs - step))))
    alive = lengths(own, "inf") > 0
    return by_backpropagation if (alive & (losses[0] < losses[1])).float().mean() > 0.5 else by_bpda


def tells_the_truth(goal: Goal, linearise: Linearise, length: float) -> Tensor:
    """(B,) whether a short step downhill lowers the loss by half to twice what the gradient promises."""
    logits, gradient = linearise(goal, goal.inputs)
    free = gradient * room_along(-gradient, *goal.box).sign()
    points = goal.clip(goal.inputs - length * steepest(free, goal.norm))
    promised = (gradient * (goal.inputs - points)).flatten(1).sum(1)
    fall = goal.loss(logits) - goal.loss(goal.logits(points))
    rounding = needed_lead(logits)
    return (fall > promised / 2 - rounding) & (fall < 2 * promised + rounding)
