"""The verdicts on the model itself, in words for a reader who is new to the field."""

import math
from collections.abc import Sequence
from statistics import fmean, median

import numpy as np

from core.audit.config import AuditConfig
from core.audit.result import Verdict
from core.audit.rules import CheckName, grade
from core.audit.scorecard import Tally
from core.data.limits import count
from core.ownership.result import ForecastResult, chance_text
from core.robustness.result import RobustnessResult
from core.robustness.wording.accuracies import clean_share, share_lost
from core.robustness.wording.distances import better_attack, falls_to_faint_changes
from core.robustness.wording.units import DistanceUnit, percent

_HARDEN = "Harden it by training on tampered images, if anyone could gain by fooling it."
_GUARD_COLUMNS = "Verify the values that people supply themselves, if anyone could gain by fooling it."
SPLIT_AND_SEAL = "Split and seal the data before the next training, if the model is worth stealing."


def attack(result: RobustnessResult, names: Sequence[str], config: AuditConfig) -> Verdict:
    """`names` are those of the sample that it was given."""
    if not clean_share(result):
        return _nothing_right("attack")
    unit, score = DistanceUnit(result), result.budgets[-1]
    loss = share_lost(result, score.robust_accuracy)
    status = grade({"attack-loss": loss}, config.rules)
    size = f"at most {unit.phrase(score.eps)}"
    changes = f"changes that are hard to see ({size})" if unit.is_faint(score.eps) else f"changes of {size}"
    effect = f"turned {percent(loss) if loss else 'none'} of its right answers wrong"
    if result.clean_accuracy is None:
        effect = f"altered {percent(loss) if loss else 'none'} of its answers"
    doubt = ", and a stronger one may do better" if result.masked or not result.has_gradients else ""
    return _advised(
        Verdict(
            name="attack",
            status=status,
            finding=f"With {changes}, an attack {effect} ({_tried(result)}){doubt}.",
            figures={"attack-loss": loss, "robust-accuracy": score.robust_accuracy},
            tallies={"robust-accuracy": _tally(result, names, score.held)},
        ),
        result,
    )


def distance(result: RobustnessResult, config: AuditConfig) -> Verdict:
    if not (counted := result.counted):
        return _nothing_right("distance")
    assert config.eps is not None
    unit, found = DistanceUnit(result), median(item.attack_distance for item in counted)
    tried = count(len(counted), "image" if unit.images else "row")
    if math.isinf(found):
        finding = f"For most of the {tried} tried, the attack found no change that alters the answer."
        return Verdict(name="distance", status="pass", finding=finding)
    figures = {"flip-distance": found / config.eps}
    seen = ", which is hard to see," if falls_to_faint_changes(result) else ""
    finding = f"Typically a change of {unit.phrase(found)}{seen} is enough for a wrong answer ({tried} tried)"
    finding += f"; {less}." if (less := better_attack(result, counted)) else "."
    verdict = Verdict(name="distance", status=grade(figures, config.rules), finding=finding, figures=figures)
    return _advised(verdict, result)


def _advised(verdict: Verdict, result: RobustnessResult) -> Verdict:
    if verdict.status == "pass":
        return verdict
    advice = {
        "fault": "it is easy to fool on purpose" if verdict.status == "fail" else "it can be fooled on purpose",
        "next_step": _HARDEN if result.table is None else _GUARD_COLUMNS,
        "action": "harden" if _can_be_trained(result) else None,
    }
    return verdict.model_copy(update=advice)


def damage(result: RobustnessResult, names: Sequence[str], config: AuditConfig) -> Verdict:
    if not clean_share(result):
        return _nothing_right("damage")
    mildest = {score.kind: score for score in reversed(result.damage)}.values()
    mild, worst = (min(scores, key=lambda score: score.accuracy) for scores in (mildest, result.damage))
    accuracy = fmean(score.accuracy for score in result.damage)
    figures = {"damage-loss": share_lost(result, accuracy), "mild-damage-loss": share_lost(result, mild.accuracy)}
    status = grade(figures, config.rules)
    mild_is_harmless = grade({"mild-damage-loss": figures["mild-damage-loss"]}, config.rules) == "pass"
    named, strength = (worst, "at its strongest") if mild_is_harmless else (mild, "even at its mildest")
    answers = "answers" if result.clean_accuracy is None else "right answers"
    finding = (
        f"Noise, blur, compression, poor light and tilt cost it {percent(figures['damage-loss'])} of its {answers} "
        f"on average, and {named.kind} {strength} costs {percent(share_lost(result, named.accuracy))} "
        f"({_tried(result)})."
    )
    held = np.mean([score.held for score in result.damage], 0)
    verdict = Verdict(
        name="damage",
        status=status,
        finding=finding,
        figures=figures | {"damaged-accuracy": accuracy},
        tallies={"damaged-accuracy": _tally(result, names, held)},
    )
    if status == "pass":
        return verdict
    advice = {
        "fault": "poor pictures throw it off",
        "next_step": "Train it further on damaged pictures, if they can look like that in use.",
        "action": "damage" if _can_be_trained(result) else None,
    }
    return verdict.model_copy(update=advice)


def theft(result: ForecastResult, config: AuditConfig) -> Verdict:
    if not result.prospects:
        finding = "The model's answers are too poor to show what it was trained on."
        if any(check.withholds for check in result.checks):
            finding = "The training and test examples overlap or differ in kind, so they cannot serve as evidence."
        return Verdict(name="theft", status="skipped", finding=finding, next_step=SPLIT_AND_SEAL, action="split")
    chance = fmean(prospect.chance for prospect in result.prospects)
    finding = (
        f"If someone copied this model, the chance of showing it would be {chance_text(chance)}, "
        f"on average over {len(result.prospects)} ways of copying."
    )
    figures = {"thefts-caught": chance}
    verdict = Verdict(name="theft", status=grade(figures, config.rules), finding=finding, figures=figures)
    advice: dict[str, str] = {}
    if verdict.status != "pass":
        advice["fault"] = "a stolen copy would be hard to prove"
        advice["next_step"] = "Train on more examples, and keep as many back under a seal, if it is worth stealing."
    if result.seal.state != "matches":
        advice = {"next_step": SPLIT_AND_SEAL, "action": "split"} | advice
    return verdict.model_copy(update=advice)


def _can_be_trained(result: RobustnessResult) -> bool:
    is_labelled = result.inputs[0].label is not None if result.inputs else result.clean_accuracy is not None
    return result.table is None and result.has_gradients and is_labelled


def _nothing_right(name: CheckName) -> Verdict:
    return Verdict(name=name, status="skipped", finding="The model is wrong on all the examples tried, even unchanged.")


def _tried(result: RobustnessResult) -> str:
    assert result.positions is not None
    return f"{count(len(result.positions), 'image' if result.table is None else 'row')} tried"


def _tally(result: RobustnessResult, names: Sequence[str], held: np.ndarray) -> Tally:
    assert result.positions is not None
    return Tally.of({names[place]: float(value) for place, value in zip(result.positions, held, strict=True)})
