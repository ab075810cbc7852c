"""Accuracy under attack at a budget, and under everyday damage."""

import numpy as np

from core.base.records import Array, Record


class Example(Record):
    """One input before and after, for a picture."""

    name: str
    x: Array
    changed: Array
    before: int
    after: int
    """The model's answers."""


class BudgetScore(Record):
    """Shares are of all inputs, the misclassified included."""

    eps: float
    robust_accuracy: float
    interval: tuple[float, float]
    certified_accuracy: float | None
    """None if there is no proof."""
    held: Array
    """(N,) whether each input is still answered rightly."""


class DamageScore(Record):
    kind: str
    strength: str
    """In words, such as "quality 40"."""
    accuracy: float
    interval: tuple[float, float]
    worst_class: int
    worst_accuracy: float
    held: Array
    """(N,) whether each input is still answered rightly."""
    example: Example


def share_interval(held: np.ndarray) -> tuple[float, float]:
    """A 95% interval for the share that (N,) booleans were drawn from, by Wilson's (1927) formula."""
    count, share, z = len(held), float(held.mean()), 1.96
    middle = (share + z**2 / (2 * count)) / (1 + z**2 / count)
    half = z * (share * (1 - share) / count + z**2 / (4 * count**2)) ** 0.5 / (1 + z**2 / count)
    return max(0.0, min(share, middle - half)), min(1.0, max(share, middle + half))
