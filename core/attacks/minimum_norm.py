"""The shortest change that gradients lead to, in three rounds that guard against each other's poor local minima.

The schedules come from two-level factorial trials on the first 32 test images of the MATLAB TRADES model, the
six-layer sigmoid model, sample:cnn and sample:cnn-adversarial, and the first 8 of the ResNet-20.
"""

from functools import partial

import torch
from torch import Tensor

from core.attacks.boundary import Schedule, follow_boundary
from core.attacks.goal import Found, Goal
from core.attacks.gradients import Linearise
from core.base.progress import SILENT, Progress
from core.base.seeds import make_generator

_FIRST = Schedule(alpha=1.5, beta=0.2, gamma=0.5)
"""Towards the runner-up. It finds the scale."""
_ROAMING = Schedule(alpha=3.0, beta=0.35, gamma=0.4, sigma=1.5)
"""Afresh at that scale, towards every rival, with long steps and noise."""
_SETTLING = Schedule(alpha=0.9, beta=0.5, gamma=0.3)
"""On from the best example of both."""


def minimum_norm(
    goal: Goal,
    *,
    linearise: Linearise,
    steps: int,
    rivals: Tensor | None = None,
    first_radius: float = torch.inf,
    seed: int = 0,
    progress: Progress = SILENT,
) -> Found:
    """Search towards each of `rivals` (B, T), or else the runner-up. The first step is at most `first_radius` long.

    Cost: `steps` gradients an input. Nine rivals add about 30, since they leave as they fall behind.
    """
    first = max(2, steps // 4)
    roaming = (steps - first) // 2
    search = partial(follow_boundary, goal, linearise=linearise, generator=make_generator(seed))
    best = search(schedule=_FIRST, steps=first, first_radius=first_radius, progress=progress.part(0, 0.15))
    best = search(schedule=_ROAMING, steps=roaming, rivals=rivals, best=best, progress=progress.part(0.15, 0.75))
    rest = steps - first - roaming
    return search(schedule=_SETTLING, steps=rest, best=best, resume=True, progress=progress.part(0.75, 1))
