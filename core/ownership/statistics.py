"""The tests: an exact stratified permutation test, Welch's t-test, a test of balance, and Holm's correction."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from core.ownership.config import LIKELY

SMALLEST_P = 1e-200
"""Probabilities below this are dropped from exact distributions, and p-values are never reported below it."""


class Comparison(NamedTuple):
    """How far the private scores lie above the public ones."""

    p_value: float
    effect: float = 0.0
    half_width: float = 0.0
    effect_size: float = 0.0


def groups_of(numbers: np.ndarray) -> list[np.ndarray]:
    """The positions of each distinct value."""
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)


def permutation_test(scores: np.ndarray, is_private: np.ndarray, strata: np.ndarray, alpha: float) -> Comparison:
    """P(a reshuffle of `is_private` within each stratum gives the private side at least its present total).

    `scores` (n,) are integers, so the null distribution is computed exactly, with no sampling: it is the convolution
    of each stratum's. The effect is the mean of the strata's differences, weighted by n₁·n₀ / n.
    """
    null, observed = np.ones(1), 0
    weight = lead = variance = squares = freedom = 0.0
    for members in groups_of(strata):
        values, chosen = scores[members] - scores[members].min(), is_private[members]
        size, drawn = len(values), int(chosen.sum())
        if drawn in (0, size):
            continue
        null = np.convolve(null, _subset_sums(values, drawn))
        kept = np.flatnonzero(null > SMALLEST_P * 1e-20)
        null = null[kept[0] : kept[-1] + 1]
        observed += values[chosen].sum() - kept[0]
        share = drawn * (size - drawn) / size
        weight += share
        lead += values[chosen].sum() - drawn * values.mean()
        variance += share * values.var(ddof=1)
        squares += drawn * values[chosen].var() + (size - drawn) * values[~chosen].var()
        freedom += size - 2
    if not variance:
        return Comparison(1.0)
    p_value = float(np.clip(null[max(observed, 0) :].sum(), SMALLEST_P, 1.0))
    half_width = -special.ndtri(alpha) * variance**0.5 / weight
    std = (squares / freedom if squares else variance / weight) ** 0.5
    return Comparison(p_value, lead / weight, half_width, lead / weight / std)


def _subset_sums(values: np.ndarray, drawn: int) -> np.ndarray:
    """P(sum = 0, 1, 2, ...) for `drawn` of these non-negative integers, taken without replacement."""
    width = np.sort(values)[-drawn:].sum() + 1
    ways = np.zeros((drawn + 1, width))
    ways[0, 0] = 1
    for value in values:
        ways[1:, value:] += ways[:-1, : width - value].copy()
    return ways[drawn] / ways[drawn].sum()


def welch_test(scores: np.ndarray, is_private: np.ndarray, alpha: float) -> Comparison:
    """One-sided: t = (mean₁ − mean₀) / √(s₁²/n₁ + s₀²/n₀), with the Welch-Satterthwaite degrees of freedom."""
    private, public = scores[is_private].astype(float), scores[~is_private].astype(float)
    effect = private.mean() - public.mean()
    if np.ptp(private) == 0 and np.ptp(public) == 0:
        return Comparison(1.0, effect)
    # SciPy warns of lost precision where one side is constant, as saturated scores can be. Its answer holds.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        test = stats.ttest_ind(private, public, equal_var=False, alternative="greater")
    half_width = effect - test.confidence_interval(1 - alpha).low
    std = np.sqrt((private.var(ddof=1) + public.var(ddof=1)) / 2)
    return Comparison(max(float(test.pvalue), SMALLEST_P), effect, half_width, effect / std)


def balance_test(features: np.ndarray, is_private: np.ndarray, strata: np.ndarray) -> float:
    """The p-value of "within each stratum, features (N, d) have the same mean on both sides".

    T is the private side's total of the centred features, and V its covariance under reshuffling: TᵀV⁺T ~ χ²(rank V).
    """
    total, covariance = np.zeros(features.shape[1]), np.zeros((features.shape[1],) * 2)
    for members in groups_of(strata):
        size, drawn = len(members), is_private[members].sum()
        if 0 < drawn < size:
            centred = features[members] - features[members].mean(0, dtype=float)
            total += centred[is_private[members]].sum(0)
            covariance += drawn * (size - drawn) / (size * (size - 1)) * centred.T @ centred
    variances, axes = np.linalg.eigh(covariance)
    varies = variances > 1e-9 * max(variances[-1], 1.0)
    statistic = ((total @ axes[:, varies]) ** 2 / variances[varies]).sum()
    return float(special.chdtrc(varies.sum(), statistic)) if varies.any() else 1.0


def detectable_effect(standard_error: float, level: float) -> float:
    """The effect that a one-sided test at this level finds with the chance LIKELY: (z_level + z_LIKELY)·error."""
    return float((special.ndtri(LIKELY) - special.ndtri(level)) * standard_error)


def holm(p_values: list[float]) -> list[float]:
    """Holm's step-down correction: the chance of any false accusation stays below alpha, whatever the dependence."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return corrected.clip(max=1.0).tolist()
