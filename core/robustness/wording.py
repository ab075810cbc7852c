"""Scores in plain words."""

import math
from collections import Counter
from statistics import median

from core.base.norms import NORM_NAMES, Norm
from core.robustness.result import Flag, InputScore, is_masking

FLAG_MEANINGS: dict[Flag, str] = {
    "misclassified": "the model is already wrong, so the input is shown apart and left out of summaries",
    "already-target": "the model already predicts the target, so the input is left out of summaries",
    "masked": "gradients are masked, so CLEVER's estimate means nothing and only the attack's distance counts",
    "refuted": "the attack refuted CLEVER's estimate, so the score was lowered to the attack's distance",
    "fit-rejected": "the Weibull fit was rejected, so the estimate is rough",
    "capped": "the score is only the cap R, and a larger radius may give a higher one",
}


class DistanceUnit:
    """Turns a distance into something that can be pictured."""

    def __init__(self, norm: Norm, shape: tuple[int, ...]) -> None:
        self.norm, self.images = norm, len(shape) == 3
        self.factor = {"1": 1.0, "2": 255 / math.sqrt(math.prod(shape)), "inf": 255.0}[norm] if self.images else 1.0
        levels = "grey levels" if shape[0] == 1 else "colour levels"
        self.unit = {
            "1": "pixel values' full range in total",
            "2": f"of 255 {levels} in the average pixel",
            "inf": f"of 255 {levels}",
        }[norm]
        if not self.images:
            self.unit = {"1": "summed over the columns", "2": "across the columns", "inf": "in every column"}[norm]

    def number(self, distance: float) -> str:
        value = distance * self.factor
        return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"

    def phrase(self, distance: float) -> str:
        """Such as "2.1 of 255 grey levels", with the norm's own figure where that differs."""
        exact = f" ({NORM_NAMES[self.norm]} distance {distance:.2g})" if self.factor not in (1, 255) else ""
        return f"{self.number(distance)} {self.unit}{exact}"


def describe_input(item: InputScore, units: DistanceUnit, class_names: list[str], targeted: bool) -> str:
    predicted = class_names[item.predicted]
    if "already-target" in item.flags:
        return f"The model already predicts the target, {predicted}."
    aim = f" to {class_names[item.targets[0].target]}" if targeted else ""
    found = item.adversarial_class is not None
    outcome = "" if targeted or item.adversarial_class is None else f", to {class_names[item.adversarial_class]}"
    wrong = f"The model is already wrong: this is {class_names[item.label or 0]}. " * ("misclassified" in item.flags)
    if {"masked", "refuted"} & set(item.flags):
        cause = "Gradients are masked here, so" if "masked" in item.flags else "CLEVER's estimate was refuted, so"
        attack = f"a change of {units.phrase(item.attack_distance)} flips this prediction ({predicted}){aim}{outcome}"
        return f"{wrong}{cause} no change can be called safe; {attack if found else 'no attack succeeded either'}."
    attack = f"one of {units.number(item.attack_distance)} does{outcome}" if found else "no attack succeeded"
    doubts = [FLAG_MEANINGS[flag] for flag in item.flags if flag in ("capped", "fit-rejected")]
    return (
        f"{wrong}Changes under about {units.phrase(item.score)} should not flip this prediction ({predicted}){aim}; "
        f"{attack}.{''.join(f' Note that {doubt}.' for doubt in doubts)}"
    )


def describe_all(inputs: list[InputScore], units: DistanceUnit, class_names: list[str], targeted: bool) -> str:
    if len(inputs) == 1:
        return describe_input(inputs[0], units, class_names, targeted)
    counted = [item for item in inputs if item.counts]
    if not counted:
        return f"All {len(inputs)} inputs are misclassified or already in the target class: there is nothing to sum up."
    score, distance = median(item.score for item in counted), median(item.attack_distance for item in counted)
    flip = "flip a typical prediction" + " to its target" * targeted
    if is_masking(counted):
        attack = f"Without them, a change of {units.phrase(distance)} is enough to {flip}"
        return (
            "This model masks its gradients, which hides weakness instead of curing it, so CLEVER cannot grade it. "
            f"{attack if math.isfinite(distance) else 'A search without gradients found too few examples to say more'}."
        )
    attack = f"one of {units.number(distance)} does" if math.isfinite(distance) else "the attack mostly failed"
    tally = Counter(flag for item in counted for flag in item.flags)
    doubts = {
        "masked": "gradients were masked",
        "refuted": "the estimate was refuted",
        "fit-rejected": "the fit was rejected",
        "capped": "the score is only the cap R",
    }
    caveat = ", ".join(f"{doubts[flag]} for {count}" for flag, count in tally.items())
    return (
        f"Changes under about {units.phrase(score)} should not {flip}; {attack}. "
        f"These are medians over {len(counted):,} input{'s' * (len(counted) > 1)}{caveat and '; '}{caveat}."
    )


def left_out(inputs: list[InputScore]) -> list[str]:
    """Notes on the inputs that no summary includes."""
    reasons: dict[Flag, str] = {"misclassified": "misclassified", "already-target": "already in the target class"}
    counts = {reason: sum(flag in item.flags for item in inputs) for flag, reason in reasons.items()}
    return [
        f"Left out of the summaries as {reason}: {count:,} of {len(inputs):,} inputs."
        for reason, count in counts.items()
        if count and len(inputs) > 1
    ]
