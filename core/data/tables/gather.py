"""One pass over a table's cells, which keeps as little of their text as it can."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from core.base.errors import InputError
from core.data import limits
from core.data.options import Decimal, Kind
from core.data.tables.grid import Cells
from core.data.tables.numbers import Style, bare_styles, read_bare
from core.data.tables.words import Words

Content: TypeAlias = np.ndarray | Words | pa.ChunkedArray
"""A column as float64 numbers, as text, or as timestamps."""


@dataclass
class Gatherer:
    """One column, gathered batch by batch."""

    style: Style | None = None
    """How the column's first cells were written, if they were bare numbers. Those are converted at once."""
    numbers: bytearray = field(default_factory=bytearray)
    """It grows in place, so a column is never held twice."""
    cells: list[pa.Array] = field(default_factory=list)
    lost_text: bool = False

    def add(self, cells: pa.ChunkedArray) -> None:
        if pa.types.is_duration(cells.type):
            # In hours, as durations are when they are written out.
            cells = pa.chunked_array([cells.to_numpy() / np.timedelta64(1, "h")])
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type):
            self.numbers += np.ascontiguousarray(cells.cast(pa.float64(), safe=False).to_numpy()).data
        elif self.style is None:
            self.cells += cells.chunks
        elif not self.lost_text and (numbers := read_bare(cells, self.style)) is not None:
            self.numbers += numbers.data
        else:
            self.lost_text = True

    def finish(self, kind: Kind | None, missing_marks: tuple[str, ...]) -> Content:
        if self.numbers:
            return np.frombuffer(self.numbers)
        cells, self.cells = pa.chunked_array(self.cells), []
        # Times in a zone go by way of text, which shows the clock in that zone.
        is_moment = pa.types.is_date(cells.type) or (pa.types.is_timestamp(cells.type) and not cells.type.tz)
        if kind in (None, "date") and is_moment:
            return cells
        try:
            text = cells.cast(pa.string())
        except pa.ArrowException:  # Lists, structures and raw bytes.
            text = pa.chunked_array([[str(cell or "") for cell in cells.to_pylist()]], pa.string())
        # ISO dates need no detective work. A few are tried first, since a cast is slow to fail.
        with suppress(pa.ArrowInvalid):
            if kind in (None, "date") and text[:10].cast(pa.timestamp("us")).null_count < len(text[:10]):
                return text.cast(pa.timestamp("us"))
        return Words.of(text, missing_marks)


def gather(cells: Cells, usual: Decimal | None, notes: list[str]) -> tuple[list[Gatherer], int]:
    """Every column, and the number of rows. A column that stops being bare numbers is read again, as text."""
    gatherers: list[Gatherer] = []
    length = 0
    for batch in filter(len, _read_ahead(cells.batches(notes))):
        gatherers = gatherers or [Gatherer(style) for style in bare_styles(batch, usual)]
        length += len(batch)
        limits.check_table(cells.name, length, len(gatherers))
        for gatherer, column in zip(gatherers, batch.columns, strict=True):
            gatherer.add(column)
    if not length:
        raise InputError(f"{cells.name} has no rows of data.")
    again = {place: Gatherer() for place, gatherer in enumerate(gatherers) if gatherer.lost_text}
    for batch in cells.batches([]) if again else ():
        for place, gatherer in again.items():
            gatherer.add(batch.column(place))
    return [again.get(place, gatherer) for place, gatherer in enumerate(gatherers)], length


def _read_ahead(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Split the next batch into cells on a second core while this one is converted."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            yield batch
