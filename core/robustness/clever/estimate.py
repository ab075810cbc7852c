"""CLEVER itself: margins, sampled gradient norms, and the fit."""

from collections.abc import Sequence

import torch
from torch import Tensor

from core.base.progress import SILENT, Progress
from core.base.seeds import derive
from core.robustness.clever.maxima import gather_maxima
from core.robustness.clever.score import Estimate, estimate
from core.robustness.context import ScoringContext


def clever(
    context: ScoringContext, points: Tensor, logits: Tensor, targets: Sequence[list[int]], progress: Progress = SILENT
) -> list[Estimate]:
    """An estimate for each of `points` (G, ...), against its own `targets`. All have as many, in order of margin."""
    aims = torch.tensor(targets, device=points.device)
    gathered = gather_maxima(context.gradients, points, logits, aims, context.config, context.radius, progress)
    seed = derive(context.config.seed, 5)
    return [
        estimate(
            found.targets.tolist(),
            found.margins.tolist(),
            found.maxima.cpu().numpy(),
            dropped=found.dropped,
            radius=context.radius,
            seed=seed,
            points=found.points,
        )
        for found in gathered
    ]
