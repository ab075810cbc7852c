"""Adversarial images that survive being saved, with 256 levels a channel."""

import math

import torch

from core.attacks.goal import Found, Goal
from core.attacks.norms import lengths, per_row

_STRONGER = (1, 1.02, 1.05, 1.1, 1.2, 1.4, 1.7, 2, 3, 5)
_WEAKER = (0.99, 0.97, 0.94, 0.9, 0.8)
"""Rounding adds to a change, which may take it over a budget."""


def in_whole_levels(goal: Goal, found: Found, within: float = math.inf) -> Found:
    """For each example, one on the grid of levels that still reaches the goal, and lies `within` the budget.

    The change is scaled, by the first factor that works, before it is rounded. One that would round to nothing is
    first scaled until its largest value does not.
    """
    levels = 255 * (found.examples - goal.inputs)
    levels = levels * per_row((0.51 / lengths(levels, "inf").clamp_min(1e-6)).clamp_min(1), levels)
    most = math.floor(255 * within + 1e-3) if goal.norm == "inf" and math.isfinite(within) else 255
    best = Found.nothing(goal)
    for factor in _STRONGER if math.isinf(within) else (1, *_WEAKER, *_STRONGER[1:]):
        rows = goal.rows[found.distances.isfinite() & best.distances.isinf()]
        if not len(rows):
            break
        some = goal[rows]
        points = some.clip(some.inputs + (factor * levels[rows]).clamp(-most, most) / 255)
        points = (255 * points).round().clamp(0, 255) / 255
        trial = Found.at(some, points, some.logits(points))
        allowed = trial.distances.where(trial.distances <= within * (1 + 1e-5) + 1e-7, torch.inf)
        best = best.closer_in(rows, Found(points, allowed))
    return best
