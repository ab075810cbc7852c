"""Descent in a ball whose radius follows the boundary: one round of a minimum-norm attack.

The ball is that of FMN (Pintor et al., 2021). Here its radius starts at DeepFool's distance and moves by Newton's
method, not by a fixed factor, so it settles in some 15 steps and the rest can go to other classes and starts.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from core.attacks.descent import Descent
from core.attacks.goal import Found, Goal, needed_lead
from core.attacks.gradients import Linearise
from core.attacks.norms import lengths, per_row, project, step_to_plane
from core.base.progress import SILENT, Progress


@dataclass(frozen=True)
class Schedule:
    """α, γ and σ fall from these values as the steps go by."""

    alpha: float
    """The size of a step, as a share of the change's."""
    beta: float
    """Momentum."""
    gamma: float
    """The most that the radius moves in a step, as a share of itself. Until there is an example, it may double."""
    sigma: float = 0.0
    """The length of the noise on the points where gradients are taken, as a multiple of the change's."""


_CUTS = {0: (9, 4.0), 2: (4, 2.0), 5: (2, 1.3), 9: (1, 1.0)}
"""step -> (count, factor): from that step on, an input keeps its `count` nearest rivals within `factor` of the nearest.

It is a judgement: what fits into some 30 passes. The other numbers in the loop below are round guesses, not tuned.
"""


def follow_boundary(
    goal: Goal,
    *,
    linearise: Linearise,
    schedule: Schedule,
    steps: int,
    generator: torch.Generator,
    rivals: Tensor | None = None,
    best: Found | None = None,
    resume: bool = False,
    first_radius: float = torch.inf,
    progress: Progress = SILENT,
) -> Found:
    """Improve on `best`, towards each of `rivals` (B, T) or else the runner-up.

    With `resume` it goes on from the best examples. Otherwise it starts afresh, with a step no longer than they are or,
    where there is none, than `first_radius`.

    Cost: `steps` gradients an input, and one for each step that each further rival lasts.
    """
    best = best or Found.nothing(goal)
    owners = goal.rows if rivals is None else goal.rows.repeat_interleave(rivals.shape[1])
    each = goal if rivals is None else goal.towards(rivals)
    clean = each.loss(goal.logits(goal.inputs)[owners]) if rivals is not None else None
    if resume:
        descent = Descent.starting(each, best.examples[owners] - each.inputs)
        estimates = best.distances[owners]
    else:
        limits = best.distances.nan_to_num(posinf=first_radius)[owners]
        descent, estimates = _first_step(each, linearise, limits)
        steps -= 1
    radii = lengths(descent.change, goal.norm)
    for step in range(steps):
        if clean is not None and step in _CUTS:
            kept = _in_contention(owners, estimates, *_CUTS[step])
            descent, owners, radii = descent[kept], owners[kept], radii[kept]
            estimates, clean = estimates[kept], clean[kept]
        left = 1 - step / steps
        # The first point has no noise, since on a linear model it is the answer.
        sigma = schedule.sigma * max(0, left - 0.3) / 0.7 if step else 0
        points = descent.points(sigma, generator)
        logits, gradient = linearise(descent.goal, points)
        trial = Found.at(descent.goal, points, logits)
        best = best.closer(trial) if len(owners) == len(goal.inputs) else best.closer_in(owners, trial)

        excess, slopes = _excess(descent.goal, logits), descent.slopes(gradient)
        size = lengths(descent.change, goal.norm)
        boundary = size.addcdiv(excess, slopes)
        if clean is not None and step < max(_CUTS):
            # The tangent errs where the loss is bumpy and the chord where it bends, so rivals are judged by both.
            chord = size * clean / (clean - excess).maximum(0.05 * clean)
            estimate = (chord * boundary.maximum(size / 2)).sqrt().nan_to_num(torch.inf, torch.inf)
            estimates = (estimate if step == 0 else (estimates + estimate) / 2).minimum(trial.distances)
        gamma, known = schedule.gamma * left**2 + 0.01, best.distances[owners]
        largest = torch.where(known.isinf(), 2 * radii, (1 + gamma) * radii).minimum(1.1 * known)
        radii = boundary.clamp((1 - gamma) * radii, largest.clamp_max(1e15))
        descent = descent.stepped(gradient, slopes, radii, alpha=schedule.alpha * left**2 + 0.02, beta=schedule.beta)
        progress((step + 1) / steps)
    return best


def _excess(goal: Goal, logits: Tensor) -> Tensor:
    """The loss, counted from a little beyond the boundary, so that a search that settles does so on an example."""
    return goal.loss(logits).add_(needed_lead(logits), alpha=1.5).nan_to_num_(0, 0, 0)


def _first_step(goal: Goal, linearise: Linearise, limits: Tensor) -> tuple[Descent, Tensor]:
    """Towards where the boundary would be if the model were linear, and how far off that is."""
    logits, gradient = linearise(goal, goal.inputs)
    change = step_to_plane(_excess(goal, logits), gradient, goal.norm, *goal.box)
    distances = lengths(change, goal.norm)
    change = project(change, distances.minimum(limits), goal.norm, *goal.box)
    momentum = -gradient / per_row(Descent.starting(goal, change).slopes(gradient), gradient)
    return Descent(goal, change, momentum), distances.where(distances > 0, torch.inf)


def _in_contention(owners: Tensor, estimates: Tensor, most: int, factor: float) -> Tensor:
    """The rows that are among the `most` nearest of their owner, and within `factor` of its nearest, by owner."""
    order = estimates.argsort(stable=True)
    order = order[owners[order].argsort(stable=True)]
    first = torch.searchsorted(owners[order], owners[order])
    places = torch.arange(len(order), device=order.device) - first
    return order[(places == 0) | ((places < most) & (estimates[order] <= factor * estimates[order][first]))]
