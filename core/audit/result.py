"""What an audit found."""

from typing import Any, Literal

from pydantic import Field

from core.audit.config import AuditConfig, Fix
from core.audit.evidence import Evidence
from core.audit.rules import MEASURES, TITLES, CheckName, Status
from core.audit.scorecard import Change, Scorecard, Tally
from core.base.records import Record
from core.base.result import Result

NEW_MODEL = "student.onnx"
"""Among the files of an audit with a fix."""
Action = Literal[Fix, "review", "split", "more-time"]
"""A next step that netassay can take itself."""


class Verdict(Record):
    """One line of page one."""

    name: CheckName
    status: Status
    finding: str
    fault: str = ""
    """What is wrong, in a few words, unless it passes."""
    next_step: str = ""
    action: Action | None = None
    figures: dict[str, float] = Field(default_factory=dict)
    tallies: dict[str, Tally] = Field(default_factory=dict)

    @property
    def title(self) -> str:
        return TITLES[self.name]

    def __str__(self) -> str:
        return f"{self.status.upper()}  {self.title}: {self.finding}"


class Requirement(Record):
    rule: str
    met: bool
    reason: str


class AuditResult(Result):
    config: AuditConfig
    """With the attack's budget settled."""
    model: str
    data: str
    about_accuracy: str
    checks: list[Verdict]
    evidence: Evidence
    scorecard: Scorecard
    requirements: list[Requirement] = Field(default_factory=list)
    baseline: Scorecard | None = None
    """The user's, or after a fix the old model's."""
    changes: list[Change] = Field(default_factory=list)

    @property
    def accuracy(self) -> float | None:
        return self.scorecard.figures.get("accuracy")

    @property
    def asked(self) -> list[Verdict]:
        """Without the checks that `only` left out."""
        return [verdict for verdict in self.checks if verdict.name in self.config.checks]

    def check(self, name: CheckName) -> Verdict:
        return next(verdict for verdict in self.checks if verdict.name == name)

    def unmet(self) -> list[str]:
        return [f"{one.rule} fails: {one.reason}" for one in self.requirements if not one.met]

    def summary(self) -> dict[str, Any]:
        figures: dict[str, Any] = dict.fromkeys(["accuracy", "interval", "tested", "classes", "confusion"])
        if accuracy := self.evidence.accuracy:
            names, counts = accuracy.confusion()
            figures = {
                "accuracy": accuracy.share,
                "interval": accuracy.interval,
                "tested": len(accuracy.labels),
                "classes": [row._asdict() for row in accuracy.by_class()],
                "confusion": {"classes": names, "counts": counts},
            }
        return {
            **super().summary(),
            "model": self.model,
            **figures,
            "checks": [
                {"title": verdict.title} | verdict.model_dump(exclude={"fault", "tallies"}) for verdict in self.checks
            ],
            "figures": self.scorecard.figures,
            "rules": [
                {"figure": name, "warn": warn and warn.limit, "fail": fail and fail.limit}
                for name, warn, fail in self.config.rules
            ],
            "requirements": [one.model_dump() for one in self.requirements],
            "changes": [change.model_dump() for change in self.changes],
        }

    def details(self) -> list[dict[str, Any]]:
        """The grading rules, each beside its figure."""
        figures = self.scorecard.figures
        return [
            {
                "Figure": name,
                "Found": MEASURES[name].shown(figures[name]) if name in figures else "",
                "Warns": str(warn or ""),
                "Fails": str(fail or ""),
                "Meaning": MEASURES[name].meaning,
            }
            for name, warn, fail in self.config.rules
            if MEASURES[name].check in self.config.checks
        ]

    def account(self) -> list[str]:
        lines = [self.finding, "", self.about_accuracy]
        for verdict in self.asked:
            lines += [str(verdict), *([f"      Next: {verdict.next_step}"] if verdict.next_step else [])]
        return [*lines, "", *self.notes]
