"""A table as it was understood: typed columns, with the user's own cells at hand."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from core.base.errors import InputError
from core.base.result import fingerprint
from core.data import limits
from core.data.dataset import Dataset
from core.data.labels import choose, number_classes
from core.data.options import Kind

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

FEATURE_KINDS = ("number", "category", "date")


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

    @property
    def constant(self) -> bool:
        """Whether the cells that are filled all hold one value."""
        if self.values.dtype.kind != "f":
            return len(self.categories) == 1
        return bool(len(self.values) and np.fmin.reduce(self.values) == np.fmax.reduce(self.values))


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[Column, ...]
    length: int
    cells: Callable[[], Iterator["pa.Table"]]
    """Reads the user's cells again, a batch at a time. As text they would take far more memory than `columns`."""
    notes: tuple[str, ...] = ()
    class_names: tuple[str, ...] = ()
    """Names for a label that holds class numbers, where the source gave them."""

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
        return fingerprint(*(column.values for column in self.columns))

    def to_dataset(self, limit: int | None = None) -> Dataset:
        """The columns of numbers, for a classifier: it can use neither gaps nor a coding of categories not its own."""
        numbers = [column for column in self.columns if column.kind == "number"]
        if not numbers:
            raise InputError(f"{self.name} has no column of numbers.")
        complete = np.ones(len(self), bool) if self.label is None else self.label.values >= 0
        for column in numbers:
            complete &= ~np.isnan(column.values)
        if not complete.any():
            raise InputError(f"Every row of {self.name} has a missing cell. Fill them, or use --ignore-columns.")
        positions, y, class_names = np.flatnonzero(complete), None, self.class_names
        if self.label is not None:
            classes, names = number_classes(self.label.categories)
            y, class_names = classes[self.label.values[positions]], names or class_names
        kept = choose(len(positions), limit, y)
        notes = list(self.notes)
        if unused := [column.name for column in self.features if column.kind != "number"]:
            notes.append(f"Only columns of numbers were used, and not {limits.some(unused)}.")
        if gaps := int((~complete).sum()):
            notes.append(f"{limits.count(gaps, 'row')} with missing cells left out, from row {complete.argmin() + 1}.")
        return Dataset(
            np.stack([column.values[positions[kept]].astype(np.float32) for column in numbers], axis=1),
            None if y is None else y[kept],
            class_names=class_names,
            columns=tuple(column.name for column in numbers),
            name=self.name,
            notes=tuple(notes),
        ).drawn_from(len(self), positions[kept])


def _frame(cells: "pa.Table", positions: np.ndarray) -> "pd.DataFrame":
    return cells.to_pandas(ignore_metadata=True, integer_object_nulls=True).set_axis(positions)
