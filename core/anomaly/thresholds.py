"""Where to draw the line between normal and abnormal, and what a line gets right."""

from typing import NamedTuple

import numpy as np

# Rounding must not lift the score of a repeated row over a threshold that is its own.
_ROUNDING_MARGIN = 1 + 1e-5
SIGNIFICANCE = 0.05
"""The customary 1 in 20."""
# Round figures, checked on made-up clean tables like those of the benchmark of false alarms.
_MOST_OUTLIERS = 0.3
_FEWEST_SPACINGS = 20
_BANDS = ((1.2, 1.5), (1.5, 2.2), (2, 3.5), (3, 6))
_SMALLEST_STEP = 1.5


def threshold_for(normal_scores: np.ndarray, false_alarm_rate: float) -> float:
    """The score that a fresh normal item exceeds with this probability, from n held-out normal scores.

    The k-th largest of them is exceeded with probability k / (n + 1), whatever their distribution. Rates under
    1 / (n + 1) lie beyond the largest, and are reached along a Pareto tail fitted to the top scores (Hill's estimate).
    That takes the top quarter, and at most 30: round numbers, with no recorded tuning.
    """
    scores = np.sort(normal_scores.astype(np.float64))
    rank = false_alarm_rate * (len(scores) + 1)
    if rank >= 1:
        return float(np.quantile(scores, 1 - false_alarm_rate, method="weibull")) * _ROUNDING_MARGIN
    tail = np.log(scores[-min(max(len(scores) // 4, 2), 30) :].clip(min=scores[-1] / 1000 + 1e-30))
    return float(scores[-1] * rank ** -(tail[1:] - tail[0]).mean()) * _ROUNDING_MARGIN


def fault_score(normal_scores: np.ndarray, false_alarm_rate: float) -> float:
    """Ten times what any normal item scores, and so above the threshold."""
    return 10 * max(float(normal_scores.max()), threshold_for(normal_scores, false_alarm_rate), 1.0)


def clear_line(normal_scores: np.ndarray, false_alarm_rate: float, count: int) -> float:
    """The score that only one in twenty files of `count` normal items would reach at all. Faults lie above it."""
    return min(threshold_for(normal_scores, SIGNIFICANCE / count), fault_score(normal_scores, false_alarm_rate))


def flagged_by_chance(normal_scores: np.ndarray, threshold: float, count: int) -> int:
    """The most of `count` normal items that lie above the threshold, in 19 runs of 20.

    With k of n held-out scores above it, the true rate is at worst Beta(k + 1, n − k), so the number is beta-binomial.
    """
    above = int(np.count_nonzero(normal_scores > threshold))
    if above == len(normal_scores):
        return count
    generator = np.random.default_rng(0)
    draws = generator.binomial(count, generator.beta(above + 1, len(normal_scores) - above, 20_000))
    return int(np.quantile(draws, 1 - SIGNIFICANCE, method="higher"))


def without_slips(scores: np.ndarray) -> np.ndarray:
    """Scores without the one or two, such as a row with −999, that are ten times all the rest."""
    top = np.sort(scores)[::-1][: min(3, len(scores) // 10 + 1)]
    breaks = np.flatnonzero(top[:-1] > 10 * top[1:].clip(min=1))
    return scores[scores <= top[breaks[-1] + 1]] if len(breaks) else scores


def without_outliers(scores: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    """The scores of a mixed file that may pass for normal: all but those that stand apart from the rest.

    Height alone shows nothing, since heavy tails and the edge that training left out both score very high.
    Copies, which share a number in `groups`, count once.
    """
    distinct = scores if groups is None else scores[np.unique(groups, return_index=True)[1]]
    ordered = np.sort(distinct)[::-1]
    # Errors far under those of training, which average 1, differ only by rounding.
    padded = ordered.astype(np.float64) + 0.01
    slips = len(ordered) - len(without_slips(ordered))
    return scores[scores <= ordered[max(slips, _above_a_gap(padded), _above_a_valley(padded))]]


def _above_a_gap(ordered: np.ndarray) -> int:
    """How many of these scores, highest first, lie above a gap that no tail would leave.

    In a power-law tail, however heavy, the spacings k·log(sₖ / sₖ₊₁) are independent and exponential with one mean
    (Rényi). So one of them over the mean of the next m exceeds r with probability (1 + r / m)⁻ᵐ.
    """
    steps = -np.diff(np.log(ordered))
    spacings = np.arange(1, len(ordered)) * steps
    sums = np.r_[0, spacings.cumsum()]
    ranks = np.arange(1, int(_MOST_OUTLIERS * len(ordered)) + 1)
    following = np.minimum(ranks + _FEWEST_SPACINGS, len(ordered) * 3 // 4 - ranks)
    chances = (1 + spacings[ranks - 1] / (sums[ranks + following] - sums[ranks] + 1e-12)) ** -following
    is_gap = (chances < SIGNIFICANCE / 5 / ranks) & (steps[ranks - 1] > np.log(_SMALLEST_STEP))
    return int(ranks[is_gap].max(initial=0))


def _above_a_valley(ordered: np.ndarray) -> int:
    """How many of these scores, highest first, form a hump of their own.

    Normal items thin out with distance, the root of the score. Then of those in two adjoining bands of distance, the
    outer band holds at most its share of the width, which a binomial test checks.
    """
    from scipy.special import bdtrc

    distances = np.sqrt(ordered[::-1])
    starts = np.geomspace(np.quantile(distances, 1 - _MOST_OUTLIERS), distances[-1], 200)
    best, count = SIGNIFICANCE / 100, 0
    for inner, outer in _BANDS:
        low, middle, high = (np.searchsorted(distances, starts * edge) for edge in (1, inner, outer))
        chances = bdtrc(high - middle - 1, high - low, (outer - inner) / (outer - 1))
        place = chances.argmin()
        if chances[place] < best:
            best, count = chances[place], len(distances) - (low[place] + middle[place]) // 2
    return int(count)


class Tally(NamedTuple):
    """What flags got right, among the items that have a label."""

    caught: int
    missed: int
    false_alarms: int
    passed: int

    @property
    def precision(self) -> float:
        return self.caught / max(self.caught + self.false_alarms, 1)

    @property
    def recall(self) -> float:
        return self.caught / max(self.caught + self.missed, 1)

    @property
    def false_alarm_rate(self) -> float:
        return self.false_alarms / max(self.false_alarms + self.passed, 1)


def tally(flags: np.ndarray, labels: np.ndarray) -> Tally:
    """`labels` are 1 for an anomaly, 0 for normal and -1 for unknown."""
    return Tally(*(int(np.count_nonzero(side & (labels == label))) for label in (1, 0) for side in (flags, ~flags)))
