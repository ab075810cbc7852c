"""A minimum-norm attack: descent in a ball whose radius follows the boundary, towards several classes at first.

The ball is that of FMN (Pintor et al., 2021). Its radius moves by Newton's method and not by a fixed factor, and
starts at DeepFool's distance, which is why some 60 steps do the work of several hundred.
"""

from dataclasses import replace

import torch
from torch import Tensor

from core.attacks.descent import Descent
from core.attacks.goal import Found, Goal, needed_lead
from core.attacks.gradients import Linearise
from core.attacks.norms import lengths, step_to_plane
from core.base.progress import SILENT, Progress

_ALPHA = {"1": 1.5, "2": 1.5, "inf": 1.0}
"""The first step's size, as a share of the change's."""
_LAST_ALPHA = 0.02
_GAMMA = 0.3
"""The most that the radius may move in the first step, as a share of itself."""
_ABOVE_BEST = 1.1
"""The radius may exceed the best distance by this factor."""
_CUTS = ((0.0, 9, 4.0), (0.03, 5, 1.8), (0.08, 3, 1.35), (0.16, 2, 1.15), (0.3, 1, 1.0))
"""After this share of the steps, an input keeps at most so many rivals, within this factor of its nearest."""


def minimum_norm(
    goal: Goal,
    *,
    linearise: Linearise,
    steps: int,
    rivals: Tensor | None = None,
    start: Tensor | None = None,
    progress: Progress = SILENT,
) -> Found:
    """Search from the inputs, or from the points `start`, towards each of `rivals` (B, T) or else the runner-up.

    Cost: `steps` gradients an input, and about half as many again for nine rivals, which leave as they fall behind.
    """
    owners = goal.rows if rivals is None else goal.rows.repeat_interleave(rivals.shape[1])
    each = goal if rivals is None else goal.towards(rivals)
    descent = _first_step(each, linearise, None if start is None else start[owners])
    radii = lengths(descent.change, goal.norm)
    estimates, own_best = radii.where(radii > 0, torch.inf), torch.full_like(radii, torch.inf)
    best = Found.nothing(goal)
    cuts = {int(share * steps): (most, factor) for share, most, factor in _CUTS}
    for step in range(steps - 1):
        if step in cuts and len(owners) > len(goal.inputs):
            kept = _in_contention(owners, estimates.minimum(own_best), *cuts[step])
            descent, owners, radii = descent[kept], owners[kept], radii[kept]
            estimates, own_best = estimates[kept], own_best[kept]
        if descent.goal.rivals is not None and step == max(cuts):
            descent = replace(descent, goal=goal)
        points = descent.points
        logits, gradient = linearise(descent.goal, points)
        trial = Found.at(descent.goal, points, logits)
        best = best.closer(trial) if len(owners) == len(goal.inputs) else best.closer_in(owners, trial)
        own_best = own_best.minimum(trial.distances)

        boundary = lengths(descent.change, goal.norm) + _excess(descent.goal, logits) / descent.slopes(gradient)
        boundary = boundary.maximum(radii / 2)
        estimates = boundary if step == 0 else (estimates + boundary) / 2
        decay = (1 - step / (steps - 1)) ** 2
        gamma = _GAMMA * decay + 0.01
        largest = torch.where(own_best.isfinite(), (1 + gamma) * radii, 2 * radii).minimum(_ABOVE_BEST * own_best)
        radii = boundary.clamp((1 - gamma) * radii, largest.clamp_max(1e15))
        descent = descent.stepped(gradient, radii, _LAST_ALPHA + _ALPHA[goal.norm] * decay)
        progress((step + 2) / steps)
    return best


def _excess(goal: Goal, logits: Tensor) -> Tensor:
    """The loss, counted from a little beyond the boundary, so that a search that settles does so on an example."""
    return (goal.loss(logits) + 1.5 * needed_lead(logits)).nan_to_num(0, 0, 0)


def _first_step(goal: Goal, linearise: Linearise, start: Tensor | None) -> Descent:
    """To `start`, or else to where the boundary would be if the model were linear."""
    logits, gradient = linearise(goal, goal.inputs if start is None else start)
    if start is not None:
        return Descent(goal, start - goal.inputs, gradient)
    return Descent(goal, step_to_plane(_excess(goal, logits), gradient, goal.norm, *goal.box), gradient)


def _in_contention(owners: Tensor, estimates: Tensor, most: int, factor: float) -> Tensor:
    """The rows that are among the `most` nearest of their owner, and within `factor` of its nearest, by owner."""
    order = estimates.argsort(stable=True)
    order = order[owners[order].argsort(stable=True)]
    first = torch.searchsorted(owners[order], owners[order])
    places = torch.arange(len(order), device=order.device) - first
    return order[(places == 0) | ((places < most) & (estimates[order] <= factor * estimates[order][first]))]
