"""The tables among a run's sources, read together."""

import itertools
from contextlib import suppress
from dataclasses import replace

import numpy as np

from core.base.errors import InputError
from core.data.arrays.array_set import ArraySet
from core.data.dataset import Dataset
from core.data.entries import PARQUET, WORKBOOKS, Entry
from core.data.names import match_names
from core.data.needs import Needs
from core.data.options import AS_FOUND, DataOptions
from core.data.reading import Reading
from core.data.sources import Found, TableSet, parts_of
from core.data.tables import delimited, sheets
from core.data.tables.build import make_tables
from core.data.tables.corrected import corrected_cells
from core.data.tables.grid import Cells
from core.data.tables.table import FEATURE_KINDS, Table, TableSource
from core.data.text import encoding_of
from core.data.wanted import Wanted


def read_tables(wanted: list[Wanted], needs: Needs, reading: Reading) -> list[Table]:
    """Every part of a source has its say, wanted or not, so that a part alone is read as it is beside the others."""
    sources: dict[tuple[int, DataOptions, str], TableSource] = {}
    for one in wanted:
        # Arrays say what their columns are, and their parts are numbered together anyway.
        for part in parts_of(one.found) if isinstance(one.found, TableSet) else [one.part]:
            key = (id(one.found), one.options, part)
            if key not in sources:
                sources[key] = table_source(one.found, one.options, part, reading)
    tables = dict(zip(sources, make_tables(list(sources.values()), reading, needs), strict=True))
    return [tables[id(one.found), one.options, one.part] for one in wanted]


def table_source(found: Found, options: DataOptions, part: str, reading: Reading) -> TableSource:
    if isinstance(found, Table):
        return _of_loaded(found, options)
    if isinstance(found, Dataset):
        cells = sheets.from_array(found.name, found.x, found.y, found.columns, list(found.notes))
        units = {column.name: column.unit for column in found.reading.columns}
        # Its columns were chosen when it was loaded.
        options = AS_FOUND if found.reading.columns else options
        return TableSource(replace(cells, class_names=found.class_names, units=units), options, is_array=True)
    if isinstance(found, ArraySet):
        x = found.examples(part)
        y, class_names = found.labels(part, len(x)) or (None, ())
        given = found.names("class_names")
        if y is not None and class_names != given:
            y = np.array(class_names)[y]
        cells = sheets.from_array(found.name, x, y, found.names("columns"), [])
        return TableSource(replace(cells, class_names=given), options, is_array=True)
    assert isinstance(found, TableSet)
    file = found.files[part]
    if not isinstance(file, Entry):
        return TableSource(sheets.from_frame(file), options)
    if found.index is None:
        return TableSource(_as_before(file, options, reading) or _read_cells(file, options), options)
    options = found.index.origin.options.overridden(options)
    return TableSource(corrected_cells(_read_cells(file, options), found.index, part), options)


def _of_loaded(table: Table, options: DataOptions) -> TableSource:
    """Its cells are typed again, beside the run's other sources. What was said when it was loaded still holds."""
    return replace(table.source, options=table.source.options.overridden(options))


def _read_cells(entry: Entry, options: DataOptions) -> Cells:
    if entry.suffix in WORKBOOKS:
        return sheets.read_workbook(entry, options)
    if entry.suffix in PARQUET:
        return sheets.read_parquet(entry)
    return sheets.read_arff(entry, options) if entry.suffix == ".arff" else delimited.read_delimited(entry, options)


def _as_before(entry: Entry, options: DataOptions, reading: Reading) -> Cells | None:
    """A later file, opened with as much of what was said of the last earlier one as gives it the same columns."""
    if not reading.sources:
        return None
    said = reading.sources[-1]
    if said.encoding and not options.encoding and not _is_unicode(entry):
        options = options.model_copy(update={"encoding": said.encoding})
    needed = [column.name for column in reading.columns if column.kind in FEATURE_KINDS]
    layouts = [(None, "auto"), (said.header_row, said.separator)]
    for sheet, (header_row, separator) in dict.fromkeys(itertools.product([said.sheet, None], layouts)):
        before = DataOptions(sheet=sheet, header_row=header_row, separator=separator)
        with suppress(InputError):
            cells = _read_cells(entry, before.overridden(options))
            if any(place is not None for place in match_names(needed, cells.columns)):
                return cells
    return None


def _is_unicode(entry: Entry) -> bool:
    with suppress(InputError):
        return encoding_of(entry.name, entry.read()).startswith("utf")
    return False
