"""A table's columns as numbers for the network, and the network's numbers back in the user's units."""

import zlib
from collections.abc import Callable
from typing import Literal

import numpy as np

from core.anomaly.hyperparameters import MOST_FEATURES
from core.anomaly.needs import why_unused
from core.base.errors import InputError
from core.base.settings import Settings
from core.data import limits
from core.data.names import match_names, name_key
from core.data.tables.table import DAY, Column, Table

MISSING = "missing"
_MOST_CATEGORIES = 32
"""Each is a feature, and more would outnumber the columns of most tables. A round figure."""
# A number spans 1 from its least to its greatest value. Set lower, categories and clocks do not drown the numbers.
_CATEGORY_HEIGHT = 0.5
_CLOCK_RADIUS = 0.25
# Far enough to be flagged, and near enough for squares to stay finite in float32.
_FARTHEST = 1e6
_TAIL, _REACH = 0.03, 1.0
"""A value is far out if it lies past the middle 94% by more than their range. Chosen on the development tables."""


class Coding(Settings):
    """How one column becomes features, which are centred on their training mean. NaN marks a missing cell.

    number: one feature, divided by the training range; in a constant column, any departure counts as a full range.
        Where a few values lie far out, `bounds` are the range, and the distance past them grows as its logarithm.
    category: one for each common value, one that the rarer ones share if there are any, and one for unseen ones.
    date: the time of day, on a circle. The date itself is left out, or every later row would be abnormal.
    """

    name: str
    kind: Literal["number", "category", "date"]
    categories: tuple[str, ...] = ()
    centre: tuple[float, ...] = ()
    span: float = 1.0
    bounds: tuple[float, float] | None = None
    rarer: frozenset[int] = frozenset()
    """The checksums of the values that share a feature."""

    def encode(self, column: Column, rows: np.ndarray) -> np.ndarray:
        """(len(rows), len(centre))."""
        centred = self._features(column, rows) - self.centre
        if self.span == 0:
            return np.sign(centred) * (np.abs(centred) > 1e-6 * abs(self.centre[0]))
        return (centred / self.span).clip(-_FARTHEST, _FARTHEST)

    def decode(self, features: np.ndarray) -> list[str]:
        """What each row of features (n, len(centre)) stands for."""
        values = features * self.span + self.centre
        if self.kind == "category":
            # A rarer value has only its part of the feature that they share.
            chances = (values / self._heights())[:, :-1]
            chances[:, len(self.categories) :] /= max(len(self.rarer), 1)
            names = (*self.categories, "one of the rarer values")
            return [names[code] for code in chances.argmax(1)]
        if self.kind == "date":
            return [_clock(angle / (2 * np.pi) * DAY) for angle in np.arctan2(values[:, 1], values[:, 0])]
        values = self._past_bounds(values, lambda excess: np.sinh(excess.clip(-700, 700)))
        # An estimate is given to about a thousandth of the column's range.
        decimals = 3 - int(np.ceil(np.log10(self.span))) if self.span else 12
        return [f"{round(value, decimals) + 0:.12g}" for value in values[:, 0].tolist()]

    def cells(self, column: Column, rows: np.ndarray) -> list[str]:
        """The column's own values, spelled as `decode` spells them."""
        values = column.values[rows].tolist()
        if self.kind == "category":
            return [MISSING if code < 0 else column.categories[code] for code in values]
        if self.kind == "date":
            return [MISSING if np.isnan(value) else f"{_clock(value)} {column.zone}".strip() for value in values]
        return [MISSING if np.isnan(value) else f"{value:.10g}" for value in values]

    def _features(self, column: Column, rows: np.ndarray) -> np.ndarray:
        values = column.values[rows]
        if self.kind == "number":
            return self._past_bounds(values[:, None], np.arcsinh)
        if self.kind == "date":
            angles = values % DAY * (2 * np.pi / DAY)
            return _CLOCK_RADIUS * np.stack([np.cos(angles), np.sin(angles)], 1)
        places = {name: place for place, name in enumerate(self.categories)}
        heights = self._heights()
        if self.rarer:
            places = {name: len(places) for name in column.categories if checksum(name) in self.rarer} | places
        one_hot = np.diag(heights)[[places.get(name, -1) for name in column.categories]]
        # A missing cell's code is -1, which picks the last row.
        return np.vstack([one_hot, np.full(len(heights), np.nan)])[values]

    def _past_bounds(self, values: np.ndarray, bend: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        if self.bounds is None:
            return values
        inside = values.clip(*self.bounds)
        return inside + self.span * bend((values - inside) / self.span)

    def _heights(self) -> np.ndarray:
        seen = len(self.categories) + bool(self.rarer)
        return np.array([_CATEGORY_HEIGHT] * seen + [1.0])


class Encoding(Settings):
    codings: tuple[Coding, ...]
    numbered: int = 0
    """How many training columns had only a number for a name, as an array's have."""

    @classmethod
    def fit(cls, table: Table, rows: np.ndarray) -> "Encoding":
        """Learnt from these rows alone. Columns that tell nothing in them are left out."""
        codings = tuple(filter(None, (_fit_coding(column, rows) for column in table.features)))
        encoding = cls(codings=codings, numbered=_numbered(table))
        limits.check(table.name, len(encoding.owners), MOST_FEATURES, "features (columns, and values of categories)")
        return encoding

    @property
    def varies(self) -> bool:
        return any(len(c.categories) > 1 if c.kind == "category" else c.span > 0 for c in self.codings)

    @property
    def names(self) -> list[str]:
        return [coding.name for coding in self.codings]

    @property
    def owners(self) -> np.ndarray:
        """For each feature, the position of its coding."""
        return np.repeat(np.arange(len(self.codings)), [len(coding.centre) for coding in self.codings])

    def columns_in(self, table: Table) -> list[Column]:
        """The table's column for each coding, matched by name."""
        if 0 < self.numbered < _numbered(table):
            raise InputError(f"{table.name} has {_numbered(table)} columns, but the training data had {self.numbered}.")
        usable = table.features
        found = [None if at is None else usable[at] for at in match_names(self.names, [c.name for c in usable])]
        if absent := [c.name for c, column in zip(self.codings, found, strict=True) if not column]:
            raise InputError(f"{table.name} lacks columns that the detector was trained on: {limits.some(absent)}.")
        columns = list(filter(None, found))
        for coding, column in zip(self.codings, columns, strict=True):
            if column.kind != coding.kind:
                raise InputError(
                    f"{column.name} is a {column.kind} in {table.name}, but was a {coding.kind} in training."
                )
        return columns

    def encode(self, table: Table, rows: np.ndarray) -> np.ndarray:
        """(len(rows), D), float32."""
        pairs = zip(self.codings, self.columns_in(table), strict=True)
        return np.concatenate([coding.encode(column, rows) for coding, column in pairs], axis=1, dtype=np.float32)


def _numbered(table: Table) -> int:
    return sum(column.name == f"x{place}" for place, column in enumerate(table.columns, 1))


def _fit_coding(column: Column, rows: np.ndarray) -> Coding | None:
    values = column.values[rows]
    rows = rows[values >= 0 if column.kind == "category" else ~np.isnan(values)]
    values = column.values[rows]
    if not len(rows):
        return None
    if column.kind == "category":
        counts = np.bincount(values)
        seen = [column.categories[code] for code in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]]
        rarer = frozenset(map(checksum, seen[_MOST_CATEGORIES:]))
        coding = Coding(name=column.name, kind="category", categories=tuple(seen[:_MOST_CATEGORIES]), rarer=rarer)
    elif column.kind == "date":
        if why_unused(column):
            return None
        coding = Coding(name=column.name, kind="date")
    else:
        bounds = _bounds(values)
        span = float(np.ptp(bounds or values))
        if span <= 1e-12 * np.abs(bounds or values).max():
            span, bounds = 0.0, None
        coding = Coding(name=column.name, kind="number", span=span, bounds=bounds)
    return coding.model_copy(update={"centre": tuple(coding._features(column, rows).mean(0).tolist())})


def _bounds(values: np.ndarray) -> tuple[float, float] | None:
    """The range without far values such as −999, which would shrink every other difference. None if there are none."""
    ordered = np.sort(values)
    tail = min(int(np.ceil(_TAIL * len(values))), (len(values) - 1) // 2)
    low, high = float(ordered[tail]), float(ordered[-1 - tail])
    reach = _REACH * (high - low)
    if not reach or (low - reach <= ordered[0] and ordered[-1] <= high + reach):
        return None
    return max(low - reach, float(ordered[0])), min(high + reach, float(ordered[-1]))


def checksum(text: str) -> int:
    """It stands for a word in any spelling, so that a detector does not list rare ones."""
    return zlib.crc32(name_key(text).encode())


def _clock(seconds: float) -> str:
    hours, minutes = divmod(int(seconds % DAY) // 60, 60)
    return f"{hours:02}:{minutes:02}"
