"""The verdicts on the data, in words for a reader who is new to the field."""

from collections.abc import Sequence

import numpy as np

from core.anomaly.result import AnomalyResult
from core.audit.config import AuditConfig
from core.audit.result import Action, Verdict
from core.audit.rules import CheckName, grade
from core.audit.scorecard import Tally
from core.checks.result import JUNK, CheckResult
from core.data.limits import count
from core.robustness.wording.units import listed, percent


def labels(result: CheckResult, config: AuditConfig, is_rough: bool) -> Verdict:
    """`is_rough`: photographs were compared without a pretrained network, which misses most wrong labels."""
    counts = result.counts
    if not counts.judged:
        why = result.skipped.get("wrong-label", "there are none")
        return Verdict(name="labels", status="skipped", finding=f"No labels could be checked: {why}.")
    share = counts.wrong_expected / counts.judged
    finding = f"None of the {counts.judged:,} labels looks wrong."
    if counts.wrong_listed or round(counts.wrong_expected):
        expected = max(1, round(counts.wrong_expected))
        finding = (
            f"About {expected:,} of the {counts.judged:,} labels ({_percent(share)}) "
            f"{'is' if expected == 1 else 'are'} likely wrong, and {counts.wrong_listed or 'none'} can be singled out."
        )
    if is_rough:
        finding = f"{finding[:-1]}, but this was only a rough check that misses many."
    step = "Review the doubtful labels and retrain on the corrected ones, since a model learns their mistakes."
    action: Action = "retrain" if result.unit == "image" else "review"
    tallies = {"wrong-labels": Tally(share=share, count=counts.judged)}
    return _graded("labels", tallies, config, finding, f"about {_percent(share)} of its labels are wrong", step, action)


def copies(result: CheckResult, config: AuditConfig) -> Verdict:
    counts, unit = result.counts, result.unit
    tallies = {"duplicates": Tally(share=counts.duplicates / counts.examples, count=counts.examples)}
    spare = f"{counts.duplicates:,} of the {count(counts.examples, unit)} ({_percent(tallies['duplicates'].share)})"
    spare += " repeats another" if counts.duplicates == 1 else " repeat others"
    if not counts.duplicates:
        spare = f"None of the {count(counts.examples, unit)} repeats another"
    finding, fault = (
        f"{spare}; with no separate test part, a leak into it cannot be sought.",
        "its data has many copies",
    )
    step = "Remove the copies, or keep each set of them together when you divide the data."
    if counts.held_out and len(np.unique(result.parts)) > 1:
        tallies["leak"] = Tally(share=counts.leaked / counts.held_out, count=counts.held_out)
        finding = f"{spare}, and no test {unit} is also in the training data."
        if counts.leaked:
            leaked = f"{counts.leaked:,} of the {count(counts.held_out, f'test {unit}')}"
            finding = (
                f"{leaked} ({_percent(tallies['leak'].share)}) {'is' if counts.leaked == 1 else 'are'} also in the "
                f"training data, which flatters the accuracy, and in all {spare}."
            )
        if grade({"leak": tallies["leak"].share}, config.rules) != "pass":
            fault = "its test data overlaps its training data"
            step = f"Take the repeated {unit}s out of the test data and audit again, before you trust the accuracy."
    return _graded("copies", tallies, config, finding, fault, step, "review")


def abnormal(result: CheckResult, anomalies: Sequence[AnomalyResult], config: AuditConfig) -> Verdict:
    """Of the detector's flags, only those that chance cannot explain are counted."""
    total, junk = len(result.names), result.junk
    standing_out = np.zeros(total, bool)
    if anomalies:
        standing_out = np.concatenate([one.scores > max(one.clear_score, one.threshold) for one in anomalies]) & ~junk
    # A black image is both blank and dark, and counts as the first.
    first = np.argmax([result.problems[kind] for kind in JUNK], 0)[junk]
    kinds = [f"{found:,} {kind}" for kind, found in zip(JUNK, np.bincount(first), strict=False) if found]
    if standing_out.any():
        kinds.append(f"{standing_out.sum():,} far from all the rest")
    found = int((junk | standing_out).sum())
    finding = f"None of the {count(total, result.unit)} stands out as abnormal."
    if found:
        share = f"{found:,} of the {count(total, result.unit)} ({_percent(found / total)})"
        finding = f"{share} {'is' if found == 1 else 'are'} abnormal: {listed(kinds)}."
    tallies, step = (
        {"junk": Tally(share=found / total, count=total)},
        "Look at the abnormal examples, and leave out those that are faulty.",
    )
    fault = f"{_percent(found / total)} of its data is abnormal"
    return _graded("abnormal", tallies, config, finding, fault, step, "review" if junk.any() else None)


def _percent(share: float) -> str:
    """With a decimal where the limits lie close together."""
    return f"{share:.1%}" if 0.01 <= share < 0.1 else percent(share)


def _graded(
    name: CheckName,
    tallies: dict[str, Tally],
    config: AuditConfig,
    finding: str,
    fault: str,
    next_step: str,
    action: Action | None,
) -> Verdict:
    figures = {measure: tally.share for measure, tally in tallies.items()}
    verdict = Verdict(name=name, status=grade(figures, config.rules), finding=finding, figures=figures, tallies=tallies)
    if verdict.status == "pass":
        return verdict
    return verdict.model_copy(update={"fault": fault, "next_step": next_step, "action": action})
