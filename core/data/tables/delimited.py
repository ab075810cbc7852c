"""CSV and its relatives, read a block at a time."""

import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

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
    split_lines,
    units_row,
    usual_width,
)
from core.data.tables.numbering import Numbering
from core.data.text import decoding, encoding_of, known_encoding

_BLOCK_CHARACTERS = 1 << 20
"""Arrow's own default."""
_CHARACTERS_A_COLUMN = 4096
"""Each column of a block has a fixed cost, so a wide table is read some hundreds of rows at a time. Not tuned."""
_LONGEST_CELL = 1 << 22
"""How many characters on to look for a closing quote: 128 times what a cell of Excel holds."""
_FILLER = " \t\x1a`"
"""What an otherwise blank line may hold. DOS programs end a file with the character 1A."""


def read_delimited(entry: Entry, options: DataOptions) -> grid.Cells:
    encoding = known_encoding(options.encoding) if options.encoding else encoding_of(entry.name, _telling_block(entry))
    with limits.reading(entry.name, "a table"), decoding(entry.name, encoding), _open_text(entry, encoding) as stream:
        lines = _lines(_with_cell_closed("".join(itertools.islice(stream, HEAD_ROWS)), stream))
        separator = find_separator(lines) if options.separator == "auto" else SEPARATORS.get(options.separator, " ")
        head = list(itertools.islice(_numbered_rows(lines, separator), HEAD_ROWS))
    rows = [row for _, row in head]
    header, start = find_header(entry.name, rows, options.header_row)
    titles = [] if header is None else rows[header]
    width = _width(titles, rows[start:])
    limits.check_table(entry.name, 0, width)
    body = [row for row in rows[start:] if len(row) == width]
    columns = name_columns(_fit_header(entry.name, titles, body, width) if titles else numbered(width))
    skipped_lines = head[start][0] if start < len(head) else len(lines)
    numbering = Numbering(start + 1)

    def batches(notes: list[str]) -> Iterator[pa.Table]:
        splitter = _Splitter(entry.name, separator, columns, skipped_lines, numbering)
        texts = _blocks(entry, encoding, skipped_lines, max(_BLOCK_CHARACTERS, _CHARACTERS_A_COLUMN * width))
        yield from grid.data_rows(map(splitter.split, texts), titles, notes, splitter.misfits, numbering)
        if splitter.remarks:
            notes.append(f"Skipped, as remarks and not rows: {limits.some(splitter.remarks, 3)}.")

    notes = heading_notes(rows, header, start)
    if not encoding.startswith("utf"):
        notes.append(f"The text was read in the encoding {encoding}.")
    cells = grid.Cells(
        entry.name, columns, batches, notes, numbering=numbering, units=units_row(rows, header, start, columns)
    )
    return replace(cells, usual_decimal=None) if separator == ";" else cells


def _telling_block(entry: Entry) -> bytes:
    """The first whole lines that are not plain ASCII, however far down they are."""
    with limits.reading(entry.name, "a table"), entry.open() as stream:
        while block := stream.read(1 << 16) + stream.readline():
            if not block.isascii() or b"\0" in block:
                return block
    return b""


def _lines(text: str) -> list[str]:
    """str.splitlines would also break at form feeds and the like."""
    return io.StringIO(text, newline="").readlines()


def _numbered_rows(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row, after the number of lines before it. A quoted cell may run over several."""
    taken = before = 0

    def counted() -> Iterator[str]:
        nonlocal taken
        for line in lines:
            taken += 1
            yield line

    for row in split_lines(counted(), separator):
        yield before, row
        before = taken


def _width(titles: list[str], body: list[list[str]]) -> int:
    """The header's, if the first row agrees: in a short table, notes can outnumber the rows."""
    if titles and body and len(body[0]) == len(titles):
        return len(titles)
    return usual_width(body) or len(titles)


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


def _blocks(entry: Entry, encoding: str, skipped_lines: int, size: int) -> Iterator[str]:
    """Blocks of whole rows. Arrow's own streaming reader can crash Python at exit if left unfinished."""
    with limits.reading(entry.name, "a table"), decoding(entry.name, encoding), _open_text(entry, encoding) as stream:
        list(itertools.islice(stream, skipped_lines))
        while text := stream.read(size):
            yield _with_cell_closed(text + stream.readline(), stream)


def _with_cell_closed(text: str, stream: io.TextIOWrapper) -> str:
    """Some lines, and as many more as their last quoted cell runs over. A lone inch mark never finds its partner."""
    lines, added = [text], 0
    quotes = text.count('"') if '"' in text else 0
    while quotes % 2 and added < _LONGEST_CELL and (line := stream.readline()):
        lines.append(line)
        quotes, added = quotes + line.count('"'), added + len(line)
    return "".join(lines)


@dataclass
class _Splitter:
    """Splits one file's blocks into cells, in order. Arrow takes regular blocks, and the csv module all others."""

    name: str
    separator: str
    columns: list[str]
    lines_before: int
    numbering: Numbering
    rows_before: int = 0
    remarks: list[str] = field(default_factory=list)
    misfits: dict[int, str] = field(default_factory=dict)
    """As `grid.data_rows` takes them."""

    def split(self, text: str) -> pa.Table:
        with limits.reading(self.name, "a table"):
            batch = self._at_once(text)
            if batch is None:
                batch = self._row_by_row(text)
        self.lines_before += text.count("\n") or text.count("\r")
        self.rows_before += len(batch)
        return batch

    def _at_once(self, text: str) -> pa.Table | None:
        # Arrow would take spaces before an opening quote for part of the text.
        if self.separator == " " or ('"' in text and f'{self.separator} "' in text):
            return None
        content = text.encode()
        try:
            batch = pyarrow.csv.read_csv(
                pa.BufferReader(content),
                pyarrow.csv.ReadOptions(column_names=self.columns, block_size=len(content) + 1, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(self.columns, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid:  # A row of another width.
            return None
        self._check_closed(text, batch.columns[-1][-1].as_py())
        return batch

    def _row_by_row(self, text: str) -> pa.Table:
        lines, width = _lines(text), len(self.columns)
        numbered_rows = list(_numbered_rows(lines, self.separator))
        self._check_closed(text, "".join(numbered_rows[-1][1][-1:]))
        rows = []
        for line, cells in numbered_rows:
            if len(cells) == width:
                rows.append(cells)
                continue
            written = self.separator.join(cells).strip(self.separator + _FILLER)
            if not written:
                rows.append([""] * width)
            elif _is_remark(written, cells):
                self.numbering.remarks.add(self.rows_before + len(rows) + len(self.remarks))
                self.remarks.append(f"“{written:.60}”")
            else:
                self.misfits[self.rows_before + len(rows)] = (
                    f"Line {self.lines_before + line + 1} of {self.name} has {limits.count(len(cells), 'cell')} where "
                    f"the table has {width}: “{written:.80}”. The file may be cut short, or a cell may need quotes."
                )
                padded = cells + [""] * width
                rows.append([*padded[: width - 1], " ".join(cells[width - 1 :])])
        return grid.text_table(rows, self.columns)

    def _check_closed(self, text: str, last_cell: str) -> None:
        """A quote that is never closed swallows all later rows into one last cell, and neither parser minds."""
        first, *later = last_cell.strip().splitlines() or [""]
        if later and text.count('"') % 2 and not text.rstrip().endswith('"'):
            raise InputError(f"A quote in {self.name} is never closed. It opens at “{first:.60}”.")


def _is_remark(written: str, cells: list[str]) -> bool:
    """Whether a line is a comment or a sentence, which may stand anywhere in a table."""
    is_sentence = len(cells) == 1 and " " in written and bool(re.search(r"[^\W\d]", written))
    return "\n" not in written and (written.startswith("#") or is_sentence)
