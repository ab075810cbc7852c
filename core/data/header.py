"""What the first lines of a table show: its separator, and which row names the columns."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Sequence

from core.base.errors import InputError

HEAD_ROWS = 200
MISSING = (
    *("", "na", "n/a", "n.a.", "nan", "<na>", "nat", "null", "none", "nil", "missing", "?", "-", "--", "–", "—", "."),
    *("\\n", "#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)

VALUE = re.compile(r"[^\w]*\d[\d\W]*([eE][-+]?\d+|T[\d:.+-]+Z?)?")
# A comma comes last because it also turns up inside the numbers of files with the other separators.
SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ","}


def usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if "".join(row).strip())
    return max(widths, key=lambda width: (widths[width] * min(width, 2), width), default=0)


def find_separator(lines: list[str]) -> str:
    """The separator that splits the most lines into the same number of cells."""

    def agreement(rows: list[list[str]]) -> int:
        width = usual_width(rows)
        return sum(len(row) == width for row in rows) if width > 1 else 0

    splits = {mark: list(csv.reader(lines, delimiter=mark)) for mark in SEPARATORS.values()}
    best = max(splits, key=lambda mark: agreement(splits[mark]))
    filled = [line.strip() for line in lines if line.strip()]
    if agreement(splits[best]) < min(2, len(filled)):
        spaced = [line.split() for line in filled]
        numbers = all(
            re.search(r"(^|\s)-?[\d.]+(e[-+]?\d+)?\s+-?[\d.]+(e[-+]?\d+)?(\s|$)", line) for line in filled[1:]
        )
        return " " if numbers and agreement(spaced) == len(filled) else ","
    # One name above cells like 1,5 is a single column with decimal commas.
    if best == "," and "," not in filled[0] and all(re.fullmatch(r"-?[\d.]+(,\d+)?", line) for line in filled[1:]):
        return ";"
    return best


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
    return sum(bool(VALUE.fullmatch(cell)) for cell in present) > len(present) / 2


def _is_data(row: Sequence[str], numeric: list[int]) -> bool:
    """Whether a row has values where the rows under it do, other than the 0, 1, 2 or the years that name columns."""
    cells = [cell for place in numeric if place < len(row) and (cell := row[place].strip()).lower() not in MISSING]
    if not cells or not all(map(VALUE.fullmatch, cells)):
        return False
    counts_up = all(map(str.isdecimal, cells)) and all(int(b) - int(a) == 1 for a, b in itertools.pairwise(cells))
    return not (counts_up and len(cells) >= 3 and (cells[0] == "0" or len(cells[0]) == 4 or len(cells) > 5))


def heading_notes(rows: Sequence[Sequence[str]], header: int | None, start: int) -> list[str]:
    notes = ["No row holds column names, so the columns were numbered."] if header is None else []
    titles = [text for row in rows[: start if header is None else header] if (text := " ".join(row).strip())]
    return [*notes, f"Skipped above the table: “{' / '.join(titles):.120}”."] if titles else notes
