"""CLEVER itself: margins, sampled gradient norms, and the fit."""

from collections.abc import Sequence

import torch
from torch import Tensor

from core.base.progress import SILENT, Progress
from core.base.seeds import derive
from core.robustness.context import ScoringContext
from core.robustness.maxima import TargetMaxima, gather_maxima
from core.robustness.score import Estimate, estimate


def clever(
    context: ScoringContext, inputs: Tensor, logits: Tensor, targets: Sequence[list[int]], progress: Progress = SILENT
) -> list[Estimate]:
    """An estimate for each of `inputs` (G, ...), against its own `targets`. All have as many targets."""
    gathered = []
    for own, aims in zip(logits, torch.tensor(targets, device=inputs.device), strict=True):
        maxima = torch.zeros(len(aims), context.config.budget[0], device=inputs.device)
        gathered.append(
            TargetMaxima(int(own.argmax()), aims, own.max() - own[aims], maxima, torch.zeros_like(maxima[:, :2]))
        )
    gather_maxima(context.gradients, inputs, gathered, context.config, context.radius, progress)
    seed = derive(context.config.seed, 5)
    return [
        estimate(
            found.targets.tolist(),
            found.margins.tolist(),
            found.maxima.cpu().numpy(),
            found.dropped,
            context.radius,
            seed,
        )
        for found in gathered
    ]
