"""The smallest adversarial example that can be found, whether or not the model's gradients tell the truth."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from core.attacks.bisection import towards_others
from core.attacks.differences import by_differences
from core.attacks.fab import by_backpropagation, fab
from core.attacks.goal import Found, Goal
from core.base.progress import SILENT, Progress

_LARGE_INPUT = 2**15


class Search(NamedTuple):
    best: Found
    with_gradients: Tensor
    """(B,) the distance that the model's own gradients led to."""


def smallest_example(
    goal: Goal, rivals: Tensor, others: Tensor, other_logits: Tensor, nudge: float, progress: Progress = SILENT
) -> Search:
    """FAB towards each input's likeliest `rivals` (B, T), then bisection towards `others` (M, ...).

    Blind bisection is far weaker than a gradient attack. Where it does as well, the gradients are suspect, and FAB
    runs again on differences of outputs over steps of `nudge`.
    """
    steps = 12 if math.prod(goal.inputs.shape[1:]) > _LARGE_INPUT else 30
    rows = torch.arange(len(goal.inputs), device=goal.inputs.device)
    if goal.targeted:
        best = fab(goal, by_backpropagation(), 2 * steps, progress=progress.part(0, 0.7))
    else:
        each = goal[rows.repeat_interleave(rivals.shape[1])]
        tried = fab(each, by_backpropagation(rivals.flatten()), steps, progress=progress.part(0, 0.7))
        closest = rows * rivals.shape[1] + tried.distances.view(rivals.shape).argmin(1)
        best = Found(tried.examples[closest], tried.distances[closest])
    with_gradients = best.distances

    blind = towards_others(goal, others, other_logits)
    best = best.closer(blind)
    suspect = rows[blind.distances <= 0.99 * with_gradients]
    if len(suspect):
        # Fine steps are the more exact. Coarse ones, taken at the boundary, still see something where all else is flat.
        for index, (start, step) in enumerate(((goal.inputs, nudge / 4), (best.examples, nudge))):
            part = progress.part(0.7 + 0.15 * index, 0.85 + 0.15 * index)
            best = best.closer_in(suspect, fab(goal[suspect], by_differences(step), steps // 3, start[suspect], part))
    return Search(best, with_gradients)
