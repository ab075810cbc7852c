"""From a file's cells to a typed table."""

import re
from dataclasses import replace

import numpy as np

from core.base.errors import InputError
from core.data import limits
from core.data.entries import PARQUET, WORKBOOKS, Entry, stem_of
from core.data.options import DataOptions, Decimal, Kind
from core.data.tables import delimited, sheets
from core.data.tables.columns import Words, from_numbers, from_words, left_out
from core.data.tables.dates import timestamps_as_seconds
from core.data.tables.gather import Content, Gatherer, gather
from core.data.tables.grid import Cells
from core.data.tables.table import FEATURE_KINDS, Column, Table

_LABEL_NAME = re.compile(r"labels?|(is[ _]?)?(anomaly|outlier|fraud)|class|target", re.IGNORECASE)
_MOST_CLASSES = 1000


def read_cells(entry: Entry, options: DataOptions) -> Cells:
    if entry.suffix in WORKBOOKS:
        return sheets.read_workbook(entry, options)
    if entry.suffix in PARQUET:
        return sheets.read_parquet(entry)
    return sheets.read_arff(entry, options) if entry.suffix == ".arff" else delimited.read_delimited(entry, options)


def make_table(cells: Cells, options: DataOptions, like: dict[str, Kind] | None = None) -> Table:
    """Type every column. `like` gives the kinds that columns had in another table, and may name absent ones."""
    chosen = _resolve(cells, options.chosen_kinds(), strict=like is None)
    kinds = cells.kinds | (like or {})
    if "label" in chosen.values():
        kinds = {name: "ignored" if kind == "label" else kind for name, kind in kinds.items()}
    kinds |= chosen
    notes = list(cells.notes)
    gatherers, length = gather(cells, cells.usual_decimal if options.decimal == "auto" else options.decimal, notes)
    contents = [gatherer.finish(kinds.get(name)) for name, gatherer in zip(cells.columns, gatherers, strict=True)]
    mark = _table_mark(cells, gatherers, contents)
    columns = [
        _column(name, content, kinds.get(name), mark, options, notes)
        for name, content in zip(cells.columns, contents, strict=True)
    ]
    if "label" not in kinds.values():
        _find_label(columns, set(chosen) | set(like or ()), notes)
    unused = [
        f"{c.name} ({c.reading})" for c in columns if c.kind not in (*FEATURE_KINDS, "label") and c.name not in kinds
    ]
    notes += [f"Not used as features: {limits.some(unused)}."] if unused else []
    return Table(
        stem_of(cells.name), tuple(columns), length, lambda: cells.batches([]), tuple(notes), cells.class_names
    )


def _resolve(cells: Cells, chosen: dict[str, Kind], strict: bool) -> dict[str, Kind]:
    """The user's choices under the columns' own names. Letter case matters only where two columns differ in it."""
    names = {name.casefold(): name for name in cells.columns} | {name: name for name in cells.columns}
    resolved = {}
    for name, kind in chosen.items():
        if found := names.get(name) or names.get(" ".join(name.split()).casefold()):
            resolved[found] = kind
        elif strict:
            raise InputError(f"{cells.name} has no column named {name}. It has {limits.some(cells.columns, 30)}.")
    return resolved


def _table_mark(cells: Cells, gatherers: list[Gatherer], contents: list[Content]) -> Decimal | None:
    """The decimal mark that the table's unmistakable numbers agree on."""
    marks: set[Decimal] = {g.style for g in gatherers if g.style is not None and g.style != "whole"}
    texts = [content for content in contents if isinstance(content, Words) and content.are_numbers]
    marks = marks.union(*(words.numerals.marks for words in texts))
    if len(marks) == 1:
        return marks.pop()
    commas = any((words.numerals.ambiguous & words.matching(",")).any() for words in texts)
    return None if marks or commas else cells.usual_decimal


def _column(
    name: str,
    content: Content,
    kind: Kind | None,
    mark: Decimal | None,
    options: DataOptions,
    notes: list[str],
) -> Column:
    if kind in ("ignored", "id", "text"):
        return left_out(name, kind, "as chosen")
    if isinstance(content, Words):
        return from_words(name, content, kind, mark, options, notes)
    if isinstance(content, np.ndarray):
        if kind == "date":
            raise InputError(f"The column {name} holds plain numbers. Write its dates as in 2024-02-01.")
        return from_numbers(name, content, kind, notes)
    return from_numbers(name, timestamps_as_seconds(content), kind or "date", notes, "dates")


def _find_label(columns: list[Column], settled: set[str], notes: list[str]) -> None:
    """Make a label of the column that is named like one: as a feature, it would hand the answers to the method."""
    candidates = []
    for place, column in enumerate(columns):
        is_y = column.name.lower() == "y"
        if column.name not in settled and (is_y or _LABEL_NAME.fullmatch(column.name)):
            if column.kind == "number" and not np.nansum(column.values % 1):
                column = from_numbers(column.name, column.values, "category", [])
            # y is also the name of a coordinate.
            if column.kind == "category" and len(column.categories) <= (2 if is_y else _MOST_CLASSES):
                candidates.append((len(column.categories) > 2, -place, column))
    for rank, (_, place, column) in enumerate(sorted(candidates, key=lambda candidate: candidate[:2])):
        if rank:
            columns[-place] = left_out(column.name, "ignored", "named like a label")
        else:
            columns[-place] = replace(column, kind="label")
            notes.append(f"The column “{column.name}” was taken to hold the labels, and is not a feature.")
