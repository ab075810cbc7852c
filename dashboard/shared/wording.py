"""Small pieces of text that the terminal, the pages and the report share."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from dashboard.shared.server_paths import without_server_paths

if TYPE_CHECKING:
    from core.runs.run import Status

_LONG_WORD = re.compile(r"(?<!\S)(\S{12})\S{12,}?(\S{12}(?:\.[a-z]\w*,?)?)(?!\S)")
"""Its start, and its end with any suffix."""


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def progress_line(status: "Status") -> str:
    left = "" if status.seconds_left is None else f", about {duration(status.seconds_left)} left"
    return f"{status.message or 'Working'}: {status.fraction:.0%}{left}"


def cell(value: Any) -> str:
    """A value as it reads in a table."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(map(cell, value))
    return f"{value:.4g}" if isinstance(value, float) and abs(value) < 1e4 else without_server_paths(str(value))


def abridged(names: Sequence[str]) -> list[str]:
    """For names that stand side by side. A very long word loses its middle, unless that would make two names alike."""
    short = [_LONG_WORD.sub(r"\1…\2", name) for name in names]
    return short if len(set(short)) == len(set(names)) else list(names)
