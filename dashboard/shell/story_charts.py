"""Each step's charts, the most telling first, with captions for somebody who has never seen such a chart."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

from core.anomaly.result import AnomalyResult
from core.audit.result import AuditResult
from core.augmentation.result import AugmentResult
from core.checks.result import CheckResult
from core.ownership.result import OwnershipResult
from core.robustness.result import RobustnessResult
from dashboard.anomaly.topic import ANOMALY
from dashboard.audit.topic import AUDIT
from dashboard.augmentation.charts import scores_exhibit
from dashboard.checks.charts import image_at
from dashboard.ownership.topic import OWNERSHIP
from dashboard.robustness.topic import ROBUSTNESS
from dashboard.shared.charts import Exhibit, gallery

_DOUBTED = 8


def smallest_change(result: RobustnessResult) -> list[Exhibit]:
    example, each = islice(ROBUSTNESS.exhibits(result), 2)
    caption = "A cross is a change that did fool the model. The dot under it is an estimate of the least that could."
    return [example, Exhibit("The change that each photograph takes", caption, each.figure)]


def defences(result: RobustnessResult) -> list[Exhibit]:
    caption = (
        "Each line is one model. Further right the attacker may change more, so a line that stays high is a model "
        "that holds. Lines can lie on each other. Whiskers show how far other photographs might move each point."
    )
    return _captioned(ROBUSTNESS.exhibits(result), [caption])


def anomalies(result: AnomalyResult) -> list[Exhibit]:
    captions = (
        "Each is filed under the fault that it was given. Any outline shows what the detector found strange.",
        "The further right, the less a photograph is like the good ones. All beyond the dashed line are flagged.",
    )
    return _captioned(ANOMALY.exhibits(result), captions)


def wrong_labels(result: CheckResult) -> list[Exhibit]:
    places, name = result.ranking()[:_DOUBTED], result.class_of
    captions = [f"✗ {name(result.labels[place])}\n→ {name(result.suggested[place])}" for place in places]
    pictures = gallery([image_at(result, place) for place in places], captions, _DOUBTED, 170, exact=False)
    caption = "✗ is the folder that a photograph was in. → is the kind of the photographs that it most resembles."
    return [Exhibit("The labels most likely to be wrong", caption, pictures)]


def recipes(result: AugmentResult) -> list[Exhibit]:
    caption = (
        "Further left is better. Each small dot is one trained model, tested on photographs that it never saw. "
        "The diamond is their mean, and the bar shows how sure that is."
    )
    return [replace(scores_exhibit(result), caption=caption)]


def theft(result: OwnershipResult) -> list[Exhibit]:
    captions = (
        "Further right, a model knows the private half better than the other. An honest one lies near zero. The "
        "stand-ins are trained for comparison.",
        "As more photographs are asked about, real evidence keeps rising past the level line. Luck only wanders.",
    )
    return _captioned(OWNERSHIP.exhibits(result), captions)


def audit(result: AuditResult) -> list[Exhibit]:
    captions = (
        "Each check passes, warns or fails by rules that the evidence shows.",
        "The likely range is where the accuracy on other such photographs should lie.",
    )
    return _captioned(AUDIT.exhibits(result), captions)


def _captioned(exhibits: Iterable[Exhibit], captions: Sequence[str]) -> list[Exhibit]:
    """As many as there are captions."""
    return [replace(one, caption=caption) for caption, one in zip(captions, exhibits, strict=False)]
