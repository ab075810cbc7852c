"""What an audit checks, the figures that it measures, and the rules that grade them."""

import operator
import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, get_args

CheckName = Literal["attack", "distance", "damage", "labels", "copies", "abnormal", "theft"]
Status = Literal["pass", "warn", "fail", "skipped"]

CHECKS: tuple[CheckName, ...] = get_args(CheckName)
TITLES: dict[CheckName, str] = {
    "attack": "Deliberate tampering",
    "distance": "The smallest change that fools it",
    "damage": "Everyday damage",
    "labels": "Wrong labels",
    "copies": "Duplicates and leaks",
    "abnormal": "Abnormal examples",
    "theft": "Proof of a theft",
}


class Measure(NamedTuple):
    meaning: str
    check: CheckName | None = None
    """The check that it grades. Others can only be required."""
    worse: Literal["<", ">"] = "<"
    warn: float | None = None
    fail: float | None = None
    is_share: bool = True

    def shown(self, value: float) -> str:
        return f"{round(100 * value, 2):.3g}%" if self.is_share else f"{value:.3g}"


MEASURES = {
    "accuracy": Measure("Right answers"),
    "worst-class": Measure("Right answers in the weakest class"),
    "robust-accuracy": Measure("Right answers under attack"),
    "damaged-accuracy": Measure("Right answers under everyday damage"),
    "attack-loss": Measure("Right answers that an attack within the budget turns wrong", "attack", ">", 0.25, 0.5),
    "flip-distance": Measure("The typical change that fools it, in budgets", "distance", "<", 1.5, 1.0, False),
    "damage-loss": Measure("Right answers lost to damage, over all kinds and strengths", "damage", ">", 0.2, 0.4),
    "mild-damage-loss": Measure("Right answers lost to the worst kind, at its mildest", "damage", ">", 0.2, 0.4),
    "wrong-labels": Measure("Labels that are expected to be wrong", "labels", ">", 0.03, 0.1),
    "leak": Measure("Held-out examples with a copy in an earlier part", "copies", ">", 0.01, 0.05),
    "duplicates": Measure("Examples that are spare copies", "copies", ">", 0.02, 0.2),
    "junk": Measure("Examples that are abnormal or of no use", "abnormal", ">", 0.03, 0.1),
    "thefts-caught": Measure("The chance of proving a theft, over the kinds of copy", "theft", "<", 0.5),
}
"""The limits are conventions in round figures, and not findings. docs/audit.md gives their reasons."""

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_ON_A_FIGURE = re.compile(r"([a-z-]+)(>=|<=|>|<)(\d+\.?\d*|\.\d+)(%?)")
_ON_A_CHECK = re.compile(r"([a-z-]+)(==?pass|!=fail)")


class Condition(NamedTuple):
    """Such as accuracy>=0.9."""

    measure: str
    sign: str
    limit: float

    def holds(self, value: float) -> bool:
        return _COMPARISONS[self.sign](value, self.limit)

    def __str__(self) -> str:
        words = {">=": "at least", "<=": "at most", ">": "above", "<": "below"}[self.sign]
        return f"{words} {MEASURES[self.measure].shown(self.limit)}"


class Demand(NamedTuple):
    """Such as labels=pass, or all!=fail."""

    check: str
    allowed: tuple[Status, ...]


class Rule(NamedTuple):
    measure: str
    warn: Condition | None
    fail: Condition | None


def read_condition(text: str) -> Condition:
    if not (found := _ON_A_FIGURE.fullmatch(_tidy(text))):
        raise ValueError(f"write a figure, a sign and a limit, such as 'accuracy>=0.9'. {_QUOTES}")
    name, sign, number, is_percent = found.groups()
    if name not in MEASURES:
        raise ValueError(f"there is no figure named {name}. Choose from {', '.join(MEASURES)}")
    limit = float(f"{number}e-2" if is_percent else number)
    if MEASURES[name].is_share and limit > 1:
        raise ValueError(f"{name} is a share from 0 to 1. For {limit:g}%, write {limit / 100:g} or {limit:g}%")
    return Condition(name, sign, limit)


_QUOTES = "In a shell it needs the quotes"


def read_requirement(text: str) -> Condition | Demand:
    if not (found := _ON_A_CHECK.fullmatch(_tidy(text))):
        return read_condition(text)
    if found[1] not in (*CHECKS, "all"):
        raise ValueError(f"there is no check named {found[1]}. Choose from {', '.join(CHECKS)} and all")
    return Demand(found[1], ("pass", "warn") if found[2] == "!=fail" else ("pass",))


def read_limit(text: str) -> Condition:
    """A condition under which a check warns or fails."""
    condition = read_condition(text)
    measure = MEASURES[condition.measure]
    if measure.check is None:
        raise ValueError(f"{condition.measure} grades no check. To demand a value of it, use --require")
    if condition.sign[0] != measure.worse:
        raise ValueError(f"say when it is bad, as in '{condition.measure}{measure.worse}{condition.limit:g}'")
    return condition


def _tidy(text: str) -> str:
    return "".join(text.lower().split()).replace("_", "-").replace("≥", ">=").replace("≤", "<=")


def rules_in_force(warn: Sequence[str], fail: Sequence[str]) -> list[Rule]:
    """The usual rules, with the user's limits in place of theirs."""

    def limit(name: str, usual: float | None, given: Sequence[str]) -> Condition | None:
        own = [condition for condition in map(read_limit, given) if condition.measure == name]
        return own[-1] if own else None if usual is None else Condition(name, MEASURES[name].worse, usual)

    return [
        Rule(name, limit(name, measure.warn, warn), limit(name, measure.fail, fail))
        for name, measure in MEASURES.items()
        if measure.check
    ]


def grade(figures: Mapping[str, float], rules: Sequence[Rule]) -> Status:
    """The worst that any rule gives these figures."""
    used = [(rule, figures[rule.measure]) for rule in rules if rule.measure in figures]
    if any(rule.fail and rule.fail.holds(value) for rule, value in used):
        return "fail"
    return "warn" if any(rule.warn and rule.warn.holds(value) for rule, value in used) else "pass"
