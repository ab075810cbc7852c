"""Sharing a time budget between the steps of an audit, and sizing a step to its share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any, TypeVar

from core.base.progress import Progress

T = TypeVar("T")

_OVERRUN = 2.5
"""A step is stopped at this multiple of its share, or at the end of the budget. Later steps make up for it."""
_SECONDS_TO_KNOW_THE_PACE = 10


class OutOfTime(BaseException):
    """Raised through a method's progress calls. Like Ctrl-C, it must not be taken for a fault of the files."""


@dataclass(frozen=True)
class Allowance:
    aim: float
    deadline: float
    """On the monotonic clock."""

    def guarding(self, progress: Progress) -> Progress:
        def on_step(fraction: float, message: str) -> None:
            if monotonic() > self.deadline:
                raise OutOfTime
            progress.on_step(fraction, message)

        return replace(progress, on_step=on_step)

    def foreseeing(self, progress: Progress) -> Progress:
        """`guarding` for work of an even pace, which is stopped as soon as that pace shows that it will not fit."""
        first_seen: dict[str, tuple[float, float]] = {}

        def on_step(fraction: float, message: str) -> None:
            now = monotonic()
            then, before = first_seen.setdefault(message, (now, fraction))
            took, done = now - then, fraction - before
            if took > _SECONDS_TO_KNOW_THE_PACE and done > 0 and now + took / done * (1 - fraction) > self.deadline:
                raise OutOfTime
            progress.on_step(fraction, message)

        return self.guarding(replace(progress, on_step=on_step))

    def pacing(self, progress: Progress) -> Progress:
        """It never lags behind the clock, since the work is sized to the time."""
        start = monotonic()

        def on_step(fraction: float, message: str) -> None:
            progress(max(fraction, (monotonic() - start) / max(self.aim - start, 1e-3)), message)

        return Progress(on_step, on_part=progress.on_part)

    def shortened(self, share: float) -> "Allowance":
        now = monotonic()
        return Allowance(now + share * (self.aim - now), now + share * (self.deadline - now))


class Clock:
    """Each step gets its share of what is left, so time that one does not use goes to the later ones."""

    def __init__(self, seconds: float, weights: Mapping[Any, float]) -> None:
        self._left, self._weights = seconds, dict(weights)

    def allow(self, step: str) -> Allowance:
        share, now = self._left * self._weights[step] / sum(self._weights.values()), monotonic()
        return Allowance(now + share, now + min(self._left, _OVERRUN * share))

    def spend(self, step: str, seconds: float) -> None:
        """`seconds` may be those of an earlier attempt, so that a resumed audit keeps to the same budget."""
        self._left -= seconds
        self._weights.pop(step, None)


def on_as_many_as_fit(
    work: Callable[[int, Progress], T],
    first: int,
    most: int,
    allowance: Allowance,
    progress: Progress,
    so_far: Callable[[T], None],
) -> T:
    """`work(count, progress)` on `first` examples, and again on as many as its pace allows, up to `most`.

    Counts double, so that a machine's small changes of pace seldom change them. OutOfTime: not even the first fit.
    """
    count, start, done = min(first, most), monotonic(), 0.2
    outcome = work(count, allowance.guarding(progress.part(0, done)))
    while True:
        pace, larger = (monotonic() - start) / count, count
        while larger < most and monotonic() + pace * min(2 * larger, most) < allowance.aim:
            larger = min(2 * larger, most)
        if larger == count:
            return outcome
        so_far(outcome)
        count, start, stage = larger, monotonic(), progress.part(done, done := (done + 3) / 4)
        try:
            outcome = work(count, allowance.guarding(stage))
        except OutOfTime:
            return outcome
