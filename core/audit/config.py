"""The settings of an audit."""

from typing import Any, Literal

from pydantic import Field, field_validator

from core.audit.rules import CHECKS, CheckName, Rule, read_limit, read_requirement, rules_in_force
from core.base.norms import read_budget
from core.base.settings import Config

Fix = Literal["harden", "damage", "retrain"]
FIXED: dict[Fix, str] = {"harden": "hardened", "damage": "trained on damage", "retrain": "retrained"}


class AuditConfig(Config):
    time_budget: float = Field(
        default=150,
        ge=5,
        le=1e6,
        title="Time budget",
        description="In seconds. More time tests more examples. A check that cannot fit is skipped, and says so.",
    )
    only: tuple[CheckName, ...] = Field(
        default=(), title="Only these checks", description="By default, all. Accuracy is always measured."
    )
    eps: float | None = Field(
        default=None,
        gt=0,
        le=1e30,
        title="Attack budget",
        description="How much an attacker may change each value. By default 8/255 for images of up to 64 pixels, "
        "4/255 for larger ones, and 0.1 standard deviations for a table.",
    )
    require: tuple[str, ...] = Field(
        default=(),
        title="Requirements",
        description="Such as accuracy>=0.9, labels=pass or all!=fail. If one fails, the command exits with 3.",
    )
    warn: tuple[str, ...] = Field(
        default=(), title="Warn when", description="Limits in place of the usual ones, such as wrong-labels>0.01."
    )
    fail: tuple[str, ...] = Field(
        default=(), title="Fail when", description="Limits in place of the usual ones, such as attack-loss>0.9."
    )
    fix: Fix | None = Field(
        default=None,
        title="First improve the model",
        description="harden trains it against attack, damage against everyday damage, and retrain on corrected "
        "labels. The new model is audited beside the old. Training is not part of the time budget.",
    )

    @field_validator("eps", mode="before")
    @classmethod
    def _fractions_are_welcome(cls, value: Any) -> Any:
        return read_budget(value) if isinstance(value, str) else value

    @field_validator("require")
    @classmethod
    def _requirements_can_be_read(cls, texts: tuple[str, ...]) -> tuple[str, ...]:
        list(map(read_requirement, texts))
        return texts

    @field_validator("warn", "fail")
    @classmethod
    def _limits_can_be_read(cls, texts: tuple[str, ...]) -> tuple[str, ...]:
        list(map(read_limit, texts))
        return texts

    @property
    def checks(self) -> tuple[CheckName, ...]:
        return self.only or CHECKS

    @property
    def rules(self) -> list[Rule]:
        return rules_in_force(self.warn, self.fail)
