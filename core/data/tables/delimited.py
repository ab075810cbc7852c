"""CSV and its relatives, read a block at a time."""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.csv

from core.base.errors import InputError
from core.data import limits
from core.data.entries import Entry
from core.data.options import DataOptions
from core.data.tables import grid
from core.data.tables.header import (
    HEAD_ROWS,
    SEPARATORS,
    VALUE,
    find_header,
    find_separator,
    heading_notes,
    name_columns,
    numbered,
    usual_width,
)
from core.data.tables.sheets import from_rows
from core.data.text import decode, encoding_of

_BLOCK_BYTES = 1 << 20
_LINES_IN_A_CELL = 1000


def read_delimited(entry: Entry, options: DataOptions) -> grid.Cells:
    encoding = _known(options.encoding) if options.encoding else encoding_of(entry.name, _telling_block(entry))
    with limits.reading(entry.name, f"a table in the encoding {encoding}"):
        with _open_text(entry, encoding) as stream:
            lines = list(itertools.islice(stream, HEAD_ROWS))
        separator = find_separator(lines) if options.separator == "auto" else SEPARATORS.get(options.separator, " ")
        if separator == " ":
            return from_rows(entry.name, [line.split() for line in decode(entry, encoding).splitlines()], options)
        if _spaced_quotes(lines, separator):
            text = io.StringIO(decode(entry, encoding), newline="")
            return from_rows(entry.name, list(csv.reader(text, delimiter=separator, skipinitialspace=True)), options)
        reader = csv.reader(lines, delimiter=separator)
        rows, line_numbers = [], [0]
        for row in reader:
            rows.append(row)
            line_numbers.append(reader.line_num)
    header, start = find_header(entry.name, rows, options.header_row)
    titles = [] if header is None else rows[header]
    width = usual_width(rows[start:]) or len(titles)
    limits.check_table(entry.name, 0, width)
    columns = name_columns(_fit_header(entry.name, titles, rows[start:], width) if titles else numbered(width))

    def batches(notes: list[str]) -> Iterator[pa.Table]:
        return grid.data_rows(_blocks(entry, encoding, separator, columns, line_numbers[start], notes), titles, notes)

    notes = heading_notes(rows, header, start)
    notes += [] if encoding.startswith("utf") else [f"The text was read in the encoding {encoding}."]
    cells = grid.Cells(entry.name, columns, batches, notes)
    return replace(cells, usual_decimal=None) if separator == ";" else cells


def _known(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"There is no encoding named {encoding}. Try utf-8, cp1252 or gbk.") from None


def _telling_block(entry: Entry) -> bytes:
    """The first whole lines that are not plain ASCII, however far down they are."""
    with limits.reading(entry.name, "a table"), entry.open() as stream:
        while block := stream.read(1 << 16) + stream.readline():
            if not block.isascii() or b"\0" in block:
                return block
    return b""


def _spaced_quotes(lines: list[str], separator: str) -> bool:
    """Whether spaces stand before opening quotes, which Arrow would take for part of the text."""
    return any(cell.startswith(' "') for row in csv.reader(lines, delimiter=separator) for cell in row)


def _fit_header(name: str, titles: list[str], body: list[list[str]], width: int) -> list[str]:
    """A header as wide as the rows. Exports put stray separators at the end of either."""
    if not any(cell.strip() for row in (titles, *body) for cell in row[min(width, len(titles)) :]):
        return [*titles, *[""] * width][:width]
    # R writes no cell above its row names.
    firsts = [row[0] for row in body if row]
    if len(titles) == width - 1 and all(
        cell == str(at) or not VALUE.fullmatch(cell) for at, cell in enumerate(firsts, 1)
    ):
        return ["", *titles]
    if len(titles) != width:
        raise InputError(
            f"The header of {name} has {limits.count(len(titles), 'cell')}, but most rows have {width}. "
            "Put quotes around cells that hold the separator, or give --separator or --header-row."
        )
    return titles


def _open_text(entry: Entry, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(entry.open(), "utf-8-sig" if encoding == "utf-8" else encoding, newline="")


def _texts(entry: Entry, encoding: str, skipped_lines: int, size: int) -> Iterator[bytes]:
    """Blocks of whole rows, in UTF-8. Arrow's own streaming reader can crash Python at exit if left unfinished."""
    with limits.reading(entry.name, f"a table in the encoding {encoding}"), _open_text(entry, encoding) as stream:
        list(itertools.islice(stream, skipped_lines))
        while text := stream.read(size):
            lines = [text + stream.readline()]
            quotes = lines[0].count('"') if '"' in lines[0] else 0
            # A quoted cell may run over several lines. A lone inch mark never finds its partner.
            while quotes % 2 and len(lines) < _LINES_IN_A_CELL:
                lines.append(stream.readline())
                quotes += lines[-1].count('"')
            yield "".join(lines).encode()


def _blocks(
    entry: Entry, encoding: str, separator: str, columns: list[str], skipped_lines: int, notes: list[str]
) -> Iterator[pa.Table]:
    misfits: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        misfits.append(row)
        return "skip"

    parsing = pyarrow.csv.ParseOptions(
        delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
    )
    as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.string()), check_utf8=False)
    line = skipped_lines
    remarks: list[str] = []
    for text in _texts(entry, encoding, skipped_lines, max(_BLOCK_BYTES, 4096 * len(columns))):
        at_once = pyarrow.csv.ReadOptions(column_names=columns, block_size=len(text) + 1, use_threads=False)
        with limits.reading(entry.name, "a table"):
            batch = pyarrow.csv.read_csv(pa.BufferReader(text), at_once, parsing, as_text)
        remarks += filter(None, (_remark(entry.name, row, line, separator) for row in misfits))
        line += len(batch) + len(misfits)
        misfits.clear()
        if len(batch):
            _check_quotes(entry.name, batch, separator)
            yield batch
    if remarks:
        notes.append(f"Skipped, as remarks and not rows: {limits.some(remarks, 3)}.")


def _remark(name: str, row: pyarrow.csv.InvalidRow, lines_before: int, separator: str) -> str:
    """A line with the wrong number of cells must be blank, a comment or a sentence."""
    text = row.text.strip(separator + " \t\x1a`")
    is_sentence = row.actual_columns == 1 and " " in text and re.search(r"[^\W\d]", text)
    if "\n" in text or (text and not text.startswith("#") and not is_sentence):
        raise InputError(
            f"Line {lines_before + row.number} of {name} has {limits.count(row.actual_columns, 'cell')} where the "
            f"table has {row.expected_columns}: “{row.text:.80}”. The file may be cut short, or a cell may need quotes."
        )
    return text and f"“{text:.60}”"


def _check_quotes(name: str, batch: pa.Table, separator: str) -> None:
    """A quote that is never closed swallows all later rows into one last cell, and Arrow does not mind."""
    first, *later = batch.columns[-1][-1].as_py().split("\n")
    if len(later) > 1 and not later[-1] and later[0].count(separator) >= batch.num_columns - 1:
        raise InputError(f"A quote in {name} is never closed. It opens at “{first:.60}”.")
