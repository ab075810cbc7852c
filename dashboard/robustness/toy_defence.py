"""Attack and defence in a plane. The boundary is a straight line, so the strongest attack is known exactly.

Its numbers serve the lesson's pictures alone. No analysis uses them.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

_CENTRE, _SPREAD = np.array([0.9, 0.16]), np.array([0.6, 0.05])
"""Of one class; the other is its mirror image. The second feature never errs, but the classes lie close in it."""
_PENALTY = 1e-4
"""On the squared weights, which would otherwise grow without end."""


class Points(NamedTuple):
    x: np.ndarray
    """(n, 2)."""
    y: np.ndarray
    """(n,), each −1 or 1."""


class Line(NamedTuple):
    """The model sign(w·x)."""

    weights: np.ndarray

    def is_right(self, points: Points) -> np.ndarray:
        return points.y * (points.x @ self.weights) > 0

    def attacked(self, points: Points, size: float) -> Points:
        """Each feature is moved by `size` in the direction that harms most."""
        return Points(points.x - size * points.y[:, None] * np.sign(self.weights), points.y)


def draw(count: int, seed: int) -> Points:
    y = 2 * (np.arange(count) % 2) - 1
    return Points(y[:, None] * _CENTRE + _SPREAD * np.random.default_rng(seed).standard_normal((count, 2)), y)


TRAINING, TEST = draw(200, 0), draw(100, 1)


@cache
def trained(size: float) -> Line:
    """Logistic regression on the training points, each under the strongest attack of that size on the model itself."""

    def loss(weights: np.ndarray) -> float:
        x, y = Line(weights).attacked(TRAINING, size)
        return np.logaddexp(0, -y * (x @ weights)).mean() + _PENALTY * weights @ weights

    return Line(minimize(loss, np.ones(2), method="Nelder-Mead").x)


class Scores(NamedTuple):
    """How many of the test points each model gets right."""

    plain: int
    plain_attacked: int
    defended: int
    defended_on_old_attack: int
    defended_attacked: int


def scores(attack: float, defence: float) -> Scores:
    plain, defended = trained(0.0), trained(defence)
    old, new = plain.attacked(TEST, attack), defended.attacked(TEST, attack)
    trials = ((plain, TEST), (plain, old), (defended, TEST), (defended, old), (defended, new))
    return Scores(*(int(line.is_right(points).sum()) for line, points in trials))
