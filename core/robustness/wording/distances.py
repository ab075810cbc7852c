"""Distances in plain words. A lower bound is worded as how little might be enough, and never as comfort."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import median

from core.robustness.result import RobustnessResult
from core.robustness.scores import Flag, InputScore, is_masking
from core.robustness.tables.changes import changes
from core.robustness.wording.units import INVISIBLE_LEVELS, DistanceUnit, change_in_levels, is_faint_change, listed

FLAG_MEANINGS: dict[Flag, str] = {
    "misclassified": "the model is already wrong, so the input is shown apart and left out of summaries",
    "already-target": "the model already predicts the target, so the input is left out of summaries",
    "masked": "gradients are masked, so CLEVER's estimate means nothing and only the attack's distance counts",
    "refuted": "the attack refuted CLEVER's own estimate, so the score cannot be relied on",
    "fit-rejected": "the Weibull fit was rejected, so the estimate is rough",
    "capped": "the score is only the cap R, and a larger radius may give a higher one",
}
RETRAIN = "If anyone could gain by fooling it, train it further on tampered examples: augmentation does, with --harden."
ONLY_QUESTIONS = "The attack could only ask this model questions, so a stronger one may well do better."
MASKING = "It masks its gradients, which misleads simple attacks and is no defence."
_FEWEST_FOR_TYPICAL = 5
_CLOSE_SPREADS = 0.5
"""A row within half a standard deviation of another answer is called easy to flip: Cohen's "medium" difference."""


def typical_input(result: RobustnessResult) -> InputScore:
    """The input with the median attack distance."""
    ranked = sorted(result.counted or result.inputs, key=lambda item: item.attack_distance)
    return ranked[(len(ranked) - 1) // 2]


def falls_to_faint_changes(result: RobustnessResult) -> bool:
    """Whether at least half of the images do."""
    faint = sum(is_faint_change(item.x, item.adversarial) for item in result.counted)
    return faint > 0 and 2 * faint >= len(result.counted)


def describe_input(result: RobustnessResult, item: InputScore) -> str:
    names, unit = result.class_names, DistanceUnit(result)
    if "already-target" in item.flags:
        return f"The model already predicts the target, {names[item.predicted]}."
    sentences = []
    if item.label is not None and "misclassified" in item.flags:
        sentences.append(f"The model is already wrong: this is {names[item.label]}.")
    if item.adversarial_class is None:
        sentences.append(f"The attack found no change that flips this answer ({names[item.predicted]}).")
    else:
        flip = f"this from {names[item.predicted]} to {names[item.adversarial_class]}"
        if item.change:
            sentences.append(f"{_row_flips(item, flip)}: a change of {unit.phrase(item.attack_distance)}.")
        else:
            change = _a_change([item]) if is_faint_change(item.x, item.adversarial) else "a change"
            sentences.append(f"{change.capitalize()} of {unit.phrase(item.attack_distance)} flips {flip}.")
    return " ".join([*sentences, _less_may_do(result, [item])]).strip()


def describe_distances(result: RobustnessResult) -> str:
    counted = result.counted
    if len(result.inputs) == 1:
        (item,) = result.inputs
        return (
            f"{result.model}, on the one input {item.name}: {describe_input(result, item)} {_after_one(result)}".strip()
        )
    if not counted:
        return (
            f"{result.model} misclassifies all {len(result.inputs)} inputs or has them in the target class already, so "
            "there is nothing to sum up. Check its preprocessing and the labels."
        )
    if len(counted) == 1:
        only = f"{result.model}, on the only input that counts, {counted[0].name}:"
        return f"{only} {describe_input(result, counted[0])} {_after_one(result)}"
    return " ".join(filter(None, [_attacks(result), _less_may_do(result, counted), _next_step(result)]))


def _after_one(result: RobustnessResult) -> str:
    return "Test more inputs before you judge the model." if result.counted else ""


def _row_flips(item: InputScore, flip: str) -> str:
    assert item.change is not None
    return f"{item.change} {'flip' if ' and ' in item.change else 'flips'} {flip}"


def _a_change(items: Sequence[InputScore]) -> str:
    """For images that mostly fall to faint ones."""
    levels = median(change_in_levels(item.x, item.adversarial) for item in items)
    return "an invisible change" if levels <= INVISIBLE_LEVELS else "a barely visible change"


def _attacks(result: RobustnessResult) -> str:
    """What the attack did, and what that says of the model."""
    counted, unit = result.counted, DistanceUnit(result)
    distance = median(item.attack_distance for item in counted)
    found = sum(item.adversarial is not None for item in counted)
    if math.isinf(distance):
        return f"The attack flipped only {found:,} of the {len(counted):,} answers of {result.model} that it tried."
    aim = " to its target" if result.config.targeted else ""
    flips = f"a typical answer{aim} ({len(counted):,} tried)"
    if len(counted) < _FEWEST_FOR_TYPICAL:
        flips = f"an answer{aim} (only {len(counted)} tried)"
    size = unit.phrase(distance)
    if falls_to_faint_changes(result):
        return f"{result.model} is easy to fool: {_a_change(counted)}, of {size}, is enough to flip {flips}."
    if unit.images:
        faint = sum(is_faint_change(item.x, item.adversarial) for item in counted)
        but = f" But {faint:,} of them fall{'s' if faint == 1 else ''} to a barely visible one." if faint else ""
        return f"It takes a visible change to fool {result.model}: one of {size} flips {flips}.{but}"
    verdict = f"For {result.model},"
    if result.table is not None and result.table.by_spread:
        close = distance < _CLOSE_SPREADS
        verdict = (
            f"{result.model} is easy to fool:" if close else f"Most rows need a sizeable change to fool {result.model}:"
        )
    item = typical_input(result)
    names = result.class_names
    flip = f"it from {names[item.predicted]} to {names[item.adversarial_class or 0]}"
    example = f" In row {item.name}, {_row_flips(item, flip)}." if item.change else ""
    return f"{verdict} a change of {size} flips {flips}.{example}"


def _less_may_do(result: RobustnessResult, items: Sequence[InputScore]) -> str:
    if not result.has_gradients:
        return ONLY_QUESTIONS
    clause = better_attack(result, items)
    return " ".join(filter(None, [MASKING * is_masking(list(items)), clause and f"{clause[0].upper()}{clause[1:]}."]))


def better_attack(result: RobustnessResult, items: Sequence[InputScore]) -> str:
    """The medians of the estimate and the proof, as a clause that follows the attack's. It may be empty.

    An estimate that is only its cap is left to the notes.
    """
    unit, found = DistanceUnit(result), median(item.attack_distance for item in items)
    named = f" {unit.name}" if math.isinf(found) else ""
    proved = median(item.certified or 0 for item in items)
    tally = Counter(flag for item in items for flag in item.flags)
    scores = [item.score for item in items if item.score is not None]
    estimate = 0 if is_masking(list(items)) or 2 * tally["capped"] >= len(items) or not scores else median(scores)
    if proved and unit.number(proved) == unit.number(found) and not named:
        return "it is proved that no attack can do with much less"
    floor = f"provably no less than {unit.number(proved, down=True)}"
    if estimate > proved and unit.number(estimate) not in (unit.number(found), unit.number(proved, down=True)):
        size = f"{unit.number(estimate)}{named}"
        size = f"{size} or less" if 4 * tally["refuted"] >= len(items) else f"as little as {size}"
        less = f"a better attack might need {size} (CLEVER's estimate)"
        return f"{less}, but {floor}" if proved else less
    if proved:
        return f"a better attack might need less, but {floor}{named}"
    return "" if named else "a better attack might need less"


def _next_step(result: RobustnessResult) -> str:
    if result.table is not None:
        return advice_on_columns(result, [(item.x, item.adversarial) for item in result.counted])
    if any(is_faint_change(item.x, item.adversarial) for item in result.counted):
        return RETRAIN
    return "Next, measure its accuracy on hundreds of inputs at the budget that matters to you, with --eps."


def advice_on_columns(result: RobustnessResult, pairs: list[tuple]) -> str:
    """From pairs of a row and its example, which may be None."""
    assert result.table is not None
    found = [changes(result.table, row, changed) for row, changed in pairs if changed is not None]
    leading = [name for name, _ in Counter(each[0].name for each in found if each).most_common(2)]
    if not leading:
        return "Free more columns, or use --units raw to go beyond their ranges, to look further."
    them = "that column" if len(leading) == 1 else "those columns"
    return (
        f"The changes lean most on {listed(leading)}: verify {them} where people supply the values, or name with "
        "--fixed any that nobody can alter."
    )
