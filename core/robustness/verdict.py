"""Setting CLEVER's estimate against the attack: the score that stands, and what to doubt about it."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from core.robustness.clever.score import Estimate, capped_score
from core.robustness.context import ScoringContext
from core.robustness.scores import Flag, TargetScore

_POINTS_ON_THE_WAY = 16
_AT_RISK = 0.75
"""Below this share of the attack's distance, an estimate is out of reach of a somewhat stronger attack, and stands.

A round figure. Searching the way for every input halved the median score of a model whose scores no attack had beaten.
"""
_RIVALS = 3
"""Slopes on the way are taken for the example's class, and for this many of the nearest targets."""
_ROUNDING = 1.001
"""On a linear model score and attack agree to rounding error, which refutes nothing."""
_FAR_OFF, _GRADIENTS_LOSE = 3.0, 2.0
"""Gradients are masked if they understate a proven slope, or lose to a search without them, by these factors."""


@dataclass(frozen=True)
class Verdict:
    score: float
    targets: list[TargetScore]
    flags: list[Flag]


@dataclass(frozen=True)
class Refuter:
    """The attack's outcome for one input."""

    change: Tensor
    distance: float
    """Infinite if there is no example."""
    logits: Tensor
    """(K,) at the example."""
    distance_with_gradients: float


def offsets_on_the_way(refuter: Refuter, radius: float) -> Tensor:
    """(n, ...) from the input to its example, or to the edge of the ball."""
    reach = min(1.0, radius / refuter.distance) if refuter.distance > 0 else 0.0
    shares = torch.linspace(0, reach, _POINTS_ON_THE_WAY, device=refuter.change.device)
    return shares.view(-1, *[1] * refuter.change.ndim) * refuter.change


def judge(context: ScoringContext, point: Tensor, logits: Tensor, estimate: Estimate, refuter: Refuter) -> Verdict:
    """Every slope inside the ball is a lower bound on L, and so is g(x₀)/d for an example at distance d.

    Random points lie near the ball's edge, far beyond the boundary, and in a deep network they miss the steep slopes
    near it. So where the estimate comes near the example, slopes are also taken on the line to it.
    """
    predicted, radius, distance = int(logits.argmax()), context.radius, refuter.distance
    slopes = {target.target: target.lipschitz for target in estimate.targets}
    if estimate.score > _AT_RISK * distance:
        aims = list(dict.fromkeys([int(refuter.logits.argmax()), *list(slopes)[:_RIVALS]]))
        own, rivals = torch.tensor([predicted], device=point.device), torch.tensor([aims], device=point.device)
        seen = context.gradients.norms(point[None], offsets_on_the_way(refuter, radius), own, rivals, False)
        for aim, slope in zip(aims, seen[0].amax(1).tolist(), strict=True):
            slopes[aim] = max(slope, slopes.get(aim, 0.0))

    margins, crossed = (logits[predicted] - logits).tolist(), (refuter.logits > refuter.logits[predicted]).tolist()
    by_slopes = {
        aim: capped_score(margins[aim], slope, math.inf) if margins[aim] else 0.0 for aim, slope in slopes.items()
    }
    scores = {aim: min(score, radius, distance if crossed[aim] else math.inf) for aim, score in by_slopes.items()}
    score = min(*scores.values(), distance)
    targets = [target.model_copy(update={"score": scores[target.target]}) for target in estimate.targets]
    return Verdict(score, targets, _doubts(estimate, min(by_slopes.values()), refuter, radius))


def _doubts(estimate: Estimate, by_slopes: float, refuter: Refuter, radius: float) -> list[Flag]:
    """`by_slopes` is the uncapped score from all the slopes seen. Far above the distance, it shows them to be false."""
    deciding, distance = estimate.targets[0], refuter.distance
    refuted = estimate.score > _ROUNDING * distance
    masked = math.isinf(by_slopes) or (
        distance <= radius
        and (
            by_slopes > _FAR_OFF * distance
            or (refuted and refuter.distance_with_gradients > _GRADIENTS_LOSE * distance)
        )
    )
    rejected = deciding.fit is not None and (deciding.fit.ks_p < 0.05 or (estimate.bootstrap_p or 1) <= 0.005)
    flags: dict[Flag, bool] = {
        "masked": masked and deciding.margin > 0,
        "refuted": refuted and deciding.margin > 0,
        "fit-rejected": rejected,
        "capped": by_slopes >= radius and not refuted and not masked,
    }
    return [flag for flag, applies in flags.items() if applies]
