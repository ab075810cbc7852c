"""Which of several models is the hardest to fool, in words."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from core.robustness.result import RobustnessResult
from core.robustness.wording.distances import RETRAIN
from core.robustness.wording.units import DistanceUnit, is_faint_change, listed, percent

_CLEAR_RATIO = 1.1
"""Two searches on one model give median distances within a few percent of each other, so less is no difference."""
_LEVEL = 0.1
"""Of the sign test, one-sided. Four inputs that all agree are enough."""


@dataclass(frozen=True)
class _Entry:
    name: str
    result: RobustnessResult
    figure: float
    by_position: dict[int, float]


def distinct(names: list[str]) -> list[str]:
    """Models of one name are told apart by their places."""
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name} ({number})" for number, name in enumerate(names, 1)]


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
    sentences = [_order(tiers), _measure(results[0])]
    if masking := [entry.name for entry in entries if entry.result.masked]:
        hides = "masks its" if len(masking) == 1 else "mask their"
        sentences.append(f"{listed(masking)} {hides} gradients, which is no defence by itself.")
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
    return sum(math.comb(wins + losses, count) for count in range(losses + 1)) / 2 ** (wins + losses) < _LEVEL


def _order(tiers: list[list[_Entry]]) -> str:
    result = tiers[0][0].result

    def shown(entry: _Entry) -> str:
        if not result.inputs:
            return f"{entry.name} ({percent(entry.figure)})"
        if math.isinf(entry.figure):
            return f"{entry.name} (mostly not fooled)"
        return f"{entry.name} ({DistanceUnit(result).number(entry.figure)})"

    names = [listed([shown(entry) for entry in tier]) for tier in tiers]
    if len(tiers) == 1:
        return f"These inputs show no clear difference between {names[0]}."
    best = "the hardest to fool" if result.inputs or result.budgets else "the most accurate under everyday damage"
    sentences = [f"{names[0]} {'is' if len(tiers[0]) == 1 else 'are'} {best}."]
    for tier, named in zip(tiers[1:], names[1:], strict=True):
        sentences.append(f"Then comes {named}." if len(tier) == 1 else f"Then come {named}, with no clear difference.")
    return " ".join(sentences)


def _measure(result: RobustnessResult) -> str:
    unit = DistanceUnit(result)
    if result.inputs:
        return f"The figures are the median change that flips a prediction, in {unit.axis}."
    if not result.budgets:
        return "The figures are the accuracy, averaged over all the kinds and strengths of damage."
    sizes = listed([unit.number(score.eps) for score in result.budgets])
    mean = "mean " if len(result.budgets) > 1 else ""
    return f"The figures are the {mean}accuracy under attack with changes of at most {sizes} {unit.name}."


def _advice(tiers: list[list[_Entry]]) -> str:
    best = tiers[0][0]
    counted = best.result.counted
    if counted and 2 * sum(is_faint_change(item.x, item.adversarial) for item in counted) >= len(counted):
        return f"Even {best.name} is easy to fool, by barely visible changes. {RETRAIN}"
    if len(tiers) == 1:
        return "Choose on other grounds, or test more inputs."
    return f"Prefer {best.name} where that matters, if its accuracy on unchanged inputs is good enough."
