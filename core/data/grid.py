"""Where the table lies in a sheet of cells: under titles, among blank rows, above totals and footnotes."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.base.errors import InputError
from core.data.options import Decimal, Kind

HEAD_ROWS = 200
MISSING = (
    *("", "na", "n/a", "n.a.", "nan", "<na>", "nat", "null", "none", "nil", "missing", "?", "-", "--", "–", "—", "."),
    *("\\n", "#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)

_VALUE = re.compile(r"[^\w]*\d[\d\W]*([eE][-+]?\d+|T[\d:.+-]+Z?)?")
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
    usual_decimal: Decimal | None = "point"
    """How to read 1.234 when no other cell shows the way. None if files like this are written both ways."""

    @classmethod
    def held(cls, name: str, table: pa.Table, notes: Sequence[str] = (), kinds: dict | None = None) -> "Cells":
        table = table.rename_columns(name_columns(table.column_names))
        return cls(name, table.column_names, lambda _: iter([table]), list(notes), kinds or {})


def name_columns(header: Sequence[str]) -> list[str]:
    """A distinct name for each column."""
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        name = base = " ".join(cell.split()) or f"column {position}"
        copies = itertools.count(2)
        while name in names:
            name = f"{base} ({next(copies)})"
        names[name] = None
    return list(names)


def find_header(name: str, rows: Sequence[Sequence[str]], stated: int | None) -> tuple[int | None, int]:
    """Among the first rows of a sheet, the position of the header, if there is one, and where the data start."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise InputError(f"{name} is empty.")
    if stated is not None:
        if stated > len(rows):
            raise InputError(f"{name} has no row {stated}.")
        return stated - 1 if stated else None, stated
    wide = [position for position, cells in enumerate(filled) if cells > max(filled) / 2]
    body = [[cell.strip() for cell in rows[position]] for position in wide]
    numeric = [
        place for place, cells in enumerate(itertools.zip_longest(*body[1:], fillvalue="")) if _mostly_values(cells)
    ]
    first = next((position for position, row in zip(wide, body, strict=True) if _is_data(row, numeric)), len(rows))
    above = [position for position in wide if position < first]
    if not above:
        # Sparse rows of data may come before the first wide one.
        start = next(position for position, row in enumerate(rows) if position == first or _is_data(row, numeric))
        return None, start
    # pandas and R leave the name of their column of row numbers blank.
    header = max(above, key=lambda position: filled[position] + (not rows[position][0].strip()))
    return header, header + 1


def _mostly_values(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells if cell.lower() not in MISSING]
    return sum(bool(_VALUE.fullmatch(cell)) for cell in present) > len(present) / 2


def _is_data(row: Sequence[str], numeric: list[int]) -> bool:
    """Whether a row has values where the rows under it do, other than the 0, 1, 2 or the years that name columns."""
    cells = [cell for place in numeric if place < len(row) and (cell := row[place].strip()).lower() not in MISSING]
    if not cells or not all(map(_VALUE.fullmatch, cells)):
        return False
    counts_up = all(map(str.isdecimal, cells)) and all(int(b) - int(a) == 1 for a, b in itertools.pairwise(cells))
    return not (counts_up and len(cells) >= 3 and (cells[0] == "0" or len(cells[0]) == 4 or len(cells) > 5))


def heading_notes(rows: Sequence[Sequence[str]], header: int | None, start: int) -> list[str]:
    notes = ["No row holds column names, so the columns were numbered."] if header is None else []
    titles = [text for row in rows[: start if header is None else header] if (text := " ".join(row).strip())]
    return notes + [f"Skipped above the table: “{' / '.join(titles):.120}”."] if titles else notes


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
        if batch.num_columns == 1 or len(cells) > 1 or _VALUE.fullmatch(cells[0]):
            break
        remarks = [position, *remarks]
        if blank[position - 1]:
            footer = remarks
    return footer
