"""Batch maxima of the gradient norms, for a group of inputs that share their random offsets."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import torch
from torch import Tensor

from core.base.progress import Progress
from core.base.seeds import make_generator
from core.robustness.clever.gradients import GradientNorms
from core.robustness.config import RobustnessConfig

Rounds = dict[int, tuple[float, int]]
"""points -> (factor, count): after so many points, keep the `count` lowest scores within `factor` of the lowest."""

_ROUNDS: Rounds = {16: (1.8, 9), 64: (1.6, 9), 256: (1.45, 9), 1024: (1.35, 9)}
"""The factors are wide because a fitted endpoint can lie well above the largest norm seen. It cannot where the norms
hardly vary, so from 16 points on, a target's factor is at most 1.1 + 6 × their relative standard deviation.
"""
_MANY_CLASSES = 100
_MANY_CLASS_ROUNDS: Rounds = {1: (3.0, 64), 4: (2.5, 16), 16: (1.8, 9), 64: (1.6, 3), 256: (1.45, 3), 1024: (1.35, 3)}

_PHOTOGRAPH_VALUES = 2**15
_PHOTOGRAPH_ROUNDS: Rounds = {1: (1.7, 12), 4: (1.5, 6), 16: (1.35, 3), 64: (1.3, 3), 256: (1.2, 3)}
"""For many classes and large inputs, where a pass is dear. On four ImageNet photographs with a ResNet-18, one target's
norms varied by 2 to 17% between points, and the norms of different targets by a factor of up to 1.9."""
_SCREENED_TOGETHER, _UNSEEN_STEEPNESS = 16, 1.2
"""A photograph's targets are tried in order of margin, until even this many times the steepest so far cannot win."""
_PARTS, _CLOSE = 4, 1.06
"""A photograph's sampling ends after a quarter of the points, unless a second target is within 6% of the best.
At the quick preset, two endpoints fitted to norms that vary by 5% are off by about 5% from each other."""
_ENDPOINT_DEVIATIONS = 6.3
"""For normal norms, a law of shape 10 ends 6.5 deviations above their mean in batches of 8, and 6.1 in batches of 32.
So smaller batches hardly move the score, and it can be foreseen from the mean and deviation."""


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
    points: int = 0
    """How many points the remaining targets have been sampled at."""
    finished: bool = False

    def running_scores(self) -> Tensor:
        return self.margins / self.maxima.amax(1).clamp_min(1e-30)

    def record(self, batch: Tensor, norms: Tensor) -> None:
        """Norms (T, n), of points that belong to the batches (n,)."""
        self.maxima.scatter_reduce_(1, batch.expand_as(norms), norms, "amax")
        self.moments += torch.stack([norms.sum(1), norms.square().sum(1)], 1)
        self.points += len(batch)

    def drop_hopeless(self, factor: float, most: int) -> None:
        scores = self.running_scores()
        factors = (1.1 + 6 * self._variation()).clamp_max(factor) if self.points >= 16 else factor
        self.keep((scores <= factors * scores.min()) & (scores.argsort().argsort() < most), scores)

    def finish_if_decided(self) -> None:
        endpoints = self.moments[:, 0] / self.points * (1 + _ENDPOINT_DEVIATIONS * self._variation())
        foreseen = (self.margins / endpoints).nan_to_num(torch.inf)
        self.keep(foreseen <= _CLOSE * foreseen.min(), self.running_scores())
        self.finished = len(self.targets) == 1

    def keep(self, stays: Tensor, scores: Tensor) -> None:
        self.dropped |= dict(zip(self.targets[~stays].tolist(), scores[~stays].tolist(), strict=True))
        self.targets, self.margins = self.targets[stays], self.margins[stays]
        self.maxima, self.moments = self.maxima[stays], self.moments[stays]

    def _variation(self) -> Tensor:
        """(T,) the norms' standard deviation, as a share of their mean."""
        total, squares = self.moments.T
        return (self.points * squares / total.square() - 1).clamp_min(0).sqrt().nan_to_num(torch.inf)


def gather_maxima(
    gradients: GradientNorms,
    centres: Tensor,
    logits: Tensor,
    targets: Tensor,
    config: RobustnessConfig,
    radius: float,
    progress: Progress,
) -> list[TargetMaxima]:
    """For `centres` (G, ...), their logits (G, K) and their targets (G, T), which are in order of margin.

    For the untargeted score, targets that cannot be the nearest leave on the way.
    """
    batches, batch_size = config.budget
    total, device = batches * batch_size, centres.device
    rounds = _rounds(config, targets.shape[1], centres[0].numel())
    # Batches that the user sized, and the paper's, are never cut short.
    may_finish = rounds is _PHOTOGRAPH_ROUNDS and config.batch_size is None and config.preset != "paper"
    parts = _PARTS if may_finish else 1
    classes = logits.argmax(1)
    gathered = []
    for own, predicted, aims in zip(logits, classes.tolist(), targets, strict=True):
        maxima, moments = own.new_zeros(len(aims), batches * parts), own.new_zeros(len(aims), 2)
        gathered.append(TargetMaxima(predicted, aims, own[predicted] - own[aims], maxima, moments))

    def stream(count: int, key: int, stops: list[int]) -> Iterator[tuple[int, Tensor]]:
        generator = make_generator(config.seed, key, device=device)
        return gradients.domain.offsets(count, centres.shape[1:], config.norm, radius, generator, stops)

    trial = torch.cat([part for _, part in stream(min(32, total // parts // 10 + 1), 0, [])])
    for found, agrees in zip(gathered, gradients.bfloat16_agrees(centres, trial, classes, targets[:, :1]), strict=True):
        found.reduced = agrees

    early_end = total // parts if may_finish else 0
    for first, part in stream(total, 1, sorted({*rounds, early_end})):
        batch = torch.arange(first, first + len(part), device=device) // (batch_size // parts)
        if first == 0 and rounds is _PHOTOGRAPH_ROUNDS:
            for centre, found in zip(centres, gathered, strict=True):
                _screen(gradients, centre, part, found)
        else:
            _sample(gradients, centres, classes, gathered, part, batch)
        seen = first + len(part)
        for found in gathered:
            if seen in rounds and not found.finished:
                found.drop_hopeless(*rounds[seen])
            if seen == early_end:
                found.finish_if_decided()
        progress(seen / total)
        if all(found.finished for found in gathered):
            break
    for found in gathered:
        found.maxima = found.maxima[:, :batches] if found.finished else found.maxima.view(-1, batches, parts).amax(2)
    return gathered


def _rounds(config: RobustnessConfig, targets: int, values: int) -> Rounds:
    if config.target != "untargeted":
        return {}
    if targets < _MANY_CLASSES:
        return _ROUNDS
    return _PHOTOGRAPH_ROUNDS if values > _PHOTOGRAPH_VALUES else _MANY_CLASS_ROUNDS


def _sample(
    gradients: GradientNorms,
    centres: Tensor,
    classes: Tensor,
    gathered: list[TargetMaxima],
    offsets: Tensor,
    batch: Tensor,
) -> None:
    """Inputs with as many targets, in the same precision, share a pass."""
    groups = defaultdict(list)
    for index, found in enumerate(gathered):
        if not found.finished:
            groups[len(found.targets), found.reduced].append(index)
    for (_, reduced), members in groups.items():
        rows = slice(None) if len(members) == len(gathered) else torch.tensor(members, device=centres.device)
        targets = torch.stack([gathered[member].targets for member in members])
        norms = gradients.norms(centres[rows], offsets, classes[rows], targets, reduced)
        for member, own in zip(members, norms, strict=True):
            gathered[member].record(batch, own)


def _screen(gradients: GradientNorms, centre: Tensor, offset: Tensor, found: TargetMaxima) -> None:
    """Sample the first point (1, ...) for the targets whose margins give them a chance. The rest get rough scores."""
    own = torch.tensor([found.predicted], device=centre.device)
    norms = centre.new_zeros(0)
    for aims in found.targets.split(_SCREENED_TOGETHER):
        tried = len(norms)
        if tried and found.margins[tried] > _UNSEEN_STEEPNESS * norms.max() * (found.margins[:tried] / norms).min():
            break
        norms = torch.cat([norms, gradients.norms(centre[None], offset, own, aims[None], found.reduced)[0, :, 0]])
        # Masked gradients are zero for every target alike.
        if not norms.any():
            break
    places = torch.arange(len(found.targets), device=centre.device)
    found.keep(places < len(norms), found.margins / norms.max().clamp_min(1e-30))
    found.record(places[:1], norms[:, None])
