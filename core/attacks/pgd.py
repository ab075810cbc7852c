"""Projected gradient descent (Madry et al., 2018) on the margin, with momentum and a falling step size."""

from dataclasses import replace

import torch
from torch import Tensor

from core.attacks.closest import Closest
from core.attacks.descent import Descent
from core.attacks.gradients import Linearise
from core.attacks.norms import project
from core.base.progress import SILENT, Progress

_ALPHA_BETA = {"1": (8.0, 0.4), "2": (16.0, 0.2), "inf": (8.0, 0.4)}
"""The first step as a multiple of the budget, and the momentum. Steps far longer than APGD's 2 escape local minima.

Set between the best of 4 and 16, and of 0 and 0.4, on the MATLAB TRADES model and the six-layer sigmoid model.
"""


def pgd(
    closest: Closest,
    *,
    owners: Tensor,
    linearise: Linearise,
    steps: int,
    rivals: Tensor | None = None,
    generator: torch.Generator | None = None,
    progress: Progress = SILENT,
) -> Tensor:
    """Attack each input in `owners` (N,) towards its class in `rivals` (N,), or else the runner-up, until it is broken.

    Starts are random if there is a `generator`. `closest` keeps the points. Returns the least share of each pair's
    loss that was left, (N,). Cost: `steps` gradients and one forward pass a pair.
    """
    alpha, beta = _ALPHA_BETA[closest.goal.norm]
    left = torch.full_like(owners, torch.inf, dtype=torch.float)
    rows = closest.block
    for first in range(0, len(owners), rows):
        pairs = torch.arange(first, min(first + rows, len(owners)), device=owners.device)
        goal = replace(closest.goal[owners[pairs]], rivals=None if rivals is None else rivals[pairs])
        clean = goal.loss(closest.clean_logits[owners[pairs]]).clamp_min(1e-30)
        radii = torch.full_like(clean, closest.radius)
        change = torch.zeros_like(goal.inputs)
        if generator is not None:
            noise = torch.randn(change.shape, generator=generator).to(change)
            change = project(closest.radius * noise, radii, goal.norm, *goal.box)
        descent = Descent.starting(goal, change)
        for step in range(steps + 1):
            going = ~closest.broken[owners[pairs]]
            if not going.any():
                break
            if not going.all():
                descent, pairs, clean, radii = descent[going], pairs[going], clean[going], radii[going]
            points = descent.points()
            if step < steps:
                logits, gradient = linearise(descent.goal, points)
                size = alpha * (1 - step / steps) ** 3
                descent = descent.stepped(gradient, descent.slopes(gradient), radii, alpha=size, beta=beta)
            else:
                logits = goal.logits(points)
            closest.keep(owners[pairs], points, logits)
            left[pairs] = left[pairs].fmin(descent.goal.loss(logits) / clean)
            progress((first + min(rows, len(owners) - first) * step / steps) / len(owners))
    return left
