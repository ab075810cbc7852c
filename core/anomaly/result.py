"""The evidence of an anomaly run."""

from typing import Any, NamedTuple

import numpy as np

from core.anomaly.config import AnomalyConfig
from core.anomaly.thresholds import clear_line
from core.base.records import Array, Record
from core.base.result import Result
from core.data.reading import UNSETTLED, Reading

OWN_NAME = "MemAAE"
DETECTOR_FILE = "anomaly.detector"
SCORED_FILE = "scored.csv"
MOST_NORMAL_SCORES = 100_000
"""Enough to set any threshold, and small beside a detector's weights. A round figure."""


class Cause(NamedTuple):
    column: str
    share: float
    """Of the row's score."""
    actual: str
    expected: str


class Recollection(NamedTuple):
    slot: int
    weight: float
    values: list[str]
    """What the slot holds in the column of each cause. Empty for images."""


class Photograph(Record):
    """Pictures are JPEG files, as uint8."""

    picture: Array
    """In its own proportions."""
    errors: Array
    """(rows, columns) float16: of each patch, in the units of the score."""
    closeups: list[Array]
    """Around its worst patch, and then around the nearest patch in each of `lookalikes`."""
    lookalikes: list[str]
    """The names of normal photographs."""


class Explanation(Record):
    position: int
    name: str
    """A file name, or a row's number in the spreadsheet with its id: "row 7 (order A-113)"."""
    label: str = ""
    causes: list[Cause] = []  # noqa: RUF012
    """For a row, the columns with the largest errors."""
    slots: list[Recollection] = []  # noqa: RUF012
    """The memory slots that it drew on most."""
    pictures: Array | None = None
    """For a thumbnail, (2, C, H, W) uint8: itself and its reconstruction."""
    error_map: Array | None = None
    """(H, W) uint8, with the worst pixel at 255."""
    photograph: Photograph | None = None
    remark: str = ""
    """For an image, where it differs and by how much."""

    @property
    def reason(self) -> str:
        """The columns behind most of the score, in a line; or the remark on an image."""
        if not self.causes:
            return self.remark
        main = [cause for cause in self.causes[:3] if cause.share >= self.causes[0].share / 3]
        return "; ".join(f"{cause.column} is {cause.actual}, expected {cause.expected}" for cause in main)


class Ranking(Record):
    """How well one detector's scores order the labelled items. The arrays are points along its two curves."""

    name: str
    auc: float
    average_precision: float
    false_alarm_rate: Array
    recall: Array
    precision: Array


class Timeline(Record):
    column: str
    seconds: Array
    """(N,) since 1970, NaN for a row without a date."""


class AnomalyResult(Result):
    config: AnomalyConfig
    reading: Reading = UNSETTLED
    unit: str
    """What was scored: a row or an image."""
    mixed: bool
    """Whether the scored items were also the training data."""
    scores: Array
    """(N,) in file order."""
    labels: Array | None
    """(N,): 1 for an anomaly, 0 for normal, -1 for unknown."""
    threshold: float
    is_threshold_chosen: bool = False
    """Whether the user set it, in place of the one for the false-alarm rate."""
    normal_scores: Array
    """Of the held-out items that set the threshold."""
    auc: float | None
    rankings: list[Ranking]
    """MemAAE and then the baselines, on the same items. Empty without labels."""
    sweep: dict[int, float]
    """The AUC for each size of memory."""
    explanations: list[Explanation]
    """Of the highest scores, highest first."""
    slot_pictures: Array | None
    """(slots, C, h, w) uint8."""
    codes: Array
    """(n, 2): the first two coordinates of ẑ, for items that were not flagged."""
    curves: dict[str, list[float]]
    timeline: Timeline | None = None
    encoder: str = ""
    """The pretrained network through which photographs were seen."""
    lacks_encoder: bool = False
    """Whether the pixel networks stood in, because it could not be downloaded."""
    pixel_auc: float | None = None
    """With masks: the chance that a defect's pixel has a larger error than a sound one."""

    @property
    def flagged(self) -> np.ndarray:
        return np.flatnonzero(self.scores > self.threshold)

    @property
    def clear_score(self) -> float:
        """Above this, chance is no explanation. In a mixed file, those are the items that stand apart from the rest."""
        if not self.mixed:
            return clear_line(self.normal_scores, self.config.rate, len(self.scores))
        if len(self.scores) <= MOST_NORMAL_SCORES:
            return float(self.normal_scores.max())
        # Only a sample of the rest is kept, and others of them lie above its highest.
        return clear_line(self.normal_scores, self.config.rate, len(self.scores))

    @property
    def clear_count(self) -> int:
        return int(np.count_nonzero(self.scores > max(self.clear_score, self.threshold)))

    def summary(self) -> dict[str, Any]:
        return super().summary() | {
            "scores": self.scores,
            "threshold": self.threshold,
            "flagged": self.flagged,
            "clear": np.flatnonzero(self.scores > max(self.clear_score, self.threshold)),
            "auc": self.auc,
            "pixel_auc": self.pixel_auc,
            "baselines": {ranking.name: ranking.auc for ranking in self.rankings[1:]},
            "sweep": self.sweep,
            "explanations": [
                {
                    "position": item.position,
                    "name": item.name,
                    "reason": item.reason,
                    "causes": [cause._asdict() for cause in item.causes],
                    "slots": [slot._asdict() for slot in item.slots],
                }
                for item in self.explanations[: len(self.flagged)]
            ],
        }

    def details(self) -> list[dict[str, Any]]:
        return [self.listed(item) for item in self.explanations[: min(len(self.flagged), 10)]]

    def listed(self, item: Explanation) -> dict[str, Any]:
        """An item's line in a ranked list."""
        line = {self.unit.capitalize(): item.name, "Score": float(self.scores[item.position])}
        if self.labels is not None:
            line["Label"] = item.label
        return line | {"Why": item.reason} if item.reason else line
