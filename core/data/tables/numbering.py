"""The number that a spreadsheet shows beside each row of data."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Numbering:
    """The sets fill as the rows are read. Their positions count from 0 at the first row under the header."""

    first: int = 1
    remarks: set[int] = field(default_factory=set)
    """The lines that are no rows of the table."""
    skipped: set[int] = field(default_factory=set)
    """Among the other lines, the blank ones and repeats of the header."""

    def of(self, position: int) -> int:
        """The number of the row of data at this position."""
        for left_out in (self.skipped, self.remarks):
            for place in sorted(left_out):
                if place > position:
                    break
                position += 1
        return self.first + int(position)
