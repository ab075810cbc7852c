"""One source of a run, and which of its examples are wanted."""

from dataclasses import dataclass

from core.data.options import DataOptions
from core.data.sources import Found


@dataclass(frozen=True)
class Wanted:
    found: Found
    options: DataOptions
    part: str
    limit: int | None
