"""Tables that are not delimited text: workbooks, Parquet, ARFF, arrays and data frames."""

import datetime
import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from core.base.errors import InputError
from core.data import limits
from core.data.entries import Entry, open_zip
from core.data.options import DataOptions, Kind
from core.data.tables import grid
from core.data.tables.arff import parse_arff
from core.data.tables.header import (
    HEAD_ROWS,
    find_header,
    heading_notes,
    name_columns,
    numbered,
    units_row,
)
from core.data.tables.numbering import Numbering
from core.data.text import decode

if TYPE_CHECKING:
    import pandas as pd
    from pyarrow.parquet import ParquetFile
    from python_calamine import CalamineWorkbook


def from_rows(name: str, rows: Sequence[Sequence[str]], options: DataOptions) -> grid.Cells:
    """The table in a sheet of text, whose rows are all of one width."""
    header, start = find_header(name, rows[:HEAD_ROWS], options.header_row)
    limits.check_table(name, len(rows), len(rows[0]))
    titles = numbered(len(rows[0])) if header is None else rows[header]
    notes = heading_notes(rows, header, start)
    body = grid.text_table(rows[start:], name_columns(titles))
    numbering = Numbering(start + 1)
    cells = grid.Cells.held(name, pa.concat_tables(grid.data_rows(iter([body]), titles, notes, {}, numbering)), notes)
    return replace(cells, numbering=numbering, units=units_row(rows, header, start, cells.columns))


def read_workbook(entry: Entry, options: DataOptions) -> grid.Cells:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    with limits.reading(entry.name, "a workbook"):
        book = _open_workbook(entry)
        worksheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        visible = [sheet.name for sheet in worksheets if sheet.visible == SheetVisibleEnum.Visible]
        candidates = [_sheet_named(entry.name, book.sheet_names, options.sheet)] if options.sheet else visible
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in candidates)
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        margin = sheet.start[1] if sheet.start else 0
        rows = [[_as_text(cell) for cell in row[margin:]] for row in sheet.to_python(skip_empty_area=False)]
    cells = from_rows(entry.name, rows, options)
    others = [name for name in visible if name != sheet.name]
    note = [f"The sheet {sheet.name} was read, and not {limits.some(others)}."] if others else []
    return replace(cells, notes=note + cells.notes, sheet=sheet.name)


def _open_workbook(entry: Entry) -> "CalamineWorkbook":
    from python_calamine import CalamineError, CalamineWorkbook

    content = entry.read()
    if not content.startswith(b"PK"):  # Excel's old format, whatever the file's ending says.
        return CalamineWorkbook.from_filelike(io.BytesIO(content))
    with open_zip(entry.name, io.BytesIO(content)) as archive:
        _check_extent(entry.name, archive)
        try:
            return CalamineWorkbook.from_filelike(io.BytesIO(content))
        except CalamineError:
            return CalamineWorkbook.from_filelike(_repacked(entry.name, archive))


def _repacked(name: str, archive: zipfile.ZipFile) -> io.BytesIO:
    """calamine refuses a zip whose two records of a member differ in small ways, which Excel and zipfile overlook."""
    limits.check(name, sum(member.file_size for member in archive.infolist()), limits.DECODED_BYTES, "bytes unpacked")
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as copy:
        for member in dict.fromkeys(archive.namelist()):
            copy.writestr(member.replace("\\", "/"), archive.read(member))
    packed.seek(0)
    return packed


def _sheet_named(book: str, names: list[str], wanted: str) -> str:
    """As in Excel, letter case does not count. Nor do spaces at either end, which nobody can see on a tab."""
    alike = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
    if not alike:
        raise InputError(f"{book} has no sheet {wanted}. It has {limits.some(names)}.")
    return wanted if wanted in alike else alike[0]


def _check_extent(name: str, archive: zipfile.ZipFile) -> None:
    """The reader sets aside room for the whole rectangle up to a sheet's farthest cell, however empty it is."""
    for member in archive.infolist():
        if member.filename.endswith(".xml"):
            limits.check(name, member.file_size, limits.DECODED_BYTES, "bytes unpacked")
            content = archive.read(member)
            last_value = max(content.rfind(b"<v>"), content.rfind(b"<is>"), 0)
            last_row = re.match(rb'<c r="[A-Z]+(\d+)"', content[content.rfind(b"<c ", 0, last_value) :])
            rows = int(last_row[1]) if last_row else 0
            letters = set(re.findall(rb'<c r="([A-Z]{2,3})\d+"[^>/]*>', content))
            width = max(map(_column_number, letters), default=_column_number(b"Z"))
            limits.check(name, rows * width, limits.SHEET_CELLS, "cells up to its farthest one")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _as_text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.timedelta):  # Excel's [h]:mm:ss, whose hours run past 24.
        minutes, seconds = divmod(abs(cell), datetime.timedelta(minutes=1))
        sign = "-" if cell < datetime.timedelta(0) else ""
        fraction = f".{seconds.microseconds:06}" if seconds.microseconds else ""
        return f"{sign}{minutes // 60:02}:{minutes % 60:02}:{seconds.seconds:02}{fraction}"
    return cell.isoformat(" ") if isinstance(cell, datetime.datetime) else str(cell)


def read_parquet(entry: Entry) -> grid.Cells:
    import pyarrow.parquet

    with limits.reading(entry.name, "a Parquet file"), entry.open() as stream:
        file = pyarrow.parquet.ParquetFile(stream)
        limits.check_table(entry.name, file.metadata.num_rows, len(file.schema_arrow))
        stored = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        columns = name_columns(stored)
        categories = _parquet_categories(file, dict(zip(stored, columns, strict=True)))

    def batches(_: list[str]) -> Iterator[pa.Table]:
        with limits.reading(entry.name, "a Parquet file"), entry.open() as stream:
            for batch in pyarrow.parquet.ParquetFile(stream, pre_buffer=False).iter_batches(columns=stored):
                yield pa.table(batch.columns, columns)

    return _with_categories(grid.Cells(entry.name, columns, batches), categories)


def _parquet_categories(file: "ParquetFile", columns: dict[str, str]) -> dict[str, tuple[str, ...]]:
    """Parquet keeps the dictionary of a column of text. That numbers were categories, only pandas' own note says."""
    described = (file.schema_arrow.pandas_metadata or {}).get("columns", [])
    declared = {column.get("field_name") for column in described if column.get("pandas_type") == "categorical"}
    declared |= {field.name for field in file.schema_arrow if pa.types.is_dictionary(field.type)}
    return {column: _categories(file.read([name]).column(0)) for name, column in columns.items() if name in declared}


def _categories(cells: pa.ChunkedArray) -> tuple[str, ...]:
    if pa.types.is_dictionary(cells.type):
        values = pa.chunked_array([chunk.dictionary for chunk in cells.chunks], cells.type.value_type).unique()
    else:
        values = cells.unique().sort()
    return tuple(values.drop_null().cast(pa.string()).to_pylist())


def _with_categories(cells: grid.Cells, categories: dict[str, tuple[str, ...]]) -> grid.Cells:
    kinds: dict[str, Kind] = dict.fromkeys(categories, "category")
    return replace(cells, kinds=kinds, categories=categories)


def read_arff(entry: Entry, options: DataOptions) -> grid.Cells:
    with limits.reading(entry.name, "an ARFF file"):
        return parse_arff(entry.name, decode(entry, options.encoding))


def from_array(name: str, x: np.ndarray, y: np.ndarray | None, columns: Sequence[str], notes: list[str]) -> grid.Cells:
    """Rows (N, D) and their labels. Every column of an array is a measurement, even one that counts up."""
    x = x.reshape(len(x), -1).astype(x.dtype.newbyteorder("="), copy=False)
    limits.check_table(name, *x.shape)
    names = name_columns(columns if len(columns) == x.shape[1] else [f"x{at + 1}" for at in range(x.shape[1])])
    table = pa.table([column.astype(np.uint8) if x.dtype == bool else column for column in x.T], names)
    kinds: dict[str, Kind] = dict.fromkeys(names, "number")
    if y is not None:
        label = name_columns([*names, "y"])[-1]
        table, kinds[label] = table.append_column(label, pa.array(y)), "label"
    return grid.Cells.held(name, table, notes, kinds)


def from_frame(frame: "pd.DataFrame") -> grid.Cells:
    limits.check_table("The table", *frame.shape)
    table = pa.table([_as_arrow(column) for _, column in frame.items()], name_columns(list(map(str, frame))))
    declared = [field.name for field in table.schema if pa.types.is_dictionary(field.type)]
    return _with_categories(grid.Cells.held("table", table), {name: _categories(table[name]) for name in declared})


def _as_arrow(column: "pd.Series") -> pa.Array:
    if column.dtype.name.startswith("period"):
        return pa.array(column.dt.to_timestamp())
    if column.dtype == "category" and column.cat.categories.dtype.kind not in "iuf":
        # Intervals from pd.cut, for one, which Arrow cannot cast to text.
        names = pa.array([str(value) for value in column.cat.categories], pa.string())
        return pa.DictionaryArray.from_arrays(pa.array(column.cat.codes, mask=column.isna().to_numpy()), names)
    try:
        return pa.array(column, from_pandas=True)
    except pa.ArrowException:  # Numbers and text in one column.
        return pa.array(column.astype("string"), from_pandas=True)
