"""Which arm did best, whether that is beyond noise, and how to say so."""

from dataclasses import dataclass

import numpy as np

from core.augmentation.config import Arm
from core.augmentation.result import LabelEvidence

_LONG: Arm = "cutmix-long"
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
    def overall(self) -> list[Arm]:
        """All arms, best first."""
        return sorted(self.means, key=self.means.__getitem__, reverse=self.segments)

    @property
    def ranked(self) -> list[Arm]:
        """Those that took equal steps, among which the winner is chosen."""
        return [arm for arm in self.overall if arm != _LONG] or self.overall

    def differ(self, one: Arm, other: Arm) -> bool:
        """Whether the gap between two arms is beyond noise."""
        place = list(self.means).index
        gap = abs(self.means[one] - self.means[other])
        return self.noise is not None and bool(gap > self.noise[place(one), place(other)])

    @property
    def beaten(self) -> list[Arm]:
        """The arms that the leader is ahead of beyond noise, nearest first."""
        return [arm for arm in self.ranked[1:] if self.differ(self.ranked[0], arm)]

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
            runner_up = self._versus(others[0])
            return f"At equal training steps, {name} wins: its model {does}, against {runner_up}, the next best."
        rival = next(arm for arm in others if arm not in self.beaten)
        opening = "One repeat cannot name a winner" if self.noise is None else "No recipe beats all the others"
        ending = "" if self.noise is None else ", a gap within noise"
        return f"{opening}: with {name} the model {does}, against {self._versus(rival)}{ending}."

    def notes(self) -> list[str]:
        """What the extra time would do for CutMix, and whom the leader beats if that is not everyone."""
        leader, notes = self.ranked[0], []
        if _LONG in self.means and leader != _LONG:
            side = "ahead of" if self.overall[0] == _LONG else "behind"
            surely = "beyond" if self.differ(_LONG, leader) else "but within"
            notes.append(
                f"Trained for as long as teachers, generator and student together, CutMix reaches "
                f"{self.means[_LONG]:.1f}%: {side} {_IN_A_SENTENCE[leader]}, {surely} noise."
            )
        if self.beaten and not self.winner:
            beaten = ", ".join(f"{_IN_A_SENTENCE[arm]} ({self.means[arm]:.1f}%)" for arm in self.beaten)
            notes.append(f"Beyond noise, {_IN_A_SENTENCE[leader]} is ahead of {beaten}.")
        return notes

    def _versus(self, arm: Arm) -> str:
        return f"{self.means[arm]:.1f}% with {_IN_A_SENTENCE[arm]}"


def about_labels(labels: LabelEvidence | None) -> str:
    if labels is None or not (labels.suspects or labels.planted_total):
        return ""
    found = f", among them {labels.planted_found:,} of the {labels.planted_total:,} made wrong on purpose"
    verb = "looks" if labels.suspects == 1 else "look"
    doubted = f" {labels.suspects:,} of {labels.checked:,} labels {verb} wrong"
    return f"{doubted}{found if labels.planted_total else ''}."
