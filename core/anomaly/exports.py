"""The user's own rows with a score and a flag added. Batches pass through Arrow, so a million rows take seconds."""

import codecs
import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from core.base.exports import FORMULA, NUMBER
from core.base.files import replacing
from core.data.tables.table import SCORE_COLUMNS


def write_scored(
    path: Path, batches: Iterable[pa.Table], scores: np.ndarray, threshold: float, reasons: dict[int, str]
) -> None:
    why = np.full(len(scores), "", object)
    why[list(reasons)] = list(reasons.values())

    def scored() -> Iterator[pa.Table]:
        for batch, here in _placed(batches):
            added = [scores[here], (scores[here] > threshold).astype(np.int8), why[here]]
            own = [_as_text(column) for column in batch.columns]
            names = [f"{name}_before" if name in SCORE_COLUMNS else name for name in batch.column_names]
            cells = [*own, pa.array(added[0]), pa.array(added[1]), _as_text(pa.array(added[2], pa.string()))]
            yield pa.table(cells, [*_as_text(pa.array(names)).to_pylist(), *SCORE_COLUMNS])

    with replacing(path) as draft, draft.open("wb") as file:
        _write(file, scored())


def reflagged(path: Path, flags: np.ndarray, flagged_only: bool) -> bytes:
    """A file from `write_scored`, with other flags."""
    parsing = csv.ParseOptions(newlines_in_values=True)
    with csv.open_csv(path, parse_options=parsing) as reader:
        as_text = csv.ConvertOptions(column_types=dict.fromkeys(reader.schema.names, pa.string()))

    def changed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
        for batch, here in _placed(batches):
            table = pa.table(batch).set_column(
                batch.num_columns - 2, SCORE_COLUMNS[1], pa.array(flags[here].astype(np.int8))
            )
            yield table.filter(flags[here]) if flagged_only else table

    content = io.BytesIO()
    with csv.open_csv(path, parse_options=parsing, convert_options=as_text) as reader:
        _write(content, changed(reader))
    return content.getvalue()


def _placed(batches: Iterable[pa.Table]) -> Iterator[tuple[pa.Table, slice]]:
    start = 0
    for batch in batches:
        yield batch, slice(start, start + len(batch))
        start += len(batch)


def _write(file: BinaryIO, batches: Iterable[pa.Table]) -> None:
    # Without the mark, Excel does not read the file as UTF-8.
    file.write(codecs.BOM_UTF8)
    for index, batch in enumerate(batches):
        csv.write_csv(batch, file, csv.WriteOptions(include_header=index == 0))


def _as_text(cells: pa.Array) -> pa.Array:
    """Cells that no spreadsheet runs as formulas."""
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return cells
    if pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type):
        cells = pa.array([None if cell is None else str(cell) for cell in cells.to_pylist()], pa.string())
    cells = pc.cast(cells, pa.string())
    numbers = pc.match_substring_regex(cells, f"^(?:{NUMBER.pattern})$", ignore_case=True)
    if pc.all(numbers).as_py():
        return cells
    risky = pc.and_not(pc.match_substring_regex(cells, f"^(?:{FORMULA.pattern})"), numbers)
    return pc.if_else(risky, pc.binary_join_element_wise("'", cells, ""), cells)
