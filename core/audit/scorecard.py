"""What a later audit is compared with, and whether it is worse beyond noise."""

import json
from pathlib import Path
from statistics import fmean
from typing import Literal

from pydantic import Field

from core.audit.rules import MEASURES, CheckName, Status
from core.base.formats import FORMATS, opening_stored, require_known_format
from core.base.records import Record
from core.base.shares import share_test, sign_test

SCORECARD_FILE = "scorecard.json"
LEVEL = 0.05
"""The most chance that an audit of an equally good model is called worse. The comparisons share it equally."""


class Tally(Record):
    """A share, with what it was counted on."""

    share: float
    count: int
    by_example: dict[str, float] = Field(default_factory=dict)
    """For a model's figures: each example's part in the share, under its name."""

    @classmethod
    def of(cls, by_example: dict[str, float]) -> "Tally":
        return cls(share=fmean(by_example.values()), count=len(by_example), by_example=by_example)


class Scorecard(Record):
    format: int = FORMATS["scorecard"]
    model: str = ""
    data: str = ""
    eps: float
    statuses: dict[CheckName, Status]
    figures: dict[str, float]
    tallies: dict[str, Tally]

    @classmethod
    def read(cls, path: Path) -> "Scorecard":
        with opening_stored(f"{path.name} is not the {SCORECARD_FILE} of an audit."):
            stored = json.loads(path.read_bytes())
            require_known_format("scorecard", stored["format"], path.name)
            return cls.model_validate(stored)


class Change(Record):
    measure: str
    before: float
    after: float
    """On the examples that both audits tested, if `paired`."""
    count: int
    paired: bool
    verdict: Literal["better", "worse", "within noise"]

    def __str__(self) -> str:
        measure = MEASURES[self.measure]
        return f"{measure.meaning.lower()} went from {measure.shown(self.before)} to {measure.shown(self.after)}"


def compare(before: Scorecard, after: Scorecard) -> list[Change]:
    names = [name for name in MEASURES if name in before.tallies and name in after.tallies]
    return [_change(name, before.tallies[name], after.tallies[name], LEVEL / len(names)) for name in names]


def _change(name: str, before: Tally, after: Tally, level: float) -> Change:
    """Examples that both tested are compared one by one, which sees far smaller losses than their totals do."""
    shared = [example for example in after.by_example if example in before.by_example]
    if paired := 2 * len(shared) >= min(before.count, after.count):
        before, after = (Tally.of({example: one.by_example[example] for example in shared}) for one in (before, after))
        rises = sum(after.by_example[example] > before.by_example[example] for example in shared)
        falls = sum(after.by_example[example] < before.by_example[example] for example in shared)
        chance = sign_test(rises, falls) if after.share > before.share else sign_test(falls, rises)
    else:
        low, high = sorted([before, after], key=lambda tally: tally.share)
        chance = share_test(round(high.share * high.count), high.count, round(low.share * low.count), low.count)
    is_worse = after.share < before.share if MEASURES[name].worse == "<" else after.share > before.share
    is_clear = chance < level and after.share != before.share
    return Change(
        measure=name,
        before=before.share,
        after=after.share,
        count=after.count,
        paired=paired,
        verdict=("worse" if is_worse else "better") if is_clear else "within noise",
    )
