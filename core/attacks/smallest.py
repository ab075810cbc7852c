"""The smallest adversarial example that can be found, whether or not the model's gradients tell the truth."""

import math
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from core.attacks.boundary import Schedule, follow_boundary
from core.attacks.decisions import pull_back, towards_others, walk_boundary
from core.attacks.differences import by_differences
from core.attacks.goal import Found, Goal
from core.attacks.gradients import best_gradients, by_backpropagation
from core.attacks.minimum_norm import minimum_norm
from core.attacks.norms import lengths
from core.base.devices import true_float32
from core.base.progress import SILENT, Progress
from core.base.seeds import make_generator

_LARGE_INPUT = 2**15
"""From this many values, as in a photograph, a pass is so dear that fewer steps and rivals are tried."""
_STEPS = {"1": 60, "2": 44, "inf": 44}
"""What fits into a third of the time of a 300-step attack on a small network. Steps in L1 are dearer for any attack."""
_FIRST_RADIUS = {"1": 0.35, "2": 0.7, "inf": 1.4}
"""The longest first step, as a multiple of the change that moves every value by one `nudge`. Where the loss is flat,
a linear guess would land far out, in a poor local minimum.

These lie between the two sets of values that were tried with the schedules of minimum_norm.py.
"""
_FROM_BLIND = Schedule(alpha=1.0, beta=0.4, gamma=0.4)
_HELPED = 0.7
"""Gradients are trusted if they shorten a blind example to this share of its length. A judgement, as is the above."""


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
    where it wins, and gradients cannot shorten its example, the search goes on without them, in steps of about `nudge`.

    Cost: 75 to 95 gradients an input, or 45 for a photograph. A suspect one takes up to 20,000 forward passes more.
    """
    steps, count = (30, 4) if math.prod(goal.inputs.shape[1:]) > _LARGE_INPUT else (_STEPS[goal.norm], 9)
    logits, linearise = goal.logits(goal.inputs), best_gradients(goal)
    best = minimum_norm(
        goal,
        linearise=linearise,
        steps=2 * steps if goal.targeted else steps,
        rivals=None if goal.targeted else goal.likeliest_rivals(logits.scatter(1, rivals[:, :count], torch.inf), count),
        first_radius=_FIRST_RADIUS[goal.norm] * nudge * float(lengths(torch.ones_like(goal.inputs[:1]), goal.norm)),
        seed=seed,
        progress=progress.part(0, 0.7),
    )
    best = best.closer(Found.at(goal, goal.inputs, logits))

    generator = make_generator(seed, 1)
    blind = towards_others(goal, others=others, logits=other_logits, within=0.99 * best.distances)
    rows = goal.rows[blind.distances < best.distances]
    if len(rows):
        # On a plateau true gradients point nowhere. From the boundary they soon shorten the blind example.
        shortened = follow_boundary(
            goal[rows],
            linearise=linearise,
            schedule=_FROM_BLIND,
            steps=16,
            generator=generator,
            best=blind[rows],
            resume=True,
        )
        helped = shortened.distances < _HELPED * blind.distances[rows]
        best = best.closer_in(rows[helped], shortened[helped])
        rows, blind = rows[~helped], shortened[~helped]
    with_gradients = best.distances if linearise is by_backpropagation else torch.full_like(best.distances, torch.inf)
    if len(rows):
        found = _without_gradients(goal[rows], blind, nudge, generator, progress.part(0.7, 1))
        best = best.closer_in(rows, found)
    return Search(best.verified(goal), with_gradients)


def _without_gradients(goal: Goal, best: Found, nudge: float, generator: torch.Generator, progress: Progress) -> Found:
    """Fine differences are the more exact. Coarse ones, taken at the boundary, see something where all else is flat."""
    search = partial(follow_boundary, goal, schedule=_FROM_BLIND, steps=10, generator=generator)
    best = search(linearise=by_differences(nudge / 4), best=best, progress=progress.part(0, 0.4))
    best = walk_boundary(goal, found=best, generator=generator, progress=progress.part(0.4, 0.6))
    best = search(linearise=by_differences(nudge), best=best, resume=True, progress=progress.part(0.6, 1))
    return pull_back(goal, found=best)
