"""All the sources of a run, read under one Reading."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from core.base.errors import InputError
from core.data import limits
from core.data.arrays.array_set import ArraySet
from core.data.dataset import Dataset
from core.data.image_sources import read_images
from core.data.images import depth
from core.data.images.masks import IGNORE
from core.data.labels import align_classes, joint_classes, match_classes
from core.data.needs import ANYTHING, Needs
from core.data.options import AS_FOUND, DataOptions, Part, SourceOptions
from core.data.parts import choose_part, part_notes
from core.data.reading import UNSETTLED, Reading
from core.data.sources import Found, Source, find, is_table, parts_of
from core.data.tables.table import Table
from core.data.wanted import Wanted


@dataclass(frozen=True)
class Input:
    source: Source
    options: DataOptions = AS_FOUND
    part: Part | None = None
    """Which to prefer of a source's parts. `options.part` overrules it."""
    limit: int | None = None
    """Read the first so many examples, or evenly spaced ones if they are in order of class. A Table is always whole."""


def read_items(inputs: Sequence[Input], needs: Needs = ANYTHING, reading: Reading = UNSETTLED) -> list[Dataset | Table]:
    """Images as Datasets, or tables with all their rows and columns."""
    wanted = _located(inputs)
    if not is_table(wanted[0].found):
        return list(_datasets(wanted, needs, reading))
    tables = _tables(wanted, needs, reading)
    sheets = [table.source.cells.sheet for table in tables]
    reading = _with_sources(tables[0].reading, wanted, sheets)
    return [replace(table, reading=reading) for table in tables]


def read_datasets(inputs: Sequence[Input], needs: Needs = ANYTHING, reading: Reading = UNSETTLED) -> list[Dataset]:
    """Images, or the numbers of tables, with any labels, masks and groups."""
    return _datasets(_located(inputs), needs, reading)


def look_into(inputs: Sequence[Input]) -> list[Input]:
    """The same inputs, which can be read again without going back to the files. A path named twice is opened once."""
    by_name: dict[str, Found] = {}
    for one in inputs:
        if isinstance(one.source, str | Path) and str(one.source) not in by_name:
            by_name[str(one.source)] = find(one.source, one.options)
    return [
        replace(one, source=by_name[str(one.source)] if isinstance(one.source, str | Path) else find(one.source))
        for one in inputs
    ]


def _located(inputs: Sequence[Input]) -> list[Wanted]:
    wanted = []
    for one in look_into(inputs):
        found = find(one.source)
        part = choose_part(found.name, parts_of(found), one.part, one.options.part)
        wanted.append(Wanted(found, one.options, part, one.limit))
    for later in wanted[1:]:
        if is_table(later.found) != is_table(wanted[0].found):
            table, images = sorted([wanted[0].found, later.found], key=is_table, reverse=True)
            raise InputError(f"{table.name} is a table, but {images.name} holds images. Give two of one kind.")
    return wanted


def _part_notes(one: Wanted, wanted: list[Wanted]) -> list[str]:
    used = {other.part for other in wanted if other.found is one.found}
    return part_notes(one.found.name, parts_of(one.found), used)


def _tables(wanted: list[Wanted], needs: Needs, reading: Reading) -> list[Table]:
    # Arrow takes a while to import, and images do without it.
    from core.data.table_sources import read_tables

    tables = read_tables(wanted, needs, reading)
    return [
        replace(table, notes=(*_part_notes(one, wanted), *table.notes))
        for table, one in zip(tables, wanted, strict=True)
    ]


def _datasets(wanted: list[Wanted], needs: Needs, reading: Reading) -> list[Dataset]:
    sheets: list[str | None] = [None] * len(wanted)
    if not is_table(wanted[0].found):
        sets, reading = read_images(wanted, needs, reading)
        sets = [_with_part_notes(data, one, wanted) for data, one in zip(sets, wanted, strict=True)]
    elif plain := _plain_rows(wanted, reading):
        sets = [_rows_as(data, needs.shape, one.options) for data, one in zip(plain, wanted, strict=True)]
        reading = sets[0].reading
    else:
        tables = _tables(wanted, needs, reading)
        sheets = [table.source.cells.sheet for table in tables]
        sets, reading = _numbers_of(tables, wanted, needs, reading)
    if needs.one_numbering:
        sets = _with_one_numbering(sets, reading)
    names = {"class_names": sets[0].class_names, "mask_names": sets[0].mask_names}
    reading = _with_sources(reading.model_copy(update=names), wanted, sheets)
    return [replace(data, reading=reading, notes=tuple(dict.fromkeys(data.notes))) for data in sets]


def _with_part_notes(data: Dataset, one: Wanted, wanted: list[Wanted]) -> Dataset:
    return replace(data, notes=(*_part_notes(one, wanted), *data.notes))


def _with_sources(reading: Reading, wanted: list[Wanted], sheets: list[str | None]) -> Reading:
    said = []
    for one, sheet in zip(wanted, sheets, strict=True):
        options = one.found.source.options if isinstance(one.found, Table) else one.options
        if isinstance(one.found, Dataset) and one.found.reading.sources:
            said.append(one.found.reading.sources[0])
        else:
            fields = options.model_dump(include=set(SourceOptions.model_fields))
            said.append(SourceOptions.model_validate(fields | {"sheet": sheet}))
    return reading.model_copy(update={"sources": tuple(said)})


def _plain_rows(wanted: list[Wanted], reading: Reading) -> list[Dataset] | None:
    """Arrays of rows that leave nothing to decide, and so need not be made into tables."""
    sets = []
    for one in wanted:
        if not isinstance(one.found, ArraySet | Dataset) or _names_columns(one):
            return None
        data = one.found if isinstance(one.found, Dataset) else one.found.rows(one.part)
        if not np.isfinite(data.x).all():
            return None
        sets.append(_with_part_notes(data.limited(one.limit), one, wanted))
    layouts = {(data.shape, data.columns, data.reading.number_columns) for data in sets}
    fits_reading = (
        not reading.columns or not sets[0].columns or reading.number_columns == sets[0].reading.number_columns
    )
    return sets if len(layouts) == 1 and fits_reading else None


def _names_columns(one: Wanted) -> bool:
    """A loaded set's columns were chosen when it was loaded."""
    if isinstance(one.found, Dataset) and one.found.reading.columns:
        return False
    return bool(one.options.chosen_kinds()) or one.options.no_label


def _numbers_of(
    tables: list[Table], wanted: list[Wanted], needs: Needs, settled: Reading
) -> tuple[list[Dataset], Reading]:
    """Each table's numbers, in the columns and the order of the settled Reading or else of the first table."""
    reading = tables[0].reading
    leading = [column.name for column in settled.columns or tables[0].columns]
    # A label that only a later table has is kept; a number that only it has is of no use to a model.
    kept = [column for column in reading.columns if column.name in leading or column.kind == "label"]
    reading = reading.model_copy(update={"columns": tuple(kept)})
    sets = []
    for table, one in zip(tables, wanted, strict=True):
        data = table.to_dataset(one.limit, [name for name, _ in reading.number_columns])
        if isinstance(one.found, Dataset):
            data = _as_loaded(data, one.found)
        sets.append(_rows_as(data, needs.shape, one.options))
    return sets, reading


def _as_loaded(data: Dataset, loaded: Dataset) -> Dataset:
    """Rows that went by way of a table, with what a table does not carry."""
    rows = loaded.take(slice(None) if data.positions is None else data.positions)
    data = replace(data, groups=rows.groups)
    if loaded.positions is None:
        return data
    return replace(data, positions=rows.positions, source_length=loaded.source_length)


def _rows_as(data: Dataset, shape: tuple[int, ...] | None, options: DataOptions) -> Dataset:
    """Rows checked against the input that a model wants. Rows of pixels become images."""
    if shape is None or data.shape == shape:
        return data
    if data.shape[0] != math.prod(shape):
        wanted = f"{shape[0]} numbers a row" if len(shape) == 1 else f"images of {' × '.join(map(str, shape))} values"
        named = f": {limits.some(data.columns)}" if data.columns else ""
        raise InputError(
            f"The model takes {wanted}, but {data.name} has {limits.count(data.shape[0], 'column')} of numbers{named}. "
            "Choose the columns with --label, --ignore-columns and --number-columns."
        )
    x, notes = depth.scaled(data.x, "float", depth.extremes_of(data.x, "float"), options.pixel_range, {})
    data = replace(data, x=x.reshape(-1, *shape), columns=())
    return data.noting(*notes, "Each row was read as an image, channel by channel and line by line.")


def _with_one_numbering(sets: list[Dataset], reading: Reading) -> list[Dataset]:
    sets = list(sets)
    labelled = {place: (data.y, data.class_names) for place, data in enumerate(sets) if data.y is not None}
    numbers, class_names = align_classes(list(labelled.values()), reading.class_names)
    for place, y in zip(labelled, numbers, strict=True):
        sets[place] = replace(sets[place], y=y, class_names=class_names)
    mask_names = joint_classes([data.mask_names for data in sets if data.mask_names], reading.mask_names)
    for place, data in enumerate(sets):
        if data.masks is not None and data.mask_names:
            renumbered = np.arange(IGNORE + 1, dtype=np.uint8)
            renumbered[: len(data.mask_names)] = np.array(match_classes(data.mask_names, mask_names))
            sets[place] = replace(data, masks=renumbered[data.masks], mask_names=mask_names)
    return sets
