"""The columns that a pipeline takes, and a table as the rows that it is given.

In such a row a column of categories is one value for each category that the model knows, of which at most one is 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from core.base.errors import InputError
from core.data import limits
from core.data.dataset import Dataset
from core.data.names import match_names
from core.data.reading import ColumnReading, Reading
from core.data.tables.table import Column, Table


@dataclass(frozen=True)
class ModelColumn:
    name: str = ""
    """Without names, a table's numbers and its categories are each taken in their order."""
    categories: tuple[str, ...] | None = None
    """None for a number."""
    gap: float | str | None = None
    """The number or category that the model puts in the place of a missing cell."""

    @property
    def kind(self) -> str:
        return "number" if self.categories is None else "category"

    @property
    def width(self) -> int:
        return 1 if self.categories is None else len(self.categories)


def reading_for(columns: Sequence[ModelColumn]) -> Reading:
    """Named columns are read as the kind that the model takes, whatever they look like."""
    named = (ColumnReading.model_validate({"name": each.name, "kind": each.kind}) for each in columns if each.name)
    return Reading(columns=tuple(named))


def are_rows_for(columns: Sequence[ModelColumn], data: Dataset) -> bool:
    """Whether these are rows that `rows_for` made, or like them."""
    names, endings = [], []
    for column in columns:
        own = [""] if column.categories is None else [f"={category}" for category in column.categories]
        endings += own
        names += [column.name + ending for ending in own]
    if data.shape != (len(names),) or not np.isfinite(data.x).all():
        return False
    if not data.columns:
        return True
    if columns[0].name:
        return match_names(names, data.columns) == list(range(len(names)))
    return all(map(str.endswith, data.columns, endings))


def rows_for(columns: Sequence[ModelColumn], table: Table, limit: int | None) -> Dataset:
    made: list[Column] = []
    notes: list[str] = []
    filled = []
    found = _found(columns, table)
    for wanted, column in zip(columns, found, strict=True):
        if column.missing and wanted.gap is not None:
            filled.append(column.name)
        if wanted.categories is not None:
            made += _one_hot(wanted, column, notes)
        elif isinstance(wanted.gap, float):
            made.append(replace(column, values=np.nan_to_num(column.values, nan=wanted.gap), missing=0))
        else:
            made.append(column)
    if filled:
        notes.append(f"Missing cells were filled as the model itself fills them, in {limits.some(filled)}.")
    taken = {column.name for column in found}
    if others := [column.name for column in table.features if column.name not in taken]:
        notes.append(f"The model does not take {limits.some(others)}.")
    labels = [] if table.label is None else [table.label]
    return replace(table, columns=(*made, *labels)).noting(*notes).to_dataset(limit)


def _found(columns: Sequence[ModelColumn], table: Table) -> list[Column]:
    """The table's column for each of the model's."""
    if all(column.name for column in columns):
        names = [column.name for column in columns]
        places = match_names(names, [column.name for column in table.features])
        found = [None if place is None else table.features[place] for place in places]
        if absent := [own.name for own, each in zip(columns, found, strict=True) if not each or each.kind != own.kind]:
            raise InputError(
                f"The model takes columns that {table.name} lacks, or that are read as something else: "
                f"{limits.some(absent)}. Give the table's own file, with the headings that the model was trained on."
            )
        return [column for column in found if column]
    by_kind = {kind: [each for each in table.features if each.kind == kind] for kind in ("number", "category")}
    for kind, own in by_kind.items():
        wanted = sum(column.kind == kind for column in columns)
        if wanted and wanted != len(own):
            raise InputError(
                f"The model takes {limits.count(wanted, f'{kind} column')}, but {table.name} has {len(own)}: "
                f"{limits.some([column.name for column in own])}. "
                "Choose the columns with --label, --ignore-columns, --number-columns and --category-columns."
            )
    return [by_kind[column.kind].pop(0) for column in columns]


def _one_hot(wanted: ModelColumn, column: Column, notes: list[str]) -> list[Column]:
    known = wanted.categories or ()
    places = match_names(column.categories, known)
    if unknown := [name for name, place in zip(column.categories, places, strict=True) if place is None]:
        notes.append(f"In {column.name}, the model does not know {limits.some(unknown)}. Those are in no category.")
    # A missing cell's code is -1, and so takes the last place.
    places.append(known.index(wanted.gap) if isinstance(wanted.gap, str) else None)
    codes = np.array([-1 if place is None else place for place in places])[column.values]
    return [
        Column(f"{column.name}={name}", "number", (codes == place).astype(np.float64), "1 or 0")
        for place, name in enumerate(known)
    ]
