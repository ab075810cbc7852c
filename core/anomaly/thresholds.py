"""Where to draw the line between normal and abnormal, and what a line gets right."""

from typing import NamedTuple

import numpy as np

# Rounding must not lift the score of a repeated row over a threshold that is its own.
_ROUNDING_MARGIN = 1 + 1e-5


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


def without_outliers(scores: np.ndarray) -> np.ndarray:
    """The scores of a mixed file that may pass for normal: all but those past Tukey's outer fence, on a log scale."""
    logs = np.log(scores.astype(np.float64) + scores.mean() * 1e-6 + 1e-30)
    low, high = np.quantile(logs, [0.25, 0.75])
    return scores[logs <= high + max(3 * (high - low), 1.0)]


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
