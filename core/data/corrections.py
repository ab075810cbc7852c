"""The corrected index: a CSV that lists which examples of a source to read, and the class of each.

It stands for the corrected data wherever it is saved, because its last heading says where the data lies.
"""

import csv
import hashlib
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from pydantic import ValidationError

from core.base.errors import InputError
from core.base.exports import as_text, from_text
from core.base.files import SAMPLE_PREFIX, home
from core.base.formats import FORMATS, require_known_format
from core.base.settings import Settings
from core.data import limits, named
from core.data.entries import Entry
from core.data.names import usual_spellings
from core.data.options import DataOptions
from core.data.parts import IN_ORDER
from core.data.tables.header import HEAD_ROWS, find_separator, split_lines
from core.data.text import decode

INDEX_FILE = "corrected-index.csv"
ENDINGS = (".csv", ".tsv")
_MARK = "netassay-index"
_MARK_AS_RETYPED = re.compile(r"netassay[\W_]?index[\W_]?\{", re.IGNORECASE)
"""An index whose headings were restyled must not pass for a table of data."""
_HEADINGS = ("name", "class", "part")
_HEAD_BYTES = 4096


class Origin(Settings):
    """What an index knows of its data."""

    source: str
    """A whole path, a sample or a named set. Empty for data that was in memory."""
    stamp: str = ""
    """A digest of arrays or tables, whose examples have only a position for a name."""
    options: DataOptions = DataOptions()
    """How a table was read, and which column the classes belong in."""
    format: int = 1


class Row(NamedTuple):
    name: str
    """An image's path within the source, or a text that ends in the example's number, such as "test row 18"."""
    label: str
    """Empty to leave it as the source has it."""
    part: str


@dataclass(frozen=True)
class CorrectedIndex:
    name: str
    origin: Origin
    rows: list[Row]

    @cached_property
    def numbered(self) -> dict[str, dict[int, str]]:
        """For arrays and tables: by part, the class of each example's number, in the order of the numbers."""
        parts: dict[str, dict[int, str]] = {}
        for row in self.rows:
            if not (number := re.search(r"\d+$", row.name)):
                raise InputError(f"{self.name} lists {row.name}, which has no number. Leave the names as they were.")
            parts.setdefault(row.part, {})[int(number[0])] = row.label
        return {part: dict(sorted(labels.items())) for part, labels in parts.items()}

    def require_classes_for_all(self, labels: Iterable[str]) -> bool:
        """Whether these examples of one part have classes. It is all or none."""
        given = set(map(bool, labels))
        if len(given) > 1:
            raise InputError(f"{self.name} has rows without a class. Give each a class, or delete the row.")
        return True in given

    def unknown(self, what: str) -> InputError:
        return InputError(f"{self.name} lists {what}, which its data does not have. Check the data again.")


def stamp_of(files: Iterable[Entry]) -> str:
    digest = hashlib.sha256()
    for file in files:
        with file.open() as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())  # type: ignore[call-overload]
    return digest.hexdigest()[:16]


def write_index(origin: Origin, rows: Iterable[Row]) -> bytes:
    known = origin.model_copy(update={"format": FORMATS["index"]}).model_dump_json(exclude_defaults=True)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*_HEADINGS, f"{_MARK} {known}"])
    writer.writerows([*map(as_text, row), ""] for row in rows)
    return text.getvalue().encode("utf-8-sig")


def is_index(file: Entry) -> bool:
    if file.suffix not in ENDINGS:
        return False
    with limits.reading(file.name, "a table"), file.open() as stream:
        return bool(_MARK_AS_RETYPED.search(stream.read(_HEAD_BYTES).replace(b"\0", b"").decode("latin-1")))


def read_index(file: Entry, encoding: str | None) -> CorrectedIndex:
    with limits.reading(file.name, "a corrected index"):
        lines = io.StringIO(decode(file, encoding), newline="").readlines()
        table = ([cell.strip() for cell in cells] for cells in split_lines(lines, find_separator(lines[:HEAD_ROWS])))
        header = next(cells for cells in table if any(map(_MARK_AS_RETYPED.match, cells)))
        origin = _origin(file.name, next(filter(_MARK_AS_RETYPED.match, header)))
        headings = [cell.lower() for cell in header]
        if absent := [heading for heading in _HEADINGS if heading not in headings]:
            raise InputError(f"{file.name} has no column headed {absent[0]}. Put that heading back.")
        places = [headings.index(heading) for heading in _HEADINGS]
        padded = (cells + [""] * len(header) for cells in table if cells != header)
        rows = [Row(*(from_text(cells[place]) for place in places)) for cells in padded if cells[places[0]]]
    return CorrectedIndex(file.name, origin, _tidied(file.name, rows))


def locate_data(index: CorrectedIndex, path: Path) -> str:
    """The source that an index at `path` stands for. If that has moved, it is sought beside the index."""
    source = index.origin.source
    if not source:
        raise InputError(f"{index.name} was made from data in memory. Put it in a folder with the data's files.")
    if source.startswith(SAMPLE_PREFIX) or source in named.NAMED_SETS:
        return source
    name = PureWindowsPath(source).name
    folder = path.absolute().parent
    for place in Path(source), folder / name, folder:
        if place.name == name and _may_follow(path, place) and place.exists():
            return str(place)
    raise InputError(
        f"{index.name} corrects {name}, which is no longer where it was checked. "
        "Put the index beside it, or upload the two together."
    )


def _may_follow(index: Path, place: Path) -> bool:
    """What a server's visitor uploads may lead only to that visitor's other uploads."""
    visitors = (home() / "visitors").resolve()
    if not index.resolve().is_relative_to(visitors):
        return True
    own = visitors / index.resolve().relative_to(visitors).parts[0]
    return place.is_absolute() and ".." not in place.parts and place.resolve().is_relative_to(own / "uploads")


def _origin(name: str, heading: str) -> Origin:
    try:
        origin = Origin.model_validate_json(heading[heading.index("{") :])
    except ValidationError as error:
        raise InputError(f"The last heading of {name}, which says where its data lies, is damaged.") from error
    require_known_format("index", origin.format, name)
    return origin


def _tidied(name: str, rows: list[Row]) -> list[Row]:
    """With each class in one spelling, and each example once."""
    if not rows:
        raise InputError(f"{name} lists nothing.")
    counts = Counter(row.label for row in rows if row.label)
    usual = {"": ""} | dict(zip(counts, usual_spellings(list(counts), list(counts.values())), strict=True))
    tidy: dict[str, Row] = {}
    for row in rows:
        row = Row(unicodedata.normalize("NFC", row.name), usual[row.label], row.part.lower())
        if row.part not in IN_ORDER:
            raise InputError(f"{name} puts {row.name} in the part {row.part}. Write train, val or test.")
        if tidy.setdefault(row.name, row) != row:
            raise InputError(f"{name} lists {row.name} again, with another class or part. Keep one row for it.")
    return list(tidy.values())
