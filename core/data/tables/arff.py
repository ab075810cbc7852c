"""Weka's ARFF, whose header declares each column. SciPy's reader refuses text attributes and all but ASCII."""

import re
from dataclasses import replace
from datetime import datetime

import pyarrow as pa

from core.base.errors import InputError
from core.data import limits
from core.data.options import Kind
from core.data.tables.grid import Cells
from core.data.tables.header import name_columns

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+(?P<name>{_QUOTED}|[^\s{{]+)\s*(?P<type>\{{|\w+)(?P<rest>.*)", re.IGNORECASE)
_CELL = re.compile(rf"(?:^|,)\s*({_QUOTED}|[^,]*)\s*(?=,|$)")
_WORD = re.compile(rf"{_QUOTED}|\S+")
_QUOTED_OR_COMMENT = re.compile(rf"({_QUOTED})|(?<![^\s,}}])%.*")
_WEIGHT = re.compile(r",\s*\{[\d.]+\}$")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_KINDS: dict[str, Kind] = {
    "numeric": "number",
    "real": "number",
    "integer": "number",
    "{": "category",
    "date": "date",
    "string": "text",
}
_DATE_FIELDS = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j", "EEEE": "%A", "E": "%a"},
    **{"H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "Z": "%z", "X": "%z", "z": "%Z", "y": "%Y"},
}
"""Java's SimpleDateFormat, in which ARFF declares dates, as strptime's."""


def parse_arff(name: str, text: str) -> Cells:
    head, body = re.split(r"(?im)^[ \t]*@data\b", text.replace("\r\n", "\n").replace("\r", "\n"), maxsplit=1)
    attributes = [match for line in _lines(head) if (match := _ATTRIBUTE.match(line))]
    columns = name_columns([_unquoted(attribute["name"]) for attribute in attributes])
    rows = _rows(name, _lines(body), len(columns))
    kinds, categories, arrays, notes = {}, {}, [], []
    for place, (column, attribute) in enumerate(zip(columns, attributes, strict=True)):
        if attribute["type"].lower() not in _KINDS:
            raise InputError(f"{name} has an attribute of the type {attribute['type']}. Save a flat table, as CSV.")
        kinds[column] = _KINDS[attribute["type"].lower()]
        cells = [None if row[place] in ("?", "") else _unquoted(row[place]) for row in rows]
        details = attribute["rest"].strip()
        if kinds[column] == "category":
            declared = dict.fromkeys(map(_unquoted, filter(None, _split(details.rpartition("}")[0]))))
            others = [cell for cell in dict.fromkeys(cells) if cell is not None and cell not in declared]
            categories[column] = (*declared, *others)
            if others:
                notes.append(f"{column} holds values that the file does not declare: {limits.some(others):.200}.")
        elif kinds[column] == "date" and details:
            cells = _iso_dates(column, cells, _unquoted(details))
        arrays.append(pa.array(cells, pa.string()))
    return replace(
        Cells.held(name, pa.table(arrays, columns), notes, kinds), categories=categories, declared_missing=True
    )


def _lines(text: str) -> list[str]:
    lines = (_QUOTED_OR_COMMENT.sub(r"\1", line) if "%" in line else line for line in text.split("\n"))
    return [line for line in map(str.strip, lines) if line]


def _rows(name: str, lines: list[str], width: int) -> list[list[str]]:
    limits.check_table(name, len(lines), width)
    rows = []
    for position, line in enumerate(lines, 1):
        if line.startswith("{"):
            raise InputError(f"{name} is a sparse ARFF file. Save it as a dense one, or as CSV.")
        row = _split(_WEIGHT.sub("", line) if line.endswith("}") else line)
        if len(row) == 1 < width:  # Weka also takes tabs and spaces for commas.
            row = _WORD.findall(line)
        if len(row) < width or any(row[width:]):
            raise InputError(f"Row {position} of {name} has {limits.count(len(row), 'cell')} for {width} attributes.")
        rows.append(row)
    return rows


def _split(line: str) -> list[str]:
    cells = _CELL.findall(line) if "'" in line or '"' in line else line.split(",")
    return [cell.strip() for cell in cells]


def _unquoted(cell: str) -> str:
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"":
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), cell[1:-1])
    return cell


def _iso_dates(column: str, cells: list[str | None], declared: str) -> list[str | None]:
    """Dates in their declared format, written in the one way that cannot be misread."""

    def translated(field: re.Match[str]) -> str:
        return _DATE_FIELDS.get(field[0]) or _DATE_FIELDS.get(field[0][0]) or field[0].strip("'")

    pattern = re.sub(r"'[^']*'|([A-Za-z])\1*", translated, declared)
    has_day = re.search("%[YyBbmdj]", pattern)
    written: dict[str | None, str | None] = {None: None}
    for cell in filter(None, dict.fromkeys(cells)):
        try:
            moment = datetime.strptime(cell, pattern)
        except ValueError:
            raise InputError(f"In {column}, “{cell:.40}” is not a date in the declared format {declared}.") from None
        written[cell] = moment.isoformat(" ") if has_day else moment.time().isoformat()
    return [written.get(cell) for cell in cells]
