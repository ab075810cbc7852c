"""A table's cells, without the blank rows, totals and footnotes that lie among them."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.data.options import Decimal, Kind
from core.data.tables.header import VALUE, name_columns

_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|合计|总计)\s*:?", re.IGNORECASE)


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

    @classmethod
    def held(cls, name: str, table: pa.Table, notes: Sequence[str] = (), kinds: dict | None = None) -> "Cells":
        table = table.rename_columns(name_columns(table.column_names))
        return cls(name, table.column_names, lambda _: iter([table]), list(notes), kinds or {})


def data_rows(batches: Iterator[pa.Table], header: Sequence[str], notes: list[str]) -> Iterator[pa.Table]:
    """Batches of text without blank rows, repeats of the header, or a footer. `notes` is told of each."""
    blanks = repeats = 0
    for batch, following in itertools.pairwise(itertools.chain(batches, [None])):
        assert batch is not None
        blank = _rows_equal(batch, [""] * batch.num_columns)
        repeat = _rows_equal(batch, header) & ~blank if len(header) > 1 else np.zeros_like(blank)
        kept = ~(blank | repeat)
        if following is None:
            for position in _footer(batch, blank):
                kept[position] = False
                notes.append(f"Skipped below the table: “{' '.join(_texts(batch, position)).strip():.120}”.")
            blank = blank[: np.flatnonzero(kept).max(initial=0)]
        blanks, repeats = blanks + blank.sum(), repeats + repeat.sum()
        yield batch if kept.all() else batch.filter(kept)
    notes += [f"Blank rows skipped: {blanks:,}."] if blanks else []
    notes += [f"Repeats of the header skipped: {repeats:,}."] if repeats else []


def _rows_equal(batch: pa.Table, cells: Sequence[str]) -> np.ndarray:
    same = np.ones(len(batch), bool)
    for column, cell in zip(batch.columns, cells, strict=False):
        same &= pc.equal(pc.utf8_trim_whitespace(column), cell.strip()).to_numpy()
        if not same.any():
            break
    return same


def _texts(batch: pa.Table, position: int) -> list[str]:
    return [column[position].as_py().strip() for column in batch.columns]


def _footer(batch: pa.Table, blank: np.ndarray) -> list[int]:
    """The last rows, if they are a total, or remarks that a blank row sets apart from the table."""
    last = np.flatnonzero(~blank)[-10:].tolist()
    footer: list[int] = []
    remarks: list[int] = []
    for position in reversed(last[1:]):
        cells = [cell for cell in _texts(batch, position) if cell]
        if _TOTAL.fullmatch(cells[0]) and sum(cells[0] in _texts(batch, other) for other in last) == 1:
            return [position, *remarks]
        if batch.num_columns == 1 or len(cells) > 1 or VALUE.fullmatch(cells[0]):
            break
        remarks = [position, *remarks]
        if blank[position - 1]:
            footer = remarks
    return footer
