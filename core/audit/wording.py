"""The top of page one: what is wrong, and what to do first."""

from collections.abc import Sequence
from typing import NamedTuple

from core.audit.evidence import Evidence
from core.audit.result import Verdict
from core.audit.rules import CheckName
from core.audit.scorecard import Change
from core.audit.subject import Subject
from core.data.limits import count
from core.models.accuracy import Accuracy
from core.robustness.wording.units import percent

_URGENCY: tuple[CheckName, ...] = ("copies", "labels", "abnormal", "damage", "attack", "distance", "theft")
"""Data is mended before a model is trained on it, and accidents are commoner than attacks."""
_FEWEST_TO_CONDEMN = 10
"""Examples of a class, before it is said to be mostly wrong."""


def finding(subject: Subject, checks: Sequence[Verdict], accuracy: Accuracy | None, comparison: str) -> str:
    model, made = subject.model, [verdict for verdict in checks if verdict.status != "skipped"]
    wanting = sorted(
        (verdict for verdict in made if verdict.status != "pass"),
        key=lambda verdict: (verdict.status != "fail", _URGENCY.index(verdict.name)),
    )
    # By next step, since the attack and the distance are two views of one weakness.
    faults = {verdict.next_step: verdict.fault for verdict in reversed(wanting)}
    steps = list(dict.fromkeys(verdict.next_step for verdict in wanting))
    if weakness := _weakness(accuracy):
        faults[weakness.next_step] = weakness.fault
        steps.insert(0 if weakness.is_total else len(steps), weakness.next_step)
    right = f"gives the right answer {percent(accuracy.share)} of the time, and " if accuracy else ""
    sentences = [model.opening, f"{model.name} {right}{_score(made, wanting)}.", comparison]
    if steps:
        sentences.append(f"{'What is wrong:' if wanting else 'Even so,'} {'; '.join(faults[step] for step in steps)}.")
    if steps and not model.warning:
        sentences.append(f"What to do first: {steps[0][0].lower()}{steps[0][1:]}")
    if unfinished := sum(verdict.action == "more-time" for verdict in checks):
        sentences.append(f"{count(unfinished, 'more check')} ran out of time.")
    return " ".join(filter(None, sentences))


def _score(made: Sequence[Verdict], wanting: Sequence[Verdict]) -> str:
    if not made:
        return "has had no other check"
    if not wanting:
        return "passes the one check made" if len(made) == 1 else f"passes all {len(made)} checks made"
    failed = sum(verdict.status == "fail" for verdict in wanting)
    warnings = count(len(wanting) - failed, "warning")
    if not failed:
        return f"has {warnings} in {count(len(made), 'check')}"
    if len(made) == 1:
        return "fails the one check made"
    return f"fails {failed} of {count(len(made), 'check')}" + (f", with {warnings}" if len(wanting) > failed else "")


class _Weakness(NamedTuple):
    fault: str
    next_step: str
    is_total: bool


def _weakness(accuracy: Accuracy | None) -> _Weakness | None:
    """How accurate is enough depends on the use. These two are too little for any."""
    if accuracy is None:
        return None
    classes = accuracy.by_class()
    if len(classes) > 1 and accuracy.share <= accuracy.commonest_share:
        fault = f"always giving the commonest answer would score {percent(accuracy.commonest_share)}"
        return _Weakness(fault, "Check that the model and the data belong together. If they do, retrain it.", True)
    missed = [row.name for row in classes if row.examples >= _FEWEST_TO_CONDEMN and row.interval[1] < 0.5]
    if not missed:
        return None
    names = " and ".join(missed) if len(missed) <= 2 else f"{len(missed):,} classes"
    step = f"Retrain it with more examples of {names if len(missed) <= 2 else 'those classes'}."
    return _Weakness(f"it is mostly wrong on {names}", step, False)


def about_accuracy(evidence: Evidence, subject: Subject) -> str:
    if not (accuracy := evidence.accuracy):
        return "Accuracy was not measured: the data has no labels that fit the model's classes."
    unit = "image" if subject.sample.is_images else "row"
    tested = count(len(accuracy.labels), f"test {unit}" if subject.is_tested_on_held_out else unit)
    if len(accuracy.labels) < subject.test_size:
        tested += f" of {subject.test_size:,}"
    low, high = accuracy.interval
    sentence = f"Accuracy is {accuracy.share:.1%} on {tested}; on others like them, expect {low:.1%} to {high:.1%}."
    if subject.is_tested_on_held_out:
        return sentence
    return f"{sentence} If the model was trained on these, expect less."


def comparison(name: str, changes: Sequence[Change]) -> str:
    """`name` is what the baseline is called."""
    said = {
        verdict: "; ".join(str(change) for change in changes if change.verdict == verdict)
        for verdict in ("worse", "better")
    }
    if not any(said.values()):
        return f"It differs from {name} by no more than noise."
    return " ".join(f"{verdict.capitalize()} than {name}: {text}." for verdict, text in said.items() if text)
