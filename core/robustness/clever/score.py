"""From batch maxima to scores."""

import math
from dataclasses import dataclass

import numpy as np

from core.robustness.clever import weibull
from core.robustness.scores import Fit, TargetScore


@dataclass(frozen=True)
class Estimate:
    """CLEVER's own answer for one input, with the deciding target first."""

    score: float
    targets: list[TargetScore]
    batch_maxima: np.ndarray
    interval: tuple[float, float]
    bootstrap_p: float | None
    dropped: dict[int, float]
    """Rough scores of the targets that left early, lowest first."""
    points: int
    """How many were sampled."""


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
    targets: list[int],
    margins: list[float],
    maxima: np.ndarray,
    *,
    dropped: dict[int, float],
    radius: float,
    seed: int,
    points: int,
) -> Estimate:
    dropped = {target: min(dropped[target], radius) for target in sorted(dropped, key=dropped.__getitem__)}
    scores = []
    for target, margin, row, fit in zip(targets, margins, maxima, fit_rows(maxima), strict=True):
        lipschitz = fit.location if fit else float(row.max())
        score = capped_score(margin, lipschitz, radius)
        scores.append(TargetScore(target=target, margin=margin, lipschitz=lipschitz, score=score, fit=fit))
    order = sorted(range(len(scores)), key=lambda row: (_uncapped(scores[row]), scores[row].margin))
    deciding, ranked = scores[order[0]], [scores[row] for row in order]
    score = capped_score(deciding.margin, deciding.lipschitz, radius)
    if deciding.fit is None:
        return Estimate(score, ranked, maxima[order], (score, score), None, dropped, points)
    p_value, low, high = weibull.bootstrap(maxima[order[0]], deciding.fit.law, seed)
    interval = (capped_score(deciding.margin, high, radius), capped_score(deciding.margin, low, radius))
    return Estimate(score, ranked, maxima[order], interval, p_value, dropped, points)


def _uncapped(target: TargetScore) -> float:
    return capped_score(target.margin, target.lipschitz, math.inf) if target.margin > 0 else 0.0
