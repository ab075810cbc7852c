"""What the first lines of a table show: its separator, and which row names the columns."""

import csv
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from core.base.errors import InputError
from core.data import limits

# The csv module stops at cells of 128 kB, and a whole line is one cell while a wrong separator is being tried.
csv.field_size_limit(limits.DECODED_BYTES)

HEAD_ROWS = 200
"""Twice the furthest row that --header-row may name, so that rows of data are seen under it."""
FAILED_FORMULAS = ("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
MISSING = (
    *("", "na", "n/a", "n.a.", "nan", "<na>", "nat", "null", "none", "nil", "missing", "?", "-", "--", "–", "—", "."),
    *("\\n", "#n/a", "#nv", *FAILED_FORMULAS),
)

VALUE = re.compile(r"[^\w]*\d[\d\W]*([eE][-+]?\d+|T[\d:.+-]+Z?)?")
# A comma comes last because it also turns up inside the numbers of files with the other separators.
SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ","}
_SPACED_NUMBERS = re.compile(r"(^|\s)-?[\d.]+(e[-+]?\d+)?\s+-?[\d.]+(e[-+]?\d+)?(\s|$)", re.IGNORECASE)
_GROUPED_DIGITS = re.compile(r"-?\d{1,3}(\s\d{3})*(\.\d+)?")


def split_lines(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """The cells of each row. A space stands for any run of spaces and tabs."""
    if separator == " ":
        # NumPy writes “# ” before its header, which is no cell.
        lines = (re.sub("^# ", "#", " ".join(line.split())) for line in lines)
        return csv.reader(lines, delimiter=" ")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    widths = Counter(len(row) for row in rows if "".join(row).strip())
    # Titles and notes are mostly one cell, so such lines count half.
    return max(widths, key=lambda width: (widths[width] * min(width, 2), width), default=0)


def find_separator(lines: list[str]) -> str:
    """The separator that splits the most lines into the same number of cells."""

    def agreement(rows: list[list[str]]) -> int:
        width = usual_width(rows)
        return sum(len(row) == width for row in rows) if width > 1 else 0

    agreements = {mark: agreement(list(split_lines(lines, mark))) for mark in SEPARATORS.values()}
    best = max(agreements, key=agreements.__getitem__)
    filled = [line.strip() for line in lines if line.strip()]
    if agreements[best] < min(2, len(filled)):
        return " " if _is_spaced(filled) else ","
    # One name above cells like 1,5 is a single column with decimal commas.
    if best == "," and "," not in filled[0] and all(re.fullmatch(r"-?[\d.]+(,\d+)?", line) for line in filled[1:]):
        return ";"
    return best


def _is_spaced(lines: list[str]) -> bool:
    """Whether most lines hold numbers with only spaces between them, and are as wide as the first."""
    rows = list(split_lines(lines, " "))
    width = usual_width(rows)
    has_row_names = lines[0].startswith('"') and len(rows[0]) == width - 1  # As R writes them.
    if width < 2 or not (len(rows[0]) == width or has_row_names):
        return False
    even = sum(len(row) == width for row in rows[1:])
    if even < len(rows) - 1 and all(_GROUPED_DIGITS.fullmatch(line) for line in lines[1:]):
        return False
    numbers = sum(bool(_SPACED_NUMBERS.search(line)) for line in lines[1:])
    return len(rows) == 1 or min(even, numbers) > (len(rows) - 1) / 2


def name_columns(header: Sequence[str]) -> list[str]:
    """A distinct name for each column."""
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        name = base = " ".join(unicodedata.normalize("NFC", cell).split()) or f"unnamed {position}"
        copies = itertools.count(2)
        while name in names:
            name = f"{base} ({next(copies)})"
        names[name] = None
    return list(names)


def numbered(width: int) -> list[str]:
    return [f"column {position + 1}" for position in range(width)]


def find_header(name: str, rows: Sequence[Sequence[str]], stated: int | None) -> tuple[int | None, int]:
    """Among the first rows of a sheet, the position of the header, if there is one, and where the data start."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise InputError(f"{name} is empty.")
    if stated is not None:
        if stated > len(rows):
            raise InputError(f"{name} has no row {stated}.")
        return stated - 1 if stated else None, stated
    # A note full of commas can have more cells than the table.
    most = min(max(filled), usual_width(rows))
    wide = [position for position, cells in enumerate(filled) if cells > most / 2]
    body = [[cell.strip() for cell in rows[position]] for position in wide]
    lower = body[max(1, len(body) // 2) :]
    numeric = [
        place for place, cells in enumerate(itertools.zip_longest(*lower, fillvalue="")) if _mostly_values(cells)
    ]
    candidates = wide[1:] if _counts_columns(body, numeric) else wide
    first = next((position for position in candidates if _is_data(rows[position], numeric)), len(rows))
    above = [position for position in wide if position < first]
    if not above:
        # Sparse rows of data may come before the first wide one.
        start = next(position for position, row in enumerate(rows) if position == first or _is_data(row, numeric))
        return start - 1 if start and filled[start - 1] > 1 else None, start
    # A blank row sets a title or an instrument's settings apart from the table.
    gap = max((position for position in range(first) if not filled[position]), default=0) if numeric else 0
    above = [position for position in above if position > gap or not gap] or above
    header = max(above, key=lambda position: _named_columns(rows[position]))
    if header + 1 < first and _is_units(rows[header + 1], numeric):
        return header, header + 2
    return header, header + 1


def _named_columns(row: Sequence[str]) -> int:
    """pandas and R leave the name of their column of row numbers blank, so the first column always counts."""
    return 1 + sum(bool(cell.strip()) for cell in row[1:])


def _mostly_values(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells if cell.lower() not in MISSING]
    return sum(bool(VALUE.fullmatch(cell)) for cell in present) > len(present) / 2


def _is_data(row: Sequence[str], numeric: list[int]) -> bool:
    """Whether a row has values where the rows under it do."""
    cells = [cell for place in numeric if place < len(row) and (cell := row[place].strip()).lower() not in MISSING]
    return bool(cells) and all(map(VALUE.fullmatch, cells))


def _counts_columns(rows: list[list[str]], numeric: list[int]) -> bool:
    """Whether the first row is the 0, 1, 2 that pandas writes over unnamed columns, or a run of years."""
    first, *rest = ([row[place] for place in numeric if place < len(row) and row[place]] for row in rows)
    if not first or not all(map(str.isdecimal, first)):
        return False
    counts_up = all(int(right) - int(left) == 1 for left, right in itertools.pairwise(first))
    # Four in a row are unlikely to count up by chance. The number is a judgement.
    stands_out = len(first) >= 4 or not any(all(map(str.isdecimal, row)) for row in rest)
    return counts_up and stands_out and (first[0] in ("0", "1") or (len(first) > 1 and len(first[0]) == 4))


def _is_units(row: Sequence[str], numeric: list[int]) -> bool:
    """Whether a row is like `kg, m/s, -`: no values over the columns of numbers, and not just a row with gaps."""
    cells = {place: text for place, cell in enumerate(row) if (text := cell.strip()) not in ("", "-")}
    units = [cells[place] for place in numeric if place in cells]
    if not numeric or not "".join(row).strip() or any(VALUE.fullmatch(u) or u.lower() in MISSING for u in units):
        return False
    return len(units) >= 2 or (len(units) == len(cells) and not re.search(r"\d", "".join(units)))


def heading_notes(rows: Sequence[Sequence[str]], header: int | None, start: int) -> list[str]:
    notes = ["No row holds column names, so the columns were numbered."] if header is None else []
    others = [row for position, row in enumerate(rows[:start]) if position != header]
    titles = [text for row in others if (text := " ".join(" ".join(row).split()))]
    return [*notes, f"Skipped above the data: “{' / '.join(titles):.120}”."] if titles else notes


def units_row(rows: Sequence[Sequence[str]], header: int | None, start: int, columns: list[str]) -> dict[str, str]:
    """Each column's unit, where a row of them stands between the header and the data."""
    if header is None or start != header + 2:
        return {}
    units = (unicodedata.normalize("NFKC", cell).strip(" []()") for cell in rows[header + 1])
    return {name: unit for name, unit in zip(columns, units, strict=False) if unit not in ("", "-", "%")}
