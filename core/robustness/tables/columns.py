"""What each column may become, and what a change to it counts for, as learnt from the whole table."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from core.base.errors import InputError
from core.base.records import Array, Record
from core.data import limits

FEWEST_ROWS = 10
"""The range of n rows leaves out 2/(n + 1) of such rows. With fewer than these, it says too little about them."""


class Category(Record):
    """Two-valued columns of which at most one is on in any row: a category in one-hot form."""

    name: str
    members: list[int]
    may_be_none: bool
    """Whether all may be off, as when the first category has no column."""


class Columns(Record):
    names: list[str]
    by_spread: bool
    unit: Array
    """(D,) the change that counts as 1: the column's standard deviation if `by_spread`, and otherwise 1."""
    low: Array
    high: Array
    step: Array
    """(D,) values are `low` plus a whole number of these. It is 0 where any value will do."""
    fixed: Array
    categories: list[Category]

    @classmethod
    def raw(cls, names: Sequence[str], count: int) -> "Columns":
        """Numbers as they stand, with no limits."""
        return cls(
            names=list(names) or [f"column {number}" for number in range(count)],
            by_spread=False,
            unit=np.ones(count),
            low=np.full(count, -np.inf),
            high=np.full(count, np.inf),
            step=np.zeros(count),
            fixed=np.zeros(count, bool),
            categories=[],
        )

    @classmethod
    def learnt(cls, names: Sequence[str], rows: np.ndarray) -> "Columns":
        """From all the rows (N, D)."""
        names = cls.raw(names, rows.shape[1]).names
        low, high = rows.min(0).astype(np.float64), rows.max(0).astype(np.float64)
        on = rows == high
        varies = high > low
        two_valued = varies & (on | (rows == low)).all(0)
        whole = (rows % 1 == 0).all(0)
        return cls(
            names=names,
            by_spread=True,
            unit=np.where(varies, rows.std(0, dtype=np.float64), 1),
            low=low,
            high=high,
            step=np.where(two_valued, high - low, whole & varies),
            fixed=~varies,
            categories=_categories(names, on, np.flatnonzero(two_valued).tolist()),
        )

    @property
    def two_valued(self) -> np.ndarray:
        return (self.step > 0) & (self.step == self.high - self.low)

    def fixing(self, wanted: Sequence[str]) -> "Columns":
        """With these columns frozen. A category is frozen whole, by its own name or by that of any of its columns."""
        places = {category.name: category.members for category in self.categories}
        places |= {name: [place] for place, name in enumerate(self.names)}
        for category in self.categories:
            places |= {self.names[member]: category.members for member in category.members}
        folded = {name.casefold(): found for name, found in places.items()}
        fixed = self.fixed.copy()
        for name in wanted:
            if not (found := places.get(name) or folded.get(name.strip().casefold())):
                raise InputError(f"There is no column {name} to fix. The model takes {limits.some(self.names, 30)}.")
            fixed[found] = True
        if fixed.all():
            raise InputError("Every column is fixed or constant, so nothing can change. Leave at least one free.")
        return self.model_copy(update={"fixed": fixed})

    def described(self) -> list[dict[str, Any]]:
        """A row for each column."""
        kinds = ["whole number" if step else "number" for step in self.step]
        for place in np.flatnonzero(self.two_valued):
            kinds[place] = "one of two values"
        for category in self.categories:
            for member in category.members:
                kinds[member] = f"a category of {category.name}"
        headings = ("column", "kind", "unit", "lowest", "highest", "fixed")
        values = (self.names, kinds, *(array.tolist() for array in (self.unit, self.low, self.high, self.fixed)))
        return [dict(zip(headings, row, strict=True)) for row in zip(*values, strict=True)]


def _categories(names: list[str], on: np.ndarray, two_valued: list[int]) -> list[Category]:
    """Columns with one stem, as in region_north, that are never on together. Then neighbours with exactly one on."""
    by_stem = defaultdict(list)
    for place in two_valued:
        # A name with several separators may end its stem at any of them.
        for separator in re.finditer(r"[_=:.]", names[place]):
            by_stem[names[place][: separator.start()]].append(place)
    categories: list[Category] = []
    left = dict.fromkeys(two_valued)

    def add(name: str, members: list[int]) -> None:
        categories.append(Category(name=name, members=members, may_be_none=not on[:, members].any(1).all()))
        for member in members:
            del left[member]

    for stem, members in sorted(by_stem.items(), key=lambda pair: (-len(pair[1]), -len(pair[0]))):
        if len(members) > 1 and set(members) <= set(left) and on[:, members].sum(1).max() == 1:
            add(stem, members)
    for first in two_valued:
        count, members = np.zeros(len(on), int), []
        for place in [place for place in left if place >= first and first in left]:
            count, members = count + on[:, place], [*members, place]
            if count.max() > 1 or count.min() == 1:
                break
        if (count == 1).all():
            add(f"{names[first]} to {names[members[-1]]}", members)
    return categories
