"""Accuracy under attack at a budget, and under everyday damage."""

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
