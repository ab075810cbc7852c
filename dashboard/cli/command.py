"""Commands that are not analyses, and so leave no saved run."""

from dataclasses import dataclass, field
from typing import Any

from core.base.settings import Settings


@dataclass(frozen=True)
class Output:
    text: str
    """Printed first."""
    rows: list[dict[str, Any]] = field(default_factory=list)
    """Printed under it, as a table."""
    data: dict[str, Any] = field(default_factory=dict)
    """Printed instead of both with --json."""
    unmet: list[str] = field(default_factory=list)
    """Requirements that failed. They go to standard error, and the exit status is 3."""


class Command(Settings):
    """Its fields are the command's arguments. Heavy imports belong inside `execute`."""

    def execute(self) -> Output:
        raise NotImplementedError
