"""What the methods returned to an audit."""

from pydantic import Field

from core.anomaly.result import AnomalyResult
from core.base.records import Record
from core.checks.result import CheckResult
from core.models.accuracy import Accuracy
from core.ownership.result import ForecastResult
from core.robustness.result import RobustnessResult


class Evidence(Record):
    """A step fills in its own fields. The audit's evidence is that of all its steps."""

    accuracy: Accuracy | None = None
    tested: list[str] = Field(default_factory=list)
    """The names of the examples behind `accuracy`."""
    attack: RobustnessResult | None = None
    distance: RobustnessResult | None = None
    damage: RobustnessResult | None = None
    data: CheckResult | None = None
    anomalies: list[AnomalyResult] = Field(default_factory=list)
    """One for all images, or one for each part of a table."""
    forecast: ForecastResult | None = None
    skipped: dict[str, str] = Field(default_factory=dict)
    """By step, why it does not apply."""
    unfinished: list[str] = Field(default_factory=list)
    """The steps that ran out of time."""
    notes: list[str] = Field(default_factory=list)
    seconds: dict[str, float] = Field(default_factory=dict)

    def joined(self, other: "Evidence") -> "Evidence":
        fields = {name: value for name, value in other if value}
        fields |= {
            "skipped": self.skipped | other.skipped,
            "unfinished": self.unfinished + other.unfinished,
            "notes": self.notes + other.notes,
            "seconds": self.seconds | other.seconds,
        }
        return self.model_copy(update=fields)
