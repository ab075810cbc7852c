"""Each step's answer, short enough to be read aloud. A live run may turn out otherwise, and then its answer does."""

import numpy as np

from core.anomaly.result import AnomalyResult
from core.augmentation.result import AugmentResult
from core.checks.result import CheckResult
from core.ownership.result import OwnershipResult
from core.robustness.result import RobustnessResult
from core.robustness.wording.accuracies import clean_share
from core.robustness.wording.distances import typical_input
from core.robustness.wording.units import DistanceUnit, is_faint_change, percent
from dashboard.shared.flowers import credits

_OFFLINE = " The pretrained network, which finds more, could not be downloaded."


def smallest_change(result: RobustnessResult) -> str:
    item, names = typical_input(result), result.class_names
    if item.adversarial_class is None:
        return result.finding
    verdict = "Less than anyone can see. " if is_faint_change(item.x, item.adversarial) else ""
    return (
        f"{verdict}Moving each pixel by at most {DistanceUnit(result).phrase(item.attack_distance)} turns "
        f"“{names[item.predicted]}” into “{names[item.adversarial_class]}”. That is typical of the "
        f"{len(result.counted)} photographs tried."
    )


def defences(result: RobustnessResult) -> str:
    """A defence helps if, at the largest budget, its interval lies wholly above the plain model's."""
    plain, *defended = result.each
    before = plain.budgets[-1]
    sentences = [
        f"Under changes of {DistanceUnit(result).phrase(before.eps)}, the plain model's accuracy falls from "
        f"{percent(clean_share(plain))} to {percent(before.robust_accuracy)}."
    ]
    for each in defended:
        score = each.budgets[-1]
        kept = f"it keeps {percent(score.robust_accuracy)}"
        if score.interval[0] > before.interval[1]:
            sentences.append(f"“{each.model}” helps: {kept}, and gets {percent(clean_share(each))} with no attack.")
        else:
            sentences.append(f"“{each.model}” does not help: {kept}.")
    return " ".join(sentences)


def anomalies(result: AnomalyResult) -> str:
    assert result.labels is not None
    good, faulty = np.bincount(result.labels)
    alarms, caught = np.bincount(result.labels[result.flagged], minlength=2)
    return (
        f"The detector flags {caught} of the {faulty} flowers with a fault painted on, and {alarms} of the {good} good "
        f"ones by mistake.{_OFFLINE if result.lacks_encoder else ''}"
    )


def wrong_labels(result: CheckResult) -> str:
    moved = np.array([name.partition("/")[2] not in credits() for name in result.names])
    listed = result.problems["wrong-label"]
    return (
        f"Of {len(moved)} photographs, the check lists {listed.sum()} for a second look. They include "
        f"{(listed & moved).sum()} of the {moved.sum()} that were put in a wrong folder on purpose."
        f"{_OFFLINE if result.features == 'plain' else ''}"
    )


def recipes(result: AugmentResult) -> str:
    plain, improved = (np.mean(result.score(arm).values) for arm in ("none", "best"))
    verdicts = {"best": "The improved recipe wins", "none": "Plain training wins"}
    return (
        f"{verdicts.get(result.winner or '', 'The gap may be luck')}: models get {improved:.1f}% of new photographs "
        f"wrong with the improved recipe, and {plain:.1f}% with no augmentation."
    )


def theft(result: OwnershipResult) -> str:
    said = {
        "used": "was built from the shop's work: it knows the private photographs better than luck explains.",
        "inconclusive": "shows no sign of theft, which is not proof of innocence.",
        "withheld": "could not be judged fairly.",
    }
    return " ".join(f"“{suspect.name}” {said[suspect.verdict]}" for suspect in result.suspects)
