"""The finding on one model, and the notes under it."""

import math
from collections import Counter

from core.base.norms import NORM_NAMES
from core.data import limits
from core.robustness.budgets import Attacked, fooled_rows
from core.robustness.result import RobustnessResult
from core.robustness.scores import Flag
from core.robustness.selection import Subject
from core.robustness.tables.columns import FEWEST_ROWS
from core.robustness.wording.accuracies import describe_budgets, describe_damage
from core.robustness.wording.distances import describe_distances
from core.robustness.wording.units import DistanceUnit

_DOUBTS: dict[Flag, str] = {
    "masked": "there is none, as gradients were masked,",
    "refuted": "the attack did better than it allowed",
    "fit-rejected": "it is rough, as its curve fitted poorly,",
    "capped": "it stopped at the limit that --radius sets",
}


def finding_of(result: RobustnessResult) -> str:
    if result.inputs:
        return describe_distances(result)
    findings = [describe_budgets(result)] if result.budgets else []
    if result.damage:
        findings.append(describe_damage(result))
    return " ".join(findings)


def notes_on(result: RobustnessResult, subject: Subject, attacked: Attacked | None) -> list[str]:
    notes = [*_left_out(result, subject), _doubts(result), result.no_proof, *_units(result, len(subject.loaded))]
    if result.positions is not None and result.clean_accuracy is None:
        notes.append("There are no labels, so an answer counts as right if it is that for the unchanged input.")
    if result.table is None:
        notes += _budget_rounding(result, attacked) if attacked else _distance_rounding(result)
    return [note for note in notes if note]


def _left_out(result: RobustnessResult, subject: Subject) -> list[str]:
    notes = []
    if subject.passed_over:
        notes.append(
            f"Passed over because {subject.name} misclassifies them: {limits.count(subject.passed_over, 'input')}."
        )
    if others := subject.replaced - subject.passed_over:
        why = "as in the target class already, or" if result.config.targeted else "as"
        notes.append(f"Passed over {why} misclassified by another model: {limits.count(others, 'input')}.")
    reasons: dict[Flag, str] = {"misclassified": "misclassified", "already-target": "already in the target class"}
    for flag, reason in reasons.items():
        count = sum(flag in item.flags for item in result.inputs)
        if count and len(result.inputs) > 1:
            notes.append(f"Left out of the summaries as {reason}: {count:,} of {len(result.inputs):,} inputs.")
    return notes


def _doubts(result: RobustnessResult) -> str:
    tally = Counter(flag for item in result.counted for flag in item.flags)
    if result.masked or not tally:
        return ""
    doubts = "; ".join(f"{_DOUBTS[flag]} for {count:,}" for flag, count in tally.items())
    return f"About CLEVER's estimate, on {limits.count(len(result.counted), 'input')}: {doubts}."


def _units(result: RobustnessResult, rows: int) -> list[str]:
    unit, table, config = DistanceUnit(result), result.table, result.config
    if table is None:
        if unit.factor == 1 or not (result.inputs or result.budgets):
            return []
        one = f"{1 / unit.factor:.3g} is 1 {unit.name}"
        return [f"Tables and files give {NORM_NAMES[config.norm]} distances with black to white as 1, so that {one}."]
    notes = []
    if table.by_spread:
        kept = ["ranges"]
        if table.step.any():
            kept.append("whole numbers and categories")
        notes.append(
            f"A change is measured against its column's standard deviation over {rows:,} rows, and keeps to the "
            f"columns' {', '.join(kept)}. --units raw measures the numbers as they stand."
        )
    elif config.units == "spread":
        notes.append(
            f"With fewer than {FEWEST_ROWS} rows the columns' spreads and ranges are unknown, so changes are in raw "
            "units and unlimited. Give the whole table, and pick rows with --skip and --limit."
        )
    if config.fixed:
        fixed = [name for name, is_fixed in zip(table.names, table.fixed, strict=True) if is_fixed]
        notes.append(f"Not allowed to change: {limits.some(fixed)}.")
    return notes


def _distance_rounding(result: RobustnessResult) -> list[str]:
    unit = DistanceUnit(result)
    found = [item for item in result.counted if math.isfinite(item.attack_distance)]
    notes = []
    if tiny := sum(unit.is_below_one_level(item.attack_distance) for item in found):
        notes.append(
            f"For {limits.count(tiny, 'input')} the change is below one {unit.levels[:-1]}, so saving the image may "
            "undo it. The PNG files are strengthened until they fool the model, and their index gives each one's size."
        )
    if lost := sum(item.rounded is None for item in found):
        notes.append(f"No PNG file could be made for {limits.count(lost, 'input')}. The arrays hold all the examples.")
    return notes


def _budget_rounding(result: RobustnessResult, attacked: Attacked) -> list[str]:
    unit = DistanceUnit(result)
    notes = []
    if tiny := [unit.number(score.eps) for score in result.budgets if score.eps and unit.is_below_one_level(score.eps)]:
        notes.append(
            f"A budget of {', '.join(tiny)} {unit.name} is below one {unit.levels[:-1]}. Saving an image may undo so "
            "small a change."
        )
    fooled = len(fooled_rows(attacked))
    if len(attacked.rounded) < fooled:
        notes.append(
            f"Of {limits.count(fooled, 'example')} at the last budget, {len(attacked.rounded):,} still fool the model "
            "within it after rounding, and only those are saved as PNG files. The arrays hold all."
        )
    return notes
