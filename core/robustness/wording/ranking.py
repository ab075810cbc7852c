"""Which of several models is the hardest to fool, in words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from core.base.shares import sign_test
from core.robustness.result import RobustnessResult
from core.robustness.wording.accuracies import is_heavy_loss
from core.robustness.wording.distances import RETRAIN, falls_to_faint_changes
from core.robustness.wording.units import DistanceUnit, listed, percent

_CLEAR_RATIO = 1.1
"""cnn and cnn-masked, which share their weights, differ by up to 6% in median distance. Less is no difference."""
_LEVEL = 0.1
"""Of the sign test, one-sided. Four inputs that all agree are enough."""


@dataclass(frozen=True)
class _Entry:
    name: str
    result: RobustnessResult
    figure: float
    by_position: dict[int, float]


def comparable(results: Sequence[RobustnessResult]) -> bool:
    """Whether they measure the same thing, in one unit."""

    def measure(result: RobustnessResult) -> tuple:
        config = result.config
        return config.norm, config.target, config.eps, config.damage, result.shape, DistanceUnit(result).name

    return len(set(map(measure, results))) == 1 and all(result.counted or not result.inputs for result in results)


def ranking(results: Sequence[RobustnessResult], names: Sequence[str] = ()) -> str:
    """Models are ranked by what the attack did to them, which masked gradients cannot flatter as they do a score."""
    if not comparable(results):
        return (
            "These models cannot be ranked: they take inputs of different sizes, or one has no right answers to "
            "attack. Read each one's own finding."
        )
    entries = _entries(results, names or [result.model for result in results])
    tiers: list[list[_Entry]] = []
    for entry in sorted(entries, key=lambda entry: -entry.figure):
        if tiers and not _beats(tiers[-1][0], entry):
            tiers[-1].append(entry)
        else:
            tiers.append([entry])
    # Within a tier the order means nothing, so a model that only hides its gradients is not named first.
    tiers = [sorted(tier, key=lambda entry: (entry.result.masked, entries.index(entry))) for tier in tiers]
    sentences = [_order(tiers)]
    if masking := [entry.name for entry in entries if entry.result.masked]:
        hides = "masks its" if len(masking) == 1 else "mask their"
        sentences.append(f"{listed(masking)} {hides} gradients, which misleads simple attacks and is no defence.")
    return " ".join([*sentences, _advice(tiers)])


def _entries(results: Sequence[RobustnessResult], names: Sequence[str]) -> list[_Entry]:
    values = [_by_position(result) for result in results]
    shared = set.intersection(*map(set, values)) if len({result.data for result in results}) == 1 else set()
    entries = []
    for name, result, own in zip(names, results, values, strict=True):
        paired = {position: own[position] for position in shared}
        figures = list((paired or own).values())
        entries.append(_Entry(name, result, median(figures) if result.inputs else float(np.mean(figures)), paired))
    return entries


def _by_position(result: RobustnessResult) -> dict[int, float]:
    """The attack's distance, or else the share of the budgets or the damages that an input held against."""
    if result.positions is None:
        return {item.position: item.attack_distance for item in result.counted}
    held = [score.held for score in result.budgets or result.damage]
    return dict(zip(result.positions.tolist(), np.mean(held, 0).tolist(), strict=True))


def _beats(better: _Entry, worse: _Entry) -> bool:
    if (better.result.inputs or not better.by_position) and not better.figure > _CLEAR_RATIO * worse.figure:
        return False
    if not better.by_position:
        return True
    pairs = [(value, worse.by_position[position]) for position, value in better.by_position.items()]
    wins, losses = sum(one > other for one, other in pairs), sum(one < other for one, other in pairs)
    return sign_test(wins, losses) < _LEVEL


def _order(tiers: list[list[_Entry]]) -> str:
    first, *rest = tiers
    result = first[0].result
    if not rest:
        return f"These inputs show no clear difference between {_names(first)}: {_measure(first)}."
    best = "the hardest to fool" if result.inputs or result.budgets else "the most accurate under everyday damage"
    sentences = [f"{_names(first)} {'is' if len(first) == 1 else 'are'} {best}: {_measure(first)}."]
    for tier in rest:
        if len(tier) == 1:
            sentences.append(f"Then comes {_names(tier)}, at {_figures(tier)}.")
        else:
            sentences.append(f"Then come {_names(tier)}, at {_figures(tier)}, with no clear difference.")
    return " ".join(sentences)


def _names(tier: list[_Entry]) -> str:
    return listed([entry.name for entry in tier])


def _figures(tier: list[_Entry]) -> str:
    unit = DistanceUnit(tier[0].result)
    if not tier[0].result.inputs:
        return listed([percent(entry.figure) for entry in tier])
    return listed([unit.number(entry.figure) if math.isfinite(entry.figure) else "no size found" for entry in tier])


def _measure(tier: list[_Entry]) -> str:
    result = tier[0].result
    unit, figures = DistanceUnit(result), _figures(tier)
    if math.isinf(tier[0].figure):
        return "the attack mostly failed"
    if result.inputs:
        return f"the change that flips a typical answer is {figures} {unit.name}"
    if not result.budgets:
        return f"the accuracy, averaged over all kinds and strengths, is {figures}"
    sizes = listed([unit.number(score.eps) for score in result.budgets])
    mean = "mean " if len(result.budgets) > 1 else ""
    return f"with changes of at most {sizes} {unit.name}, the {mean}accuracy under attack is {figures}"


def _advice(tiers: list[list[_Entry]]) -> str:
    best = tiers[0][0]
    weak = [entry for tier in tiers for entry in tier if _is_easy_to_fool(entry.result)]
    if weak and weak[0] is best:
        return f"Barely visible changes fool {'even ' if tiers[1:] else ''}{best.name}. {RETRAIN}"
    advice = f"Prefer {best.name}, if it is accurate enough on unchanged inputs."
    if len(tiers) == 1:
        advice = "Choose on other grounds, or test more inputs."
    return f"Barely visible changes fool {_names(weak)}. {advice}" if weak else advice


def _is_easy_to_fool(result: RobustnessResult) -> bool:
    unit = DistanceUnit(result)
    faint = [score for score in result.budgets if unit.is_faint(score.eps)]
    return falls_to_faint_changes(result) or any(is_heavy_loss(result, score) for score in faint)
