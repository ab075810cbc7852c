"""Distances in plain words. Only a proof is ever said to make a change safe."""

import math
from collections import Counter
from statistics import median

from core.robustness.result import RobustnessResult
from core.robustness.scores import Flag, InputScore
from core.robustness.tables.changes import changes
from core.robustness.wording.units import DistanceUnit, is_faint_change, listed

FLAG_MEANINGS: dict[Flag, str] = {
    "misclassified": "the model is already wrong, so the input is shown apart and left out of summaries",
    "already-target": "the model already predicts the target, so the input is left out of summaries",
    "masked": "gradients are masked, so CLEVER's estimate means nothing and only the attack's distance counts",
    "refuted": "the attack refuted CLEVER's own estimate, so the score cannot be relied on",
    "fit-rejected": "the Weibull fit was rejected, so the estimate is rough",
    "capped": "the score is only the cap R, and a larger radius may give a higher one",
}
RETRAIN = "If anyone could gain by tampering with its inputs, retrain it on attacked examples and test it again."
_NO_GRADIENTS = "The model has no gradients, so CLEVER gives no score, and the attack only asked it questions."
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
        sentences.append(f"The attack found no change that flips this prediction ({names[item.predicted]}).")
    else:
        flip = f"this from {names[item.predicted]} to {names[item.adversarial_class]}"
        if item.change:
            sentences.append(f"{_row_flips(item, flip)}: a change of {unit.phrase(item.attack_distance)}.")
        else:
            size = "barely visible change" if is_faint_change(item.x, item.adversarial) else "change"
            sentences.append(f"A {size} of {unit.phrase(item.attack_distance)} flips {flip}.")
    if item.certified:
        sentences.append(f"It {_proved(unit, item.certified, named=item.adversarial_class is None)}")
    if not result.has_gradients:
        sentences.append(_NO_GRADIENTS)
    elif item.score is None:
        sentences.append("Gradients are masked here, so CLEVER gives no score.")
    elif "refuted" in item.flags:
        sentences.append("That refuted CLEVER's estimate, and a still smaller change may exist.")
    elif "capped" in item.flags:
        sentences.append(f"CLEVER's estimate is only the cap R, {unit.phrase(item.score)}. Raise --radius for more.")
    elif item.score > (item.certified or 0):
        least = "roughly" if "fit-rejected" in item.flags else "at least"
        sentences.append(f"CLEVER estimates, without proof, that {least} {unit.number(item.score)} is needed.")
    return " ".join(sentences)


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
    return " ".join(filter(None, [_attacks(result), _bounds(result), _next_step(result)]))


def _after_one(result: RobustnessResult) -> str:
    return "Test more inputs before you judge the model." if result.counted else ""


def _row_flips(item: InputScore, flip: str) -> str:
    assert item.change is not None
    return f"{item.change} {'flip' if ' and ' in item.change else 'flips'} {flip}"


def _proved(unit: DistanceUnit, radius: float, named: bool) -> str:
    size = f"{unit.number(radius, down=True)} {unit.name}" if named else unit.number(radius, down=True)
    return f"is proved that no change under {size} can."


def _attacks(result: RobustnessResult) -> str:
    """What the attack did, and what that says of the model."""
    counted, unit = result.counted, DistanceUnit(result)
    distance = median(item.attack_distance for item in counted)
    found = sum(item.adversarial is not None for item in counted)
    if math.isinf(distance):
        return f"The attack flipped only {found:,} of the {len(counted):,} predictions of {result.model} that it tried."
    aim = " to its target" if result.config.targeted else ""
    flips = f"a typical prediction{aim} (the median of {len(counted):,})"
    if len(counted) < _FEWEST_FOR_TYPICAL:
        flips = f"a prediction{aim} (the median of only {len(counted)})"
    size = unit.phrase(distance)
    if falls_to_faint_changes(result):
        return f"{result.model} is easy to fool: a barely visible change, of {size}, flips {flips}."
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


def _bounds(result: RobustnessResult) -> str:
    """The proof and the estimate, as medians."""
    counted, unit = result.counted, DistanceUnit(result)
    named = math.isinf(median(item.attack_distance for item in counted))
    proved = median(item.certified or 0 for item in counted)
    sentences = [f"For half of them it {_proved(unit, proved, named)}"] if proved else []
    if not result.has_gradients:
        return _NO_GRADIENTS
    if result.masked:
        return " ".join(
            [*sentences, "It masks its gradients, which hides weakness without curing it, so CLEVER gives no score."]
        )
    tally = Counter(flag for item in counted for flag in item.flags)
    score = median(item.score for item in counted if item.score is not None)
    if 4 * tally["refuted"] >= len(counted):
        sentences.append(f"The attack refuted CLEVER's estimate for {tally['refuted']:,}, so go by the attack.")
    elif 2 * tally["capped"] >= len(counted):
        sentences.append("CLEVER's estimate is mostly just the cap R. Raise --radius for more.")
    elif score > proved:
        size = unit.phrase(score) if named and not proved else unit.number(score)
        sentences.append(f"CLEVER estimates, without proof, that at least {size} is needed.")
    return " ".join(sentences)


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
