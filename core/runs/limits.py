"""What one visitor may take of a shared server."""

from pydantic import Field

from core.base.settings import Settings


class VisitorLimits(Settings):
    """The defaults are round numbers for a lesson, in which most runs take under a minute."""

    turn_minutes: float = Field(
        default=2, gt=0, description="After this long, a visitor's run makes way for other visitors' new runs."
    )
    run_minutes: float = Field(default=30, gt=0, description="A visitor's run is stopped after this long in all.")
    disk_gb: float = Field(default=2, gt=0, description="The room for one visitor's uploads, runs and cache.")

    @property
    def disk_bytes(self) -> int:
        return int(self.disk_gb * 1e9)
