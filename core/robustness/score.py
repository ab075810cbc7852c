"""From batch maxima to scores, and what to doubt about them."""

import math
from dataclasses import dataclass

import numpy as np

from core.robustness import weibull
from core.robustness.result import Fit, Flag, TargetScore

_ROUNDING = 1.001
"""On a linear model score and attack agree to rounding error, which refutes nothing."""
_FAR_OFF = 3.0
_GRADIENTS_LOSE = 2.0


@dataclass(frozen=True)
class Estimate:
    """CLEVER's own answer for one input, with the deciding target first."""

    targets: list[TargetScore]
    batch_maxima: np.ndarray
    interval: tuple[float, float]
    bootstrap_p: float | None
    dropped: dict[int, float]
    """Rough scores of the targets that left early, lowest first."""


def capped_score(margin: float, lipschitz: float, radius: float) -> float:
    """min(g(x₀)/L, R)."""
    return min(margin / lipschitz, radius) if lipschitz > 0 else radius * (margin > 0)


def fit_rows(maxima: np.ndarray) -> list[Fit | None]:
    """A fit for each row of (T, N_b) that varies."""
    fits: list[Fit | None] = [None] * len(maxima)
    varying = np.flatnonzero(weibull.has_spread(maxima))
    for rows in np.array_split(varying, math.ceil(maxima.size / 2**18)) if len(varying) else []:
        laws = weibull.fit(maxima[rows])
        distances = weibull.ks_distance(maxima[rows], laws)
        figures = np.column_stack([*laws, distances, weibull.ks_p_value(distances, maxima.shape[1])])
        for row, values in zip(rows, figures.tolist(), strict=True):
            fits[row] = Fit(**dict(zip(Fit.model_fields, values, strict=True)))
    return fits


def estimate(
    targets: list[int], margins: list[float], maxima: np.ndarray, dropped: dict[int, float], radius: float, seed: int
) -> Estimate:
    dropped = {target: min(dropped[target], radius) for target in sorted(dropped, key=dropped.__getitem__)}
    scores = []
    for target, margin, row, fit in zip(targets, margins, maxima, fit_rows(maxima), strict=True):
        lipschitz = fit.location if fit else float(row.max())
        score = capped_score(margin, lipschitz, radius)
        scores.append(TargetScore(target=target, margin=margin, lipschitz=lipschitz, score=score, fit=fit))
    order = sorted(range(len(scores)), key=lambda row: (_uncapped(scores[row]), scores[row].margin))
    deciding, ranked = scores[order[0]], [scores[row] for row in order]
    if deciding.fit is None:
        return Estimate(ranked, maxima[order], (deciding.score, deciding.score), None, dropped)
    p_value, low, high = weibull.bootstrap(maxima[order[0]], deciding.fit.law, seed)
    interval = (capped_score(deciding.margin, high, radius), capped_score(deciding.margin, low, radius))
    return Estimate(ranked, maxima[order], interval, p_value, dropped)


def doubts(found: Estimate, distance: float, distance_with_gradients: float, radius: float) -> list[Flag]:
    """An example at distance d proves L ≥ g(x₀)/d. Gradients far smaller than that do not describe the model."""
    deciding = found.targets[0]
    refuted = deciding.score > _ROUNDING * distance
    masked = (
        deciding.lipschitz == 0
        or (distance <= radius and _uncapped(deciding) > _FAR_OFF * distance)
        or (distance <= radius and distance_with_gradients > _GRADIENTS_LOSE * distance and refuted)
    )
    rejected = deciding.fit is not None and (deciding.fit.ks_p < 0.05 or (found.bootstrap_p or 1) <= 0.005)
    flags: dict[Flag, bool] = {
        "masked": masked and deciding.margin > 0,
        "refuted": refuted and deciding.margin > 0,
        "fit-rejected": rejected,
        "capped": deciding.score >= radius and not refuted and not masked,
    }
    return [flag for flag, applies in flags.items() if applies]


def _uncapped(target: TargetScore) -> float:
    return capped_score(target.margin, target.lipschitz, math.inf) if target.margin > 0 else 0.0
