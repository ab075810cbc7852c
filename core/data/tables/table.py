"""A table as it was understood: typed columns, with the user's own cells at hand."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from core.base.errors import InputError
from core.base.result import fingerprint
from core.data import limits
from core.data.dataset import Dataset
from core.data.labels import Labels, choose, number_classes
from core.data.names import match_names
from core.data.options import DataOptions, Kind
from core.data.reading import UNSETTLED, Reading

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from core.data.tables.grid import Cells

FEATURE_KINDS = ("number", "category", "date")
DAY = 86_400
SCORE_COLUMNS = ("anomaly_score", "anomaly_flag", "anomaly_reason")
"""What netassay adds to a scored table. Where the table has them already, those get the ending _before."""


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    values: np.ndarray
    """(N,). Numbers, and dates as seconds since 1970, are float64 with NaN for a missing cell.
    Categories and labels are int32 positions in `categories`, with -1 for a missing cell. Other kinds have none."""
    reading: str
    """How it was read, in a phrase."""
    categories: tuple[str, ...] = ()
    missing: int = 0
    is_ordered: bool = False
    """Whether the file declared the categories and their order."""
    zone: str = ""
    """Such as "UTC", for times that are not those on their writer's own clock."""
    unreadable: Mapping[int, str] = field(default_factory=dict)
    """By position, the filled cells that gave no number or date, such as ERROR. They count as missing."""

    @classmethod
    def of_categories(
        cls, name: str, kind: Kind, codes: np.ndarray, names: tuple[str, ...], is_ordered: bool = False
    ) -> "Column":
        reading = f"{limits.count(len(names), 'value')}: {', '.join(f'{text:.30}' for text in names[:4])}"
        if len(names) > 4:
            reading += ", …"
        return cls(name, kind, codes, reading, names, int((codes < 0).sum()), is_ordered)

    def as_kind(self, kind: Kind) -> "Column":
        return replace(self, kind=kind)

    @property
    def constant(self) -> bool:
        """Whether the cells that are filled all hold one value."""
        if self.values.dtype.kind != "f":
            return len(self.categories) == 1
        return bool(len(self.values) and np.fmin.reduce(self.values) == np.fmax.reduce(self.values))


def left_out(name: str, kind: Kind, reading: str) -> Column:
    return Column(name, kind, np.empty(0), reading)


@dataclass(frozen=True)
class TableSource:
    """A table's cells before any column is typed, and what the user said about them."""

    cells: "Cells"
    options: DataOptions
    is_array: bool = False
    """Every column of an array is a measurement, even one that counts up."""


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[Column, ...]
    length: int
    source: TableSource
    notes: tuple[str, ...] = ()
    reading: Reading = UNSETTLED

    def __len__(self) -> int:
        return self.length

    @property
    def features(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.kind in FEATURE_KINDS)

    @property
    def label(self) -> Column | None:
        return next((column for column in self.columns if column.kind == "label"), None)

    @property
    def kinds(self) -> dict[str, Kind]:
        return {column.name: column.kind for column in self.columns}

    def cells(self) -> Iterator["pa.Table"]:
        """The user's own cells, a batch at a time, from the bytes that were read when the table was loaded."""
        return self.source.cells.batches([])

    def labels(self) -> Labels | None:
        """A class number for each row, or -1, and the name of each number."""
        label = self.label
        if label is None or not label.categories:
            return None
        declared = label.categories if label.is_ordered else self.source.cells.class_names
        (numbers,), names = number_classes([label.categories], declared)
        return np.append(numbers, -1)[label.values], names

    def name_of(self, position: int) -> str:
        """As a spreadsheet numbers the rows of the file. Rows that come from no sheet count from 1."""
        return f"row {self.source.cells.numbering.of(position)}"

    def names_of(self, positions: list[int]) -> list[str]:
        """Such as "row 7 (order A-113)", by the first column of identifiers. It reads the file again."""
        names = [self.name_of(position) for position in positions]
        place = next((place for place, column in enumerate(self.columns) if column.kind == "id"), None)
        if place is None or not positions:
            return names
        heading, cells = self.columns[place].name, self.rows(positions).iloc[:, place]
        return [
            f"{name} ({heading} {cell!s:.60})" if present and cell != "" else name
            for name, cell, present in zip(names, cells, cells.notna(), strict=True)
        ]

    def noting(self, *notes: str) -> "Table":
        return replace(self, notes=(*self.notes, *notes))

    def row_batches(self) -> Iterator["pd.DataFrame"]:
        """The rows as the user wrote them, in order, indexed by position."""
        start = 0
        for batch in self.cells():
            yield _frame(batch, np.arange(start, start + len(batch)))
            start += len(batch)

    def rows(self, positions: np.ndarray | list[int] | range | None = None) -> "pd.DataFrame":
        """Some or all of the rows as the user wrote them, indexed by position."""
        import pyarrow as pa

        wanted = np.arange(len(self))[slice(None) if positions is None else np.asarray(positions, np.int64)]
        ordered, places = np.unique(wanted, return_inverse=True)
        found, start = [], 0
        for batch in self.cells():
            found.append(batch.take(ordered[(ordered >= start) & (ordered < start + len(batch))] - start))
            start += len(batch)
            if start > ordered.max(initial=0):
                break
        return _frame(pa.concat_tables(found).take(places), wanted)

    def fingerprint(self) -> str:
        names = np.array([name for column in self.columns for name in column.categories], str)
        return fingerprint(*(column.values for column in self.columns), names if len(names) else None)

    def to_dataset(self, limit: int | None = None, columns: Sequence[str] | None = None) -> Dataset:
        """The columns of numbers, for a classifier: it can use neither gaps nor a coding of categories not its own.

        `columns` are those of other data, which this table must match.
        """
        numbers = [column for column in self.columns if column.kind == "number"]
        notes = list(self.notes)
        names = [column.name for column in numbers]
        if columns and list(columns) != names:
            numbers, names = [numbers[place] for place in _places_of(columns, names, self.name, notes)], list(columns)
        if not numbers:
            raise InputError(f"{self.name} has no column of numbers.")
        complete = np.ones(len(self), bool)
        if self.label is not None and self.label.categories:
            complete &= self.label.values >= 0
        for column in numbers:
            complete &= ~np.isnan(column.values)
        if not complete.any():
            raise InputError(f"Every row of {self.name} has a missing cell. Fill them, or use --ignore-columns.")
        positions = np.flatnonzero(complete)
        y, class_names = self.labels() or (None, ())
        y = None if y is None else y[positions]
        kept = choose(len(positions), limit, y)
        if unused := [column.name for column in self.features if column.kind != "number"]:
            notes.append(f"Only columns of numbers were used, and not {limits.some(unused)}.")
        if gaps := int((~complete).sum()):
            notes.append(
                f"{limits.count(gaps, 'row')} with missing cells left out, from {self.name_of(int(complete.argmin()))}."
            )
        return Dataset(
            np.stack([column.values[positions[kept]].astype(np.float32) for column in numbers], axis=1),
            None if y is None else y[kept],
            class_names=class_names,
            columns=tuple(names),
            name=self.name,
            notes=tuple(notes),
            reading=self.reading,
        ).drawn_from(len(self), positions[kept])


def _places_of(wanted: Sequence[str], columns: Sequence[str], name: str, notes: list[str]) -> list[int]:
    """Where each wanted column is among a table's. Columns that have only a number for a name go by their order."""
    places = match_names(wanted, columns)
    if _are_unnamed(columns) or _are_unnamed(wanted):
        if len(columns) != len(wanted):
            raise InputError(f"{name} has {len(columns)} columns of numbers, but the other data has {len(wanted)}.")
        if None in places:
            return list(range(len(columns)))
    if absent := [column for column, place in zip(wanted, places, strict=True) if place is None]:
        raise InputError(f"{name} lacks columns of numbers that the other data has: {limits.some(absent)}.")
    if extra := [columns[place] for place in sorted(set(range(len(columns))) - set(places))]:
        notes.append(f"Not used, being only in {name}: {limits.some(extra)}.")
    return [place for place in places if place is not None]


def _are_unnamed(columns: Sequence[str]) -> bool:
    return all(re.fullmatch(r"(x|column )?\d+", column) for column in columns)


def _frame(cells: "pa.Table", positions: np.ndarray) -> "pd.DataFrame":
    return cells.to_pandas(ignore_metadata=True, integer_object_nulls=True).set_axis(positions)
