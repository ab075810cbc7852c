"""Batch maxima of the gradient norms, for a group of inputs that share their random offsets."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import torch
from torch import Tensor

from core.base.progress import Progress
from core.base.seeds import make_generator
from core.robustness.config import RobustnessConfig
from core.robustness.gradients import GradientNorms
from core.robustness.sampling import offsets

_ROUNDS = {1: (3.0, 64), 4: (2.5, 16), 16: (1.8, 9), 64: (1.6, 9), 256: (1.45, 9), 1024: (1.35, 9)}
"""After this many points, a target stays if its running score is within this factor of the best, and in this top.

The factors are wide because a fitted endpoint can lie well above the largest norm seen. It cannot where the norms
hardly vary, so from 16 points on, a target's factor is at most 1.1 + 6 × their relative standard deviation.
"""
_MANY_CLASSES, _MANY_CLASS_FINALISTS = 100, 3


@dataclass
class TargetMaxima:
    """One input's targets, and the batch maxima (T, N_b) that they have gathered so far."""

    predicted: int
    targets: Tensor
    margins: Tensor
    maxima: Tensor
    moments: Tensor
    """(T, 2): the sums of the norms and of their squares."""
    reduced: bool = False
    dropped: dict[int, float] = field(default_factory=dict)
    """Targets that left early, with their running scores."""

    def running_scores(self) -> Tensor:
        return self.margins / self.maxima.amax(1).clamp_min(1e-30)

    def record(self, batch: Tensor, norms: Tensor) -> None:
        """Norms (T, n), of points that belong to the batches (n,)."""
        self.maxima.scatter_reduce_(1, batch.expand_as(norms), norms, "amax")
        self.moments += torch.stack([norms.sum(1), norms.square().sum(1)], 1)

    def drop_hopeless(self, seen: int, factor: float, most: int) -> None:
        scores = self.running_scores()
        total, squares = self.moments.T
        variation = (seen * squares / total.square() - 1).clamp_min(0).sqrt().nan_to_num(torch.inf)
        factors = (1.1 + 6 * variation).clamp_max(factor) if seen >= 16 else factor
        stays = (scores <= factors * scores.min()) & (scores.argsort().argsort() < most)
        self.dropped |= dict(zip(self.targets[~stays].tolist(), scores[~stays].tolist(), strict=True))
        self.targets, self.margins = self.targets[stays], self.margins[stays]
        self.maxima, self.moments = self.maxima[stays], self.moments[stays]


def gather_maxima(
    gradients: GradientNorms,
    centres: Tensor,
    gathered: list[TargetMaxima],
    config: RobustnessConfig,
    radius: float,
    progress: Progress,
) -> None:
    """Fill in each input's maxima. For the untargeted score, targets that cannot be the nearest leave on the way."""
    batches, batch_size = config.budget
    total, device = batches * batch_size, centres.device
    rounds = _ROUNDS if config.target == "untargeted" else {}
    many = len(gathered[0].targets) >= _MANY_CLASSES

    def stream(count: int, key: int, stops: list[int]) -> Iterator[tuple[int, Tensor]]:
        generator = make_generator(config.seed, key, device=device)
        return offsets(count, centres.shape[1:], config.norm, radius, generator, stops)

    classes = torch.tensor([found.predicted for found in gathered], device=device)
    nearest = torch.stack([found.targets[found.margins.argmin()] for found in gathered])[:, None]
    trial = torch.cat([part for _, part in stream(min(32, total // 10 + 1), 0, [])])
    for found, agrees in zip(gathered, gradients.bfloat16_agrees(centres, trial, classes, nearest), strict=True):
        found.reduced = agrees

    stops = [stop for stop in rounds if many or stop >= 16]
    groups = _alike(gathered)
    for first, part in stream(total, 1, stops):
        batch = torch.arange(first, first + len(part), device=device) // batch_size
        for (_, reduced), members in groups.items():
            rows = torch.tensor(members, device=device) if len(groups) > 1 else slice(None)
            targets = torch.stack([gathered[member].targets for member in members])
            norms = gradients.norms(centres[rows], part, classes[rows], targets, reduced)
            for member, own in zip(members, norms, strict=True):
                gathered[member].record(batch, own)
        seen = first + len(part)
        if seen in stops:
            factor, most = rounds[seen]
            for found in gathered:
                found.drop_hopeless(seen, factor, _MANY_CLASS_FINALISTS if many and seen >= 64 else most)
            groups = _alike(gathered)
        progress(seen / total)


def _alike(gathered: list[TargetMaxima]) -> dict[tuple[int, bool], list[int]]:
    """Inputs with as many targets, in the same precision, can share a pass."""
    groups = defaultdict(list)
    for index, found in enumerate(gathered):
        groups[len(found.targets), found.reduced].append(index)
    return groups
