"""Which arm did best, whether that is beyond noise, and how to say so."""

from dataclasses import dataclass

import numpy as np

from core.augmentation.config import Arm

_LONG: Arm = "cutmix-long"
IN_A_SENTENCE: dict[Arm, str] = {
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
    seconds: dict[Arm, float] | None = None
    """What a repeat of each arm took, if they were given equal time."""

    @property
    def overall(self) -> list[Arm]:
        """All arms, best first."""
        return sorted(self.means, key=self.means.__getitem__, reverse=self.segments)

    @property
    def ranked(self) -> list[Arm]:
        """Those among which the winner is chosen. `cutmix-long` either had more steps, or repeats `cutmix`."""
        if self.seconds and "cutmix" not in self.means:
            return self.overall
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

    def sentence(self, network: str) -> str:
        leader, *others = self.ranked
        if not others:
            return f"With {IN_A_SENTENCE[leader]}, {network} {self._does(leader)}."
        equal = "equal total time" if self.seconds else "equal training steps"
        if self.winner:
            return (
                f"At {equal}, {IN_A_SENTENCE[leader]} wins: with it {network} {self._does(leader)}, "
                f"against {self._versus(others[0])}, the next best."
            )
        rival = next(arm for arm in others if arm not in self.beaten)
        opening = "one repeat cannot name a winner" if self.noise is None else "no recipe beats all the others"
        ending = "" if self.noise is None else ", a gap within noise"
        return (
            f"At {equal}, {opening}: with {IN_A_SENTENCE[leader]}, {network} {self._does(leader)}, "
            f"against {self._versus(rival)}{ending}."
        )

    def _does(self, arm: Arm) -> str:
        value = f"{self.means[arm]:.1f}%"
        return f"has an mIoU of {value}, background included" if self.segments else f"gets {value} of test images wrong"

    def notes(self) -> list[str]:
        """What the extra time would do for CutMix, and whom the leader beats if that is not everyone."""
        leader, notes = self.ranked[0], []
        if self.seconds and len(self.seconds) > 1:
            took = ", ".join(f"{seconds:,.1f} s with {IN_A_SENTENCE[arm]}" for arm, seconds in self.seconds.items())
            notes.append(f"Time is shared out by an estimate. By the clock, a repeat took {took}.")
        elif _LONG in self.means and leader != _LONG:
            side = "ahead of" if self.overall[0] == _LONG else "behind"
            surely = "beyond" if self.differ(_LONG, leader) else "but within"
            notes.append(
                f"Trained for as long as teachers, generator and student together, CutMix reaches "
                f"{self.means[_LONG]:.1f}%: {side} {IN_A_SENTENCE[leader]}, {surely} noise."
            )
        if self.beaten and not self.winner:
            beaten = ", ".join(f"{IN_A_SENTENCE[arm]} ({self.means[arm]:.1f}%)" for arm in self.beaten)
            notes.append(f"Beyond noise, {IN_A_SENTENCE[leader]} is ahead of {beaten}.")
        return notes

    def _versus(self, arm: Arm) -> str:
        return f"{self.means[arm]:.1f}% with {IN_A_SENTENCE[arm]}"
