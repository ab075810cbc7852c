"""From the evidence so far to the lines of page one, and to the scorecard."""

from core.audit import data_verdicts, model_verdicts
from core.audit.config import AuditConfig
from core.audit.evidence import Evidence
from core.audit.result import Verdict
from core.audit.rules import CheckName
from core.audit.scorecard import Scorecard, Tally
from core.audit.steps import STEPS
from core.audit.subject import Subject
from core.ownership.split_files import is_split

_FEWEST_IN_A_CLASS = 5
"""A smaller class is not called the weakest, unless all are that small."""
_NOT_ENOUGH = "Train it on more images, or for longer in augmentation, since this round was not enough."


def verdict_on(name: CheckName, evidence: Evidence, subject: Subject, config: AuditConfig) -> Verdict:
    if name not in config.checks:
        return Verdict(name=name, status="skipped", finding="It was not asked for.")
    if verdict := _measured(name, evidence, subject, config):
        if config.fix and verdict.action == config.fix:
            return verdict.model_copy(update={"next_step": _NOT_ENOUGH, "action": None})
        if verdict.action in ("retrain", "review", "split") and is_split(subject.source):
            return verdict.model_copy(update={"action": None})
        return verdict
    steps = [step for step, planned in STEPS.items() if name in planned.checks]
    if reasons := [evidence.skipped[step] for step in steps if step in evidence.skipped]:
        if name == "theft" and subject.sample.y is not None:
            step = model_verdicts.SPLIT_AND_SEAL
            return Verdict(name=name, status="skipped", finding=reasons[0], next_step=step, action="split")
        return Verdict(name=name, status="skipped", finding=reasons[0])
    finding = f"It did not fit in the time budget of {config.time_budget:,.0f} seconds."
    step = "Audit again with a larger --time-budget."
    return Verdict(name=name, status="skipped", finding=finding, next_step=step, action="more-time")


def _measured(name: CheckName, evidence: Evidence, subject: Subject, config: AuditConfig) -> Verdict | None:
    if name == "attack" and evidence.attack:
        return model_verdicts.attack(evidence.attack, subject.sample.names, config)
    if name == "distance" and evidence.distance:
        return model_verdicts.distance(evidence.distance, config)
    if name == "damage" and evidence.damage:
        return model_verdicts.damage(evidence.damage, subject.sample.names, config)
    if name == "theft" and evidence.forecast:
        return model_verdicts.theft(evidence.forecast, config)
    if evidence.data is None:
        return None
    if name == "labels":
        return data_verdicts.labels(
            evidence.data, config, subject.has_photographs and evidence.data.features == "plain"
        )
    if name == "copies":
        return data_verdicts.copies(evidence.data, config)
    # Without its detector, the check of data alone would pass too much.
    if name == "abnormal" and "abnormal" not in [*evidence.unfinished, *evidence.skipped]:
        return data_verdicts.abnormal(evidence.data, evidence.anomalies, config)
    return None


def scorecard_of(subject: Subject, checks: list[Verdict], evidence: Evidence, config: AuditConfig) -> Scorecard:
    assert config.eps is not None
    figures = {name: value for verdict in checks for name, value in verdict.figures.items()}
    tallies = {name: tally for verdict in checks for name, tally in verdict.tallies.items()}
    if accuracy := evidence.accuracy:
        classes = accuracy.by_class()
        fewest = min(_FEWEST_IN_A_CLASS, max(row.examples for row in classes))
        weakest = min(row.accuracy for row in classes if row.examples >= fewest)
        figures = {"accuracy": accuracy.share, "worst-class": weakest} | figures
        tallies["accuracy"] = Tally.of(dict(zip(evidence.tested, map(float, accuracy.right), strict=True)))
    statuses = {verdict.name: verdict.status for verdict in checks}
    return Scorecard(
        model=subject.model.name,
        data=subject.found.name,
        eps=config.eps,
        statuses=statuses,
        figures=figures,
        tallies=tallies,
    )
