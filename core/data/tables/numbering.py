"""The number that a spreadsheet shows beside each row of data."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Numbering:
    """The sets fill as the rows are read. Their positions count from 0 at the first row under the header."""

    first: int = 1
    remarks: set[int] = field(default_factory=set)
    """The lines that are no rows of the table."""
    skipped: set[int] = field(default_factory=set)
    """Among the other lines, the blank ones and repeats of the header."""
    dropped: set[int] = field(default_factory=set)
    """Among the rest, those that a corrected index leaves out."""

    def of(self, position: int) -> int:
        """The number of the row of data at this position."""
        return int(self.of_all(np.array(position)))

    def of_all(self, positions: np.ndarray) -> np.ndarray:
        for left_out in (self.dropped, self.skipped, self.remarks):
            places = np.sort(np.fromiter(left_out, np.int64))
            # Each place, less those before it, is the first position that it pushes down.
            positions = positions + np.searchsorted(places - np.arange(len(places)), positions, "right")
        return self.first + positions
