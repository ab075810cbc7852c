"""The analyses that can be run, named as text so that listing them imports nothing."""

from typing import NamedTuple


class Entry(NamedTuple):
    target: str
    summary: str


ANALYSES = {
    "audit": Entry("core.audit.request:AuditRequest", "Is this model sound? All the checks, graded"),
    "robustness": Entry("core.robustness.request:RobustnessRequest", "How large a change fools this model?"),
    "ownership": Entry("core.ownership.request:OwnershipRequest", "Was that model built from my data?"),
    "split": Entry("core.ownership.request:SplitRequest", "Make and seal a private/public split before training"),
    "forecast": Entry("core.ownership.request:ForecastRequest", "If my model were copied, could we prove it?"),
    "theft-lab": Entry("core.ownership.request:TheftLabRequest", "Build stolen and independent models to test on"),
    "anomaly": Entry("core.anomaly.request:AnomalyRequest", "Which records or images are abnormal?"),
    "augment": Entry("core.augmentation.request:AugmentRequest", "Do better patches and labels train a better model?"),
    "check": Entry("core.checks.request:CheckRequest", "Is anything wrong with my data?"),
}
