"""CSV files that list a folder's images, with their classes and groups."""

import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from core.base.errors import InputError
from core.data import limits
from core.data.entries import Entry, stem_of
from core.data.names import usual_spellings
from core.data.tables.header import HEAD_ROWS, find_separator, split_lines
from core.data.text import decode

Row = dict[str, str]
"""An image's "label" and "group", as far as they are given."""

_HEADINGS = {
    "file": ("name", "file", "filename", "image", "path", "imagename", "imagepath", "filepath", "img", "imageid", "id"),
    "label": ("class", "label", "category", "target", "classname"),
    "group": ("group",),
}
_GAPS = ("NA", "NaN", "nan", "<NA>", "NULL", "\\N", "#N/A", "#REF!", "#VALUE!")
"""What R, pandas, databases and Excel write for an empty cell. Words such as none may be classes."""


def look_up(
    images: list[Entry], indexes: list[Entry], encoding: str | None = None
) -> tuple[list[Row | None], list[str]]:
    """Each image's row, if it has one, and the names of the files that are indexes."""
    listings = {index.name: listing for index in indexes if (listing := _listing(index, encoding))}
    found = [_row_for(image, listings) for image in images]
    _respell(list(filter(None, found)))
    return found, list(listings)


def _listing(index: Entry, encoding: str | None) -> dict[str, Row]:
    listed: dict[str, Row] = {}
    for file, row in _rows(index, encoding):
        if not _merge(listed.setdefault(file, {}), row):
            raise InputError(f"{index.name} lists {file} again, with another class or group. Keep one row for it.")
    # A path from further out, such as C:/data/cats/1.jpg, is also known as /cats/1.jpg and /1.jpg, if no other is.
    tails = [(f"/{tail}", row) for file, row in listed.items() for tail in _endings(file)[1:]]
    counts = Counter(tail for tail, _ in tails)
    listed |= {tail: row for tail, row in tails if counts[tail] == 1}
    # Letter case counts only where two names differ in nothing else.
    return {file.casefold(): row for file, row in listed.items()} | listed


def _endings(path: str) -> list[str]:
    """a/b/c, b/c and c."""
    steps = path.split("/")
    return ["/".join(steps[start:]) for start in range(len(steps))]


def _merge(known: Row, row: Row) -> bool:
    """Add what is new, and say whether the rest agrees."""
    return all(known.setdefault(role, cell).casefold() == cell.casefold() for role, cell in row.items())


def _rows(index: Entry, encoding: str | None) -> Iterator[tuple[str, Row]]:
    """The rows under the first line that heads a column of files and one of classes or groups."""
    with limits.reading(index.name, "a table"):
        lines = io.StringIO(decode(index, encoding), newline="").readlines()
        reader = split_lines(lines, find_separator(lines[:HEAD_ROWS]))
        rows = iter([[cell.strip() for cell in row] for row in reader])
    for _, header in zip(range(HEAD_ROWS), rows, strict=False):
        places = {re.sub(r"[\W_]", "", cell).lower(): place for place, cell in enumerate(header)}
        columns = {role: places[name] for role, names in _HEADINGS.items() for name in names[::-1] if name in places}
        if "file" in columns and len(columns) > 1:
            for cells in rows:
                row = {role: cells[place] for role, place in columns.items() if place < len(cells) and cells[place]}
                if cells != header and (file := row.pop("file", "")):
                    plain = {role: _plain(cell) for role, cell in row.items() if cell not in _GAPS}
                    yield unicodedata.normalize("NFC", file).replace("\\", "/").removeprefix("./"), plain


def _plain(cell: str) -> str:
    """pandas writes 3 as 3.0 in a column that has a gap."""
    return re.sub(r"^(\d+)\.0$", r"\1", unicodedata.normalize("NFKC", cell))


def _respell(rows: list[Row]) -> None:
    for role in ("label", "group"):
        counts = Counter(row[role] for row in rows if role in row)
        usual = dict(zip(counts, usual_spellings(list(counts), list(counts.values())), strict=True))
        for row in rows:
            if role in row:
                row[role] = usual[row[role]]


def _row_for(image: Entry, listings: dict[str, dict[str, Row]]) -> Row | None:
    """Where train.csv and test/labels.csv both list a 1.png, each means the one in the folder that it names."""
    path = unicodedata.normalize("NFC", image.name)  # macOS stores accents apart from their letters.
    steps = path.split("/")
    names = [*_endings(path), stem_of(path), f"/{path}"]
    keys = [key for name in names for key in (name, name.casefold())]
    rows = {index: listed[key] for index, listed in listings.items() for key in keys[::-1] if key in listed}
    nearness = {index: len(_words(index) & _words("/".join(steps[:-1]))) for index in rows}
    merged: Row = {}
    for index, row in rows.items():
        if nearness[index] == max(nearness.values()) and not _merge(merged, row):
            raise InputError(f"{limits.some(list(rows))} disagree on the class or group of {image.name}.")
    return merged if rows else None


@lru_cache(1024)
def _words(path: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W_]+", path.lower()))
