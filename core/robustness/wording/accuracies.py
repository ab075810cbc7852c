"""Accuracy at a budget and under damage, in plain words."""

from core.robustness.accuracies import BudgetScore
from core.robustness.result import RobustnessResult
from core.robustness.wording.distances import MASKING, ONLY_QUESTIONS, RETRAIN, advice_on_columns
from core.robustness.wording.units import DistanceUnit, percent

_HEAVY_LOSS, _SLIGHT_LOSS = 0.2, 0.05
"""Shares of a model's right answers. They only choose the words: the figures always follow."""


def clean_share(result: RobustnessResult) -> float:
    return 1.0 if result.clean_accuracy is None else result.clean_accuracy


def _accuracy_name(result: RobustnessResult) -> str:
    return "the share of unchanged answers" if result.clean_accuracy is None else "its accuracy"


def share_lost(result: RobustnessResult, accuracy: float) -> float:
    """Of the right answers. Damage can mend a few by chance, which is no gain."""
    return max(0.0, 1 - accuracy / clean_share(result)) if clean_share(result) else 0.0


def is_heavy_loss(result: RobustnessResult, score: BudgetScore) -> bool:
    return share_lost(result, score.robust_accuracy) >= _HEAVY_LOSS


def _tested(result: RobustnessResult) -> str:
    assert result.positions is not None
    count = len(result.positions)
    return "the one input" if count == 1 else f"{count:,} inputs"


def describe_budgets(result: RobustnessResult) -> str:
    """It speaks of the largest budget that is still barely visible, if that does harm, and otherwise of the largest."""
    if not clean_share(result):
        return f"{result.model} is wrong on {_tested(result)} even unchanged. Check its preprocessing and the labels."
    unit = DistanceUnit(result)
    scores = sorted(result.budgets, key=lambda score: score.eps)
    harmful = [score for score in scores if unit.is_faint(score.eps) and share_lost(result, score.robust_accuracy) > 0]
    score = (harmful or scores)[-1]
    loss = share_lost(result, score.robust_accuracy)
    changes = f"{'barely visible ' if harmful else ''}changes of at most {unit.phrase(score.eps)}"
    low, high = map(percent, score.interval)
    fall = f"from {percent(clean_share(result))} to {percent(score.robust_accuracy)}"
    evidence = f"(on {_tested(result)}; on others, expect {low} to {high})"
    if loss <= 0:
        stays = f"{_accuracy_name(result)} stays at {percent(score.robust_accuracy)}"
        first = f"The attack could not fool {result.model} with {changes}: {stays} {evidence}."
    else:
        verdict = "is easy to fool" if harmful and is_heavy_loss(result, score) else "can be fooled"
        first = f"{result.model} {verdict}: {changes} cut {_accuracy_name(result)} {fall} {evidence}."
    sentences = [first, _certified(score)]
    if score is not scores[-1]:
        sentences.append(f"At {unit.number(scores[-1].eps)}, {percent(scores[-1].robust_accuracy)} is left.")
    if not result.has_gradients:
        sentences.append(ONLY_QUESTIONS)
    elif result.misleading_gradients:
        sentences.append(MASKING)
    if share_lost(result, scores[-1].robust_accuracy) <= 0:
        sentences.append("Try a larger budget to find where it gives way.")
    elif result.table is not None and result.examples:
        sentences.append(advice_on_columns(result, [(example.x, example.changed) for example in result.examples]))
    else:
        sentences.append(RETRAIN)
    return " ".join(filter(None, sentences))


def _certified(score: BudgetScore) -> str:
    if score.certified_accuracy is None or not score.robust_accuracy:
        return ""
    if not score.certified_accuracy:
        return "A stronger attack may leave less."
    return f"A stronger attack may leave less, but provably no less than {percent(score.certified_accuracy)} of these."


def describe_damage(result: RobustnessResult) -> str:
    worst = min(result.damage, key=lambda score: score.accuracy)
    clean, name = percent(clean_share(result)), _accuracy_name(result)
    fall = f"{name} goes from {clean} to {percent(worst.accuracy)} on {_tested(result)}"
    weakest = f"{result.class_names[worst.worst_class]} is the worst class, at {percent(worst.worst_accuracy)}"
    if clean_share(result) and share_lost(result, worst.accuracy) < _SLIGHT_LOSS:
        return (
            f"{result.model} stands up to everyday damage: at worst, under {worst.kind} ({worst.strength}), {fall}. "
            f"{weakest}. This says nothing of deliberate attacks, so test those too."
        )
    mildest = {score.kind: score for score in reversed(result.damage)}
    mild = min(mildest.values(), key=lambda score: score.accuracy)
    even = ""
    if share_lost(result, mild.accuracy) >= _SLIGHT_LOSS and mild is not worst:
        even = f" Even at its mildest, {mild.kind} ({mild.strength}) leaves only {percent(mild.accuracy)}."
    return (
        f"{result.model} suffers most from {worst.kind} ({worst.strength}): {fall}. {weakest}.{even} "
        "If its pictures can look like that in use, add such pictures to its training, or improve how they are taken."
    )
