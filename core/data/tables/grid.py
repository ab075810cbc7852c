"""A table's cells, without the blank rows, totals and footnotes that lie among them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.base.errors import InputError
from core.data import limits
from core.data.options import Decimal, Kind
from core.data.tables.footer import TAIL_ROWS, footer_start
from core.data.tables.header import name_columns
from core.data.tables.numbering import Numbering


@dataclass(frozen=True)
class Cells:
    """A table's cells, as text or in the types that its file gave them."""

    name: str
    columns: list[str]
    batches: Callable[[list[str]], Iterator[pa.Table]]
    """Reads all rows, and adds to the given list a note on any that it leaves out."""
    notes: list[str] = field(default_factory=list)
    kinds: dict[str, Kind] = field(default_factory=dict)
    """What the file itself declares."""
    class_names: tuple[str, ...] = ()
    usual_decimal: Decimal | None = "point"
    """How to read 1.234 when no other cell shows the way. None if files like this are written both ways."""
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The values that the file declares for a column, in its order, spelled as Arrow casts the cells to text."""
    declared_missing: bool = False
    """Whether only nulls are missing, so that a cell such as - or NA is a value."""
    sheet: str | None = None
    """The sheet of a workbook that was read."""
    units: dict[str, str] = field(default_factory=dict)
    """The unit that the file gives for a whole column."""
    numbering: Numbering = field(default_factory=Numbering)

    @classmethod
    def held(cls, name: str, table: pa.Table, notes: Sequence[str] = (), kinds: dict | None = None) -> "Cells":
        table = table.rename_columns(name_columns(table.column_names))
        return cls(name, table.column_names, lambda _: iter([table]), list(notes), kinds or {})


def text_table(rows: Sequence[Sequence[str]], columns: list[str]) -> pa.Table:
    """Rows of text, each with one cell a column."""
    return pa.table([pa.array([row[place] for row in rows], pa.string()) for place in range(len(columns))], columns)


def data_rows(
    batches: Iterator[pa.Table],
    header: Sequence[str],
    notes: list[str],
    misfits: Mapping[int, str],
    numbering: Numbering,
) -> Iterator[pa.Table]:
    """Batches of text without blank rows, repeats of the header, or a footer. `notes` and `numbering` are told.

    misfits: by position, the error for each row that had the wrong number of cells, which only a footer may have.
    It may grow as the batches are read.
    """
    blanks = repeats = passed = 0
    for batch, blank in _without_footer(batches, notes):
        passed += len(batch)
        if misfits and min(misfits) < passed:
            raise InputError(misfits[min(misfits)])
        repeat = _rows_equal(batch, header) & ~blank if len(header) > 1 else np.zeros_like(blank)
        blanks, repeats = blanks + blank.sum(), repeats + repeat.sum()
        kept = ~(blank | repeat)
        numbering.skipped.update((passed - len(batch) + np.flatnonzero(~kept)).tolist())
        yield batch if kept.all() else batch.filter(kept)
    if blanks:
        notes.append(f"Blank rows skipped: {blanks:,}.")
    if repeats:
        notes.append(f"Repeats of the header skipped: {repeats:,}.")


def _without_footer(batches: Iterator[pa.Table], notes: list[str]) -> Iterator[tuple[pa.Table, np.ndarray]]:
    """The rows down to the last one of data, and which are blank. A batch's tail waits to see if more rows follow."""
    held = next(batches, None)
    if held is None:
        return
    blank = _blank_rows(held)
    for batch in batches:
        cut = np.flatnonzero(~blank)[-TAIL_ROWS:].min(initial=len(held))
        if cut:
            yield held.slice(0, cut), blank[:cut]
        held, blank = pa.concat_tables([held.slice(cut), batch]), np.concatenate([blank[cut:], _blank_rows(batch)])
    tail = np.flatnonzero(~blank)[-TAIL_ROWS:]
    columns = [column.to_pylist() for column in held.take(tail).columns]
    rows = [[cell.strip() for cell in row] for row in zip(*columns, strict=True)]
    start = footer_start(rows, [position > 0 and blank[position - 1] for position in tail])
    if start < len(rows):
        texts = [f"“{' '.join(' '.join(row).split()):.120}”" for row in rows[start:]]
        notes.append(f"Skipped below the table: {limits.some(texts)}.")
    end = tail[start - 1] + 1 if start else 0
    yield held.slice(0, end), blank[:end]


def _blank_rows(batch: pa.Table) -> np.ndarray:
    return _rows_equal(batch, [""] * batch.num_columns)


def _rows_equal(batch: pa.Table, cells: Sequence[str]) -> np.ndarray:
    same = np.ones(len(batch), bool)
    for column, cell in zip(batch.columns, cells, strict=False):
        same &= pc.equal(pc.utf8_trim_whitespace(column), cell.strip()).to_numpy()
        if not same.any():
            break
    return same
