"""The requirements that a script sets. One that could not be tested is not met."""

from collections.abc import Sequence

from core.audit.config import AuditConfig
from core.audit.result import Requirement, Verdict
from core.audit.rules import Condition, Demand, read_requirement
from core.audit.scorecard import Change, Scorecard

BASELINE_RULE = "--baseline"


def requirements(config: AuditConfig, checks: Sequence[Verdict], scorecard: Scorecard) -> list[Requirement]:
    asked = {text: read_requirement(text) for text in config.require}
    return [
        _on_a_figure(text, rule, scorecard) if isinstance(rule, Condition) else _on_checks(text, rule, checks)
        for text, rule in asked.items()
    ]


def _on_a_figure(text: str, condition: Condition, scorecard: Scorecard) -> Requirement:
    name, value = condition.measure, scorecard.figures.get(condition.measure)
    if value is None:
        return Requirement(rule=text, met=False, reason=f"{name} was not measured.")
    return Requirement(rule=text, met=condition.holds(value), reason=f"{name} is {value:.6g}.")


def _on_checks(text: str, demand: Demand, checks: Sequence[Verdict]) -> Requirement:
    """`all` leaves out the checks that do not apply, but not those that ran out of time."""
    named = [verdict for verdict in checks if verdict.name == demand.check]
    named = named or [verdict for verdict in checks if verdict.status != "skipped" or verdict.action == "more-time"]
    wanting = [verdict for verdict in named if verdict.status not in demand.allowed]
    reason = ", ".join(f"{verdict.name}: {verdict.status}" for verdict in wanting or named) or "no check applies"
    return Requirement(rule=text, met=bool(named) and not wanting, reason=f"{reason}.")


def no_loss(before: Scorecard, checks: Sequence[Verdict], changes: Sequence[Change]) -> Requirement:
    worse = [str(change) for change in changes if change.verdict == "worse"]
    worse += [
        f"{verdict.name} ran out of time"
        for verdict in checks
        if verdict.action == "more-time" and before.statuses[verdict.name] != "skipped"
    ]
    if "accuracy" in before.tallies and not any(change.measure == "accuracy" for change in changes):
        worse.append("accuracy was not measured")
    reason = "; ".join(worse) or "nothing is worse beyond noise"
    return Requirement(rule=BASELINE_RULE, met=not worse, reason=f"{reason}.")
