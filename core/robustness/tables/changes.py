"""The difference between two rows, as a person would say it."""

import math
from dataclasses import dataclass

import numpy as np

from core.robustness.tables.columns import Columns

_MOST_NAMED = 4


@dataclass(frozen=True)
class Change:
    """To one column, or to one category."""

    name: str
    before: str
    after: str
    size: float
    """In the units that distances are measured in. It is negative for a fall."""
    phrase: str


def changes(columns: Columns, row: np.ndarray, changed: np.ndarray) -> list[Change]:
    """The largest first."""
    sizes = (changed.astype(np.float64) - row) / columns.unit
    found, single = [], sizes != 0
    for category in columns.categories:
        members = category.members
        if single[members].any():
            before, after = (_active(columns, members, category.name, values) for values in (row, changed))
            size = float(np.abs(sizes[members]).max())
            found.append(Change(category.name, before, after, size, f"{category.name} from {before} to {after}"))
        single[members] = False
    for place in np.flatnonzero(single).tolist():
        name, old, new = columns.names[place], float(row[place]), float(changed[place])
        before, after = _told_apart(old, new)
        found.append(Change(name, before, after, float(sizes[place]), f"{name} {_amount(columns, place, old, new)}"))
    return sorted(found, key=lambda change: -abs(change.size))


def in_words(found: list[Change]) -> str:
    """Such as "income −8% and late_payments up by one"."""
    phrases = [change.phrase for change in found]
    if len(phrases) > _MOST_NAMED:
        phrases[_MOST_NAMED - 1 :] = [f"smaller changes to {len(phrases) - _MOST_NAMED + 1} other columns"]
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def _active(columns: Columns, members: list[int], stem: str, row: np.ndarray) -> str:
    for member in members:
        if row[member] > (columns.low[member] + columns.high[member]) / 2:
            name = columns.names[member]
            return name[len(stem) + 1 :] if name.startswith(stem) else name
    return "none of its columns"


def _amount(columns: Columns, place: int, old: float, new: float) -> str:
    change = new - old
    if columns.two_valued[place]:
        return f"from {old:g} to {new:g}"
    if columns.step[place] and abs(change) < 100:
        return f"{'up' if change > 0 else 'down'} by {'one' if abs(change) == 1 else f'{abs(change):.0f}'}"
    sign = "+" if change > 0 else "−"
    # A share of a quantity that can be negative, such as a temperature, means nothing.
    if columns.low[place] >= 0 and abs(change) <= old:
        return f"{sign}{_two_digits(100 * abs(change) / old)}%"
    return f"{sign}{_two_digits(abs(change))}"


def _two_digits(value: float) -> str:
    """Rounded up, so that the change as it is told still goes far enough."""
    step = 10.0 ** min(0, math.floor(math.log10(value)) - 1)
    value = math.ceil(value / step - 1e-4) * step
    return f"{value:,.0f}" if value >= 9.95 else f"{value:.2g}"


def _told_apart(old: float, new: float) -> tuple[str, str]:
    """With four digits, or as many more as it takes to differ."""
    for digits in range(4, 10):
        before, after = (
            f"{value:,.0f}" if abs(value) >= 10**digits / 10 else f"{value:.{digits}g}" for value in (old, new)
        )
        if before != after:
            break
    return before, after
