"""Small pieces of text that the terminal, the pages and the report share."""

import math
from typing import TYPE_CHECKING, Any

from dashboard.shared.server_paths import without_server_paths

if TYPE_CHECKING:
    from core.runs.run import Status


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
