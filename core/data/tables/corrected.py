"""A table's cells as a corrected index has them: fewer rows, and other labels."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from core.data.corrections import CorrectedIndex
from core.data.names import match_names
from core.data.tables.grid import Cells


def corrected_cells(cells: Cells, index: CorrectedIndex, part: str) -> Cells:
    """The rows keep the numbers that they have in the file."""
    labels = index.numbered[part]
    listed = np.fromiter(labels, np.int64)
    heading = index.origin.options.label
    (place,) = match_names([heading], cells.columns) if heading and any(labels.values()) else [None]
    numbering = replace(cells.numbering, dropped=set())

    def batches(notes: list[str]) -> Iterator[pa.Table]:
        start = found = 0
        for batch in cells.batches(notes):
            positions = np.arange(start, start + len(batch))
            numbers = cells.numbering.of_all(positions)
            kept = np.isin(numbers, listed)
            numbering.dropped.update(positions[~kept].tolist())
            start, found, batch = start + len(batch), found + kept.sum(), batch.filter(kept)
            if place is not None:
                column = pa.array([labels[number] or None for number in numbers[kept].tolist()], pa.string())
                batch = batch.set_column(place, cells.columns[place], column)
            yield batch
        if found < len(listed):
            raise index.unknown("some rows")
        notes.append(f"The rows and classes were read from {index.name}, which leaves out {start - found:,}.")

    return replace(cells, batches=batches, numbering=numbering)
