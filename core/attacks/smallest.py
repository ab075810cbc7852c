"""The smallest adversarial example that can be found, whether or not the model's gradients tell the truth."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from core.attacks.decisions import pull_back, towards_others, walk_boundary
from core.attacks.differences import by_differences
from core.attacks.goal import Found, Goal
from core.attacks.gradients import best_gradients, by_backpropagation
from core.attacks.minimum_norm import minimum_norm
from core.attacks.passes import true_float32
from core.base.progress import SILENT, Progress
from core.base.seeds import make_generator

_LARGE_INPUT = 2**15
"""From this many values, as in a photograph, a pass is so dear that fewer steps and rivals are tried."""


class Search(NamedTuple):
    best: Found
    with_gradients: Tensor
    """(B,) the distance that the model's own gradients led to. It is infinite where BPDA had to replace them."""


@true_float32()
def smallest_example(
    goal: Goal,
    rivals: Tensor,
    others: Tensor,
    other_logits: Tensor,
    nudge: float,
    progress: Progress = SILENT,
    *,
    seed: int = 0,
) -> Search:
    """A minimum-norm attack towards `rivals` (B, T) and the likeliest other classes, with BPDA where that is needed.

    Then a blind walk towards `others` (M, ...), whose logits are (M, K). It is far weaker than a gradient attack, so
    where it does as well the gradients are suspect, and the search goes on without them, in steps of about `nudge`.

    Cost: about 90 gradients an input, or 35 for a photograph. A suspect one takes up to 20,000 forward passes more.
    """
    steps, count = (26, 4) if math.prod(goal.inputs.shape[1:]) > _LARGE_INPUT else (56, 9)
    logits = goal.logits(goal.inputs)
    linearise = best_gradients(goal)
    if goal.targeted:
        best = minimum_norm(goal, linearise=linearise, steps=3 * steps // 2, progress=progress.part(0, 0.7))
    else:
        aims = goal.likeliest_rivals(logits.scatter(1, rivals[:, : count - 1], torch.inf), count)
        best = minimum_norm(goal, linearise=linearise, steps=steps, rivals=aims, progress=progress.part(0, 0.7))
    best = pull_back(goal, found=best, steps=3, lowest=0.98).closer(Found.at(goal, goal.inputs, logits))
    with_gradients = best.distances if linearise is by_backpropagation else torch.full_like(best.distances, torch.inf)

    blind = towards_others(goal, others=others, logits=other_logits, within=0.99 * best.distances)
    rows = goal.rows[blind.distances < best.distances]
    if len(rows):
        found = _without_gradients(goal[rows], blind[rows], nudge, seed, progress.part(0.7, 1))
        best = best.closer_in(rows, found)
    return Search(best.verified(goal), with_gradients)


def _without_gradients(goal: Goal, best: Found, nudge: float, seed: int, progress: Progress) -> Found:
    """Fine differences are the more exact. Coarse ones, taken at the boundary, see something where all else is flat."""
    best = best.closer(
        minimum_norm(goal, linearise=by_differences(nudge / 4), steps=10, progress=progress.part(0, 0.4))
    )
    best = walk_boundary(goal, found=best, generator=make_generator(seed), progress=progress.part(0.4, 0.6))
    coarse = minimum_norm(
        goal, linearise=by_differences(nudge), steps=10, start=best.examples, progress=progress.part(0.6, 1)
    )
    return pull_back(goal, found=best.closer(coarse))
