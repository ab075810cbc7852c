"""Which arm did best, whether that is beyond noise, and how to say so."""

from dataclasses import dataclass

import numpy as np

from core.augmentation.config import Arm
from core.augmentation.result import LabelEvidence

_IN_A_SENTENCE: dict[Arm, str] = {
    "none": "no augmentation",
    "dropout": "region dropout",
    "cutout": "Cutout",
    "cutmix": "CutMix",
    "mixup": "Mixup",
    "patches": "patches only",
    "labels": "labels only",
    "paper": "the paper's recipe",
    "best": "the improved recipe",
    "cutmix-long": "CutMix given the same total time",
}


@dataclass(frozen=True)
class Standings:
    means: dict[Arm, float]
    noise: np.ndarray | None
    """(A, A) margins, in the order of `means`."""
    segments: bool

    @property
    def ranked(self) -> list[Arm]:
        return sorted(self.means, key=self.means.__getitem__, reverse=self.segments)

    @property
    def beaten(self) -> list[Arm]:
        """The arms that the leader is ahead of beyond noise, nearest first."""
        if self.noise is None:
            return []
        leader, *others = self.ranked
        margins = dict(zip(self.means, self.noise[list(self.means).index(leader)], strict=True))
        return [arm for arm in others if abs(self.means[arm] - self.means[leader]) > margins[arm]]

    @property
    def winner(self) -> Arm | None:
        return self.ranked[0] if self.beaten and self.beaten == self.ranked[1:] else None

    def sentence(self) -> str:
        leader, *others = self.ranked
        name, value = _IN_A_SENTENCE[leader], f"{self.means[leader]:.1f}%"
        does = f"overlaps the true masks by {value} (mIoU)" if self.segments else f"gets {value} of test images wrong"
        if not others:
            return f"With {name}, the model {does}."
        if self.winner:
            return (
                f"{name[0].upper()}{name[1:]} wins: its model {does}, against {self._versus(others[0])}, the next best."
            )
        rival = next(arm for arm in others if arm not in self.beaten)
        opening = "One repeat cannot name a winner" if self.noise is None else "No recipe beats all the others"
        ending = "" if self.noise is None else ", a gap within noise"
        return f"{opening}: with {name} the model {does}, against {self._versus(rival)}{ending}."

    def clear_leads(self) -> list[str]:
        """A note for when the leader beats some arms but not all."""
        if self.winner or not self.beaten:
            return []
        beaten = ", ".join(f"{_IN_A_SENTENCE[arm]} ({self.means[arm]:.1f}%)" for arm in self.beaten)
        return [f"Beyond noise, {_IN_A_SENTENCE[self.ranked[0]]} is ahead of {beaten}."]

    def _versus(self, arm: Arm) -> str:
        return f"{self.means[arm]:.1f}% with {_IN_A_SENTENCE[arm]}"


def about_labels(labels: LabelEvidence | None) -> str:
    if labels is None or not (labels.suspects or labels.planted_total):
        return ""
    found = f", among them {labels.planted_found:,} of the {labels.planted_total:,} made wrong on purpose"
    doubted = f" {labels.suspects:,} of {labels.checked:,} labels look wrong"
    return f"{doubted}{found if labels.planted_total else ''}."
