"""The topics, in the order of the menu."""

from typing import Any

from dashboard.anomaly.topic import ANOMALY
from dashboard.audit.topic import AUDIT
from dashboard.augmentation.topic import AUGMENTATION
from dashboard.checks.topic import CHECKS
from dashboard.ownership.topic import OWNERSHIP
from dashboard.robustness.topic import ROBUSTNESS
from dashboard.shared.topic import Topic

TOPICS: tuple[Topic[Any], ...] = (AUDIT, ROBUSTNESS, OWNERSHIP, ANOMALY, AUGMENTATION, CHECKS)


def topic_of(command: str) -> Topic[Any]:
    return next(topic for topic in TOPICS if command in topic.commands)
