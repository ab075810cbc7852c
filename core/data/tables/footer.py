"""Which of a table's last rows are totals and notes. Each is judged against the rows above it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from core.data.tables.header import MISSING, VALUE

# These counts and the word counts below were chosen by judgement, and not tuned.
TAIL_ROWS = 100
"""How many of the last filled rows are looked at."""
MOST_NOTES = 40

_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt(ergebnis)?|total général|合计|总计|合計|итого)\s*:?", re.I)
_STATISTIC = re.compile(r"(sub)?total.*|average|avg|mean|median|min(imum)?|max(imum)?|count|n|std|sd|平均值?", re.I)
_OPENING = (
    r"(data )?sources?|(foot)?notes?|n\.?b\.?|remarks?|comments?|legend|key|units?|contact|disclaimer|confidential"
    r"|(applied )?filters|(last )?updated|exported|generated|printed|created|downloaded|[a-z]+ed (by|on|at|from)"
    r"|quellen?|anmerkung(en)?|hinweise?|stand|fuente|fonte|notas?|remarques?|源|(数据|资料)?来源|备?注|说明|出典|источник"
)
_NOTE_WORD = re.compile(rf"({_OPENING})$|[a-z]+ed (by |on |at |from |\d)", re.I)
_NOTE_HEADING = re.compile(rf"({_OPENING}) ?[:：]|©|copyright\b.*\d|\(\d+ rows?\b", re.I)
_FOOTNOTE_MARK = re.compile(r"([*†‡#¹²³]+|[(\[]?\w[)\]] )\s*[^\W\d]|https?://")
_DATE_OR_TIME = re.compile(r"\d+([-/.])\d+\1\d+|\d\d?:\d\d")
_CODE = re.compile(r"\S*\d\S*")
_AMOUNT = re.compile(r"\W?\d[\d.,]* ?[^\s\d)]{1,4}")

Row = Sequence[str]
Shape = Literal["missing", "date", "number", "text"]


def footer_start(rows: Sequence[Row], after_blank: Sequence[bool]) -> int:
    """The position of the first row that is under the table, or `len(rows)`. No row is blank, and cells are trimmed."""
    columns = list(zip(*rows, strict=True))
    for start in range(max(1, len(rows) - MOST_NOTES), len(rows)):
        above = _Above(columns, start)
        # In a table that has blank rows throughout, one more means nothing.
        set_apart = after_blank[start] and sum(after_blank[1:start]) < 2
        if _opens_footer(rows[start], above, set_apart) and all(_may_follow(row, above) for row in rows[start + 1 :]):
            return start
    return len(rows)


def _shape(cell: str) -> Shape:
    if cell.lower() in MISSING:
        return "missing"
    if _DATE_OR_TIME.match(cell):
        return "date"
    return "number" if VALUE.fullmatch(cell) or _AMOUNT.fullmatch(cell) else "text"


@dataclass(frozen=True)
class _Above:
    """The rows above the one that is being judged."""

    columns: list[tuple[str, ...]]
    length: int

    def cells(self, place: int) -> tuple[str, ...]:
        return self.columns[place][: self.length]

    def shapes(self, place: int) -> set[Shape]:
        return set(map(_shape, self.cells(place))) - {"missing"}

    def has_values(self) -> bool:
        return any(self.shapes(place) - {"text"} for place in range(len(self.columns)))

    def shares_values(self, row: Row) -> bool:
        """Whether a row has a number under numbers, or a date under dates."""
        shapes = enumerate(map(_shape, row))
        return any(shape in ("date", "number") and shape in self.shapes(place) for place, shape in shapes)

    def shares_text(self, row: Row) -> bool:
        return any(cell and cell in self.cells(place) and _shape(cell) == "text" for place, cell in enumerate(row))

    def is_sentence(self, cell: str, place: int) -> bool:
        """Whether a cell is wordier than its column, in a way that a name such as Rio de Janeiro is not."""
        words, most = cell.split(), max(len(other.split()) for other in self.cells(place))
        if "。" in cell or "：" in cell:
            return len(cell) > max(map(len, self.cells(place)))
        if len(words) <= most:
            return False
        ends_like_one = len(words) >= 3 and words[-1].islower() and not cell[0].islower()
        return ends_like_one or ": " in cell or " = " in cell or len(words) > max(4, 2 * most)


def _first_cell(row: Row) -> tuple[int, str]:
    return next((place, cell) for place, cell in enumerate(row) if cell)


def _opens_footer(row: Row, above: _Above, set_apart: bool) -> bool:
    place, first = _first_cell(row)
    if _shape(first) != "text" or first in above.cells(place):
        return False
    if _TOTAL.fullmatch(first):
        return True
    if _NOTE_HEADING.match(first) and (len(row) > 1 or above.has_values()):
        return not any(map(_NOTE_HEADING.match, above.cells(place)))
    if above.shares_text(row) or (all(row) and not above.has_values()):
        return False
    if not set_apart and any(any(above.cells(earlier)) for earlier in range(place)):
        return False  # Notes start at the left edge.
    out_of_place = "text" not in above.shapes(place) and not _CODE.fullmatch(first)
    named = bool(_NOTE_WORD.match(first) or _STATISTIC.fullmatch(first))
    if above.shares_values(row):
        half_empty = sum(map(bool, row)) <= len(row) / 2
        unlike_a_row = out_of_place or above.is_sentence(first, place)
        return (named and (set_apart or out_of_place)) or (set_apart and half_empty and unlike_a_row)
    is_marked = _FOOTNOTE_MARK.match(first) and not any(map(_FOOTNOTE_MARK.match, above.cells(place)))
    if is_marked or above.is_sentence(first, place):
        return True
    if all(row):  # A reading such as “error” fills a row as well.
        return set_apart or bool(_NOTE_WORD.match(first)) or (out_of_place and len(set(" ".join(row).split())) >= 3)
    return set_apart or out_of_place or bool(_NOTE_WORD.match(first))


def _may_follow(row: Row, above: _Above) -> bool:
    """Whether a row under a note is no sign that the table goes on."""
    if _opens_footer(row, above, set_apart=True):
        return True
    numbered_note = sum(map(bool, row)) == 2 and any(above.is_sentence(cell, place) for place, cell in enumerate(row))
    return numbered_note and not above.shares_values(["", *row[1:]])
