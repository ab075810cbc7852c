"""CLEVER itself: margins, sampled gradient norms, and the fit."""

from collections.abc import Sequence

import torch
from torch import Tensor

from core.base.progress import SILENT, Progress
from core.base.seeds import derive
from core.robustness.bench import Bench
from core.robustness.maxima import Race, gather_maxima
from core.robustness.score import Estimate, estimate


def clever(
    bench: Bench, inputs: Tensor, logits: Tensor, targets: Sequence[list[int]], progress: Progress = SILENT
) -> list[Estimate]:
    """An estimate for each of `inputs` (G, ...), against its own `targets`. All have as many targets."""
    races = []
    for own, aims in zip(logits, torch.tensor(targets, device=inputs.device), strict=True):
        maxima = torch.zeros(len(aims), bench.config.budget[0], device=inputs.device)
        races.append(Race(int(own.argmax()), aims, own.max() - own[aims], maxima, torch.zeros_like(maxima[:, :2])))
    gather_maxima(bench.probe, inputs, races, bench.config, bench.radius, progress)
    seed = derive(bench.config.seed, 5)
    return [
        estimate(
            race.targets.tolist(), race.margins.tolist(), race.maxima.cpu().numpy(), race.dropped, bench.radius, seed
        )
        for race in races
    ]
