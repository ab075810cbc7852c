"""Which classes an input is scored against."""

import numpy as np

from core.base.errors import InputError
from core.base.seeds import derive
from core.robustness.config import TARGETS, RobustnessConfig


def named_class(target: str, class_names: tuple[str, ...]) -> int | None:
    """The class that a target names, by name first and then by number. None for the rules, such as top2."""
    if target in TARGETS:
        return None
    for names, wanted in ((class_names, target), (tuple(map(str.casefold, class_names)), target.casefold())):
        if wanted in names:
            return names.index(wanted)
    if target.isdecimal() and int(target) < len(class_names):
        return int(target)
    raise InputError(
        f"The target {target} is not one of {', '.join(TARGETS)}, nor a class from 0 to {len(class_names) - 1}, "
        f"nor a class name such as {class_names[0]}."
    )


def choose_targets(logits: np.ndarray, position: int, config: RobustnessConfig, names: tuple[str, ...]) -> list[int]:
    """For one input's logits (K,). Empty if the model already predicts the named class."""
    others = np.argsort(-logits, kind="stable")[1:].tolist()
    if not config.targeted:
        return others
    rules = {"top2": 0, "least": -1, "random": derive(config.seed, 3, position) % len(others)}
    if config.target in rules:
        return [others[rules[config.target]]]
    named = named_class(config.target, names)
    return [target for target in others if target == named]
