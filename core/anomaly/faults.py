"""Cells that are wrong whatever the rest of their row holds: ERROR among numbers, a gap, a value never seen."""

from collections import Counter
from typing import Self

import numpy as np

from core.anomaly.encoding import MISSING, Encoding, checksum
from core.base.settings import Settings
from core.data.tables.table import Column, Table

# Round figures, with no recorded tuning.
_SURPRISING = 0.002
"""A gap or a new value is a fault only if at most this share of fresh normal rows would bring one."""
_USUAL_IN_NORMAL, _USUAL_IN_MIXED = 0.01, 0.1
"""Text among numbers, such as <0.5 from a laboratory, is no fault where it fills more than this share of a column."""
_FEW_GAPS = 0.01
"""In a mixed file, gaps are faults if at most this share of the rows have any."""


class CellRule(Settings):
    """What one column may hold. Words are kept as checksums."""

    always_filled: bool = False
    usual_texts: frozenset[int] = frozenset()
    """Those that may stand in for a number or a date."""
    values: frozenset[int] | None = None
    """Of a category. None if new ones keep turning up."""

    def broken(self, column: Column) -> np.ndarray:
        """(N,): whether each cell is a fault."""
        found = _gaps(column) & self.always_filled
        if column.unreadable:
            odd = {text for text in set(column.unreadable.values()) if checksum(text) not in self.usual_texts}
            found[[row for row, text in column.unreadable.items() if text in odd]] = True
        if self.values is not None:
            unseen = [checksum(name) not in self.values for name in column.categories]
            # A missing cell's code is -1, which picks the last item.
            found |= np.array([*unseen, False])[column.values]
        return found


class CellRules(Settings):
    rules: tuple[CellRule, ...] = ()
    """One for each coding. Images, and detectors of format 1, have none."""

    @classmethod
    def fit(cls, table: Table, encoding: Encoding, rows: np.ndarray, mixed: bool) -> Self:
        """Learnt from these rows, which are all normal unless `mixed`.

        The share of rows that brought something seen only once estimates the chance that the next row brings
        something new (Good and Turing).
        """
        columns = encoding.columns_in(table)
        gaps = np.array([np.count_nonzero(_gaps(column)[rows]) for column in columns])
        if mixed and gaps.sum() <= max(1, _FEW_GAPS * len(rows)):
            filled = np.ones(len(columns), bool)
        else:
            filled = (gaps == 0) & (np.count_nonzero(gaps == 1) <= max(1, _SURPRISING * len(rows)))
        return cls(
            rules=tuple(
                CellRule(
                    always_filled=always,
                    usual_texts=_usual_texts(column, rows, mixed),
                    values=_closed_values(column, rows, mixed),
                )
                for column, always in zip(columns, filled.tolist(), strict=True)
            )
        )

    def count(self, columns: list[Column], rows: np.ndarray) -> np.ndarray:
        """(len(rows),): how many faults each row has."""
        counts = np.zeros(len(rows), np.int32)
        for rule, column in zip(self.rules, columns, strict=False):
            counts += rule.broken(column)[rows]
        return counts

    def harmless_gaps(self, columns: list[Column]) -> int:
        """How many missing cells are no faults."""
        count = sum(column.missing for column in columns)
        for rule, column in zip(self.rules, columns, strict=False):
            if column.missing:
                count -= int(np.count_nonzero(rule.broken(column) & _missing(column)))
        return count

    def describe(self, columns: list[Column], rows: np.ndarray) -> list[dict[int, tuple[str, str]]]:
        """For each row, by the position of the column: what a faulty cell holds, and what it should."""
        found: list[dict[int, tuple[str, str]]] = [{} for _ in rows]
        for place, (rule, column) in enumerate(zip(self.rules, columns, strict=False)):
            for index in np.flatnonzero(rule.broken(column)[rows]):
                found[index][place] = _describe(column, int(rows[index]))
        return found


NO_RULES = CellRules()


def _describe(column: Column, row: int) -> tuple[str, str]:
    if row in column.unreadable:
        return f"{column.unreadable[row]:.40}", f"a {column.kind}"
    if column.kind == "category" and column.values[row] >= 0:
        return column.categories[column.values[row]], "a value seen before"
    return MISSING, "a filled cell"


def _missing(column: Column) -> np.ndarray:
    return column.values < 0 if column.kind == "category" else np.isnan(column.values)


def _gaps(column: Column) -> np.ndarray:
    gaps = _missing(column)
    gaps[list(column.unreadable)] = False
    return gaps


def _usual_texts(column: Column, rows: np.ndarray, mixed: bool) -> frozenset[int]:
    if not column.unreadable:
        return frozenset()
    counts = Counter(column.unreadable[row] for row in np.intersect1d(rows, list(column.unreadable)).tolist())
    least = max(2, (_USUAL_IN_MIXED if mixed else _USUAL_IN_NORMAL) * len(rows))
    return frozenset(checksum(text) for text, count in counts.items() if count > least)


def _closed_values(column: Column, rows: np.ndarray, mixed: bool) -> frozenset[int] | None:
    if column.kind != "category":
        return None
    codes = column.values[rows]
    counts = np.bincount(codes[codes >= 0])
    if np.count_nonzero(counts == 1) > max(1, _SURPRISING * len(rows)):
        return None
    # In a mixed file, a row cannot vouch for its own value.
    return frozenset(checksum(column.categories[code]) for code in np.flatnonzero(counts >= (2 if mixed else 1)))
