"""What a check found, and what the user has decided about it."""

from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from core.base.records import Array
from core.base.result import Result
from core.checks.config import CheckConfig
from core.data.corrections import Origin
from core.data.parts import IN_ORDER
from core.data.reading import Reading

Junk = Literal["unreadable", "blank", "dark", "blurred", "off-topic"]
Problem = Literal["wrong-label", "duplicate", "leak", Junk]
JUNK: tuple[Junk, ...] = get_args(Junk)
PROBLEMS: tuple[Problem, ...] = get_args(Problem)

LISTED_FROM = 0.4
"""The chance from which a label is listed. F1 is highest at half its own best value, which is about 0.8."""
ALWAYS_SHOWN = 12
"""The top of the ranking is shown even if none of it is listed."""


class Counts(NamedTuple):
    """Of examples, except for `rare_classes`."""

    examples: int
    judged: int
    """Those whose label has a chance of being wrong."""
    wrong_listed: int
    wrong_listed_expected: float
    """How many of the listed labels are expected to be wrong indeed."""
    wrong_expected: float
    """How many of all labels are, listed or not."""
    duplicates: int
    """Spare copies: all but one of each set, so that a pair counts once."""
    conflicting: int
    """Those with a copy of another class."""
    held_out: int
    """Those in the val and test parts."""
    leaked: int
    """Those of them with a copy in an earlier part."""
    junk: int
    """Those with any of the next five problems."""
    unreadable: int
    blank: int
    dark: int
    blurred: int
    off_topic: int
    rare_classes: int


class CheckResult(Result):
    """Each array has one value for each example, in the source's order."""

    config: CheckConfig
    reading: Reading
    origin: Origin
    unit: Literal["image", "row"]
    features: Literal["pretrained", "plain", "columns"]
    names: list[str]
    parts: Array
    """Positions in IN_ORDER."""
    class_names: list[str]
    labels: Array
    """−1 where there is none."""
    chance_wrong: Array
    """NaN where the label was not judged."""
    suggested: Array
    """The likeliest class other than the given one, or −1."""
    problems: dict[Problem, Array]
    copy_of: Array
    """For each of a set of copies, the position of the one to keep. Otherwise −1."""
    conflicting: Array
    rare_classes: list[str]
    skipped: dict[Problem, str]
    """Why a check was not made, or could see little."""
    corrected: Array
    """The labels, with the accepted suggestions. At first these are the listed ones."""
    left_out: Array
    """What the corrected index leaves out. At first that is all junk and all spare copies."""
    pictures: dict[int, Array]
    """By position, the bytes of a JPEG or PNG file, for the images that a reader may be shown."""
    cells: dict[int, dict[str, str]]
    """Likewise, the first cells of rows."""

    @property
    def junk(self) -> np.ndarray:
        return np.any([self.problems[kind] for kind in JUNK], 0)

    @property
    def spare(self) -> np.ndarray:
        return (self.copy_of >= 0) & (self.copy_of != np.arange(len(self.names)))

    @property
    def counts(self) -> Counts:
        listed, kept = self.problems["wrong-label"], self.parts[self.copy_of]
        return Counts(
            examples=len(self.names),
            judged=int(np.isfinite(self.chance_wrong).sum()),
            wrong_listed=int(listed.sum()),
            wrong_listed_expected=float(self.chance_wrong[listed].sum()),
            wrong_expected=float(np.nansum(self.chance_wrong[~self.junk])),
            duplicates=int(self.spare.sum()),
            conflicting=int(self.conflicting.sum()),
            held_out=int((self.parts >= IN_ORDER.index("val")).sum()),
            leaked=int((self.problems["leak"] & (self.parts > kept)).sum()),
            junk=int(self.junk.sum()),
            rare_classes=len(self.rare_classes),
            **{kind.replace("-", "_"): int(self.problems[kind].sum()) for kind in JUNK},
        )

    def ranking(self) -> np.ndarray:
        """The positions of the listed labels, likeliest wrong first, and of enough others to make ALWAYS_SHOWN."""
        judged = np.flatnonzero((self.suggested >= 0) & ~self.junk)
        ranked = judged[np.argsort(-self.chance_wrong[judged], kind="stable")]
        return ranked[: max(ALWAYS_SHOWN, self.problems["wrong-label"].sum())]

    def copy_sets(self) -> list[np.ndarray]:
        """The positions of each set of copies, with the one to keep first. Leaks lead, and then conflicts."""
        members = np.flatnonzero(self.copy_of >= 0)
        members = members[np.lexsort((self.spare[members], self.copy_of[members]))]
        sets = np.split(members, np.flatnonzero(np.diff(self.copy_of[members])) + 1) if len(members) else []
        return sorted(sets, key=lambda same: (not self.problems["leak"][same[0]], not self.conflicting[same[0]]))

    def class_of(self, number: int) -> str | None:
        return self.class_names[number] if number >= 0 else None

    def problems_of(self, position: int) -> list[Problem]:
        return [problem for problem in PROBLEMS if self.problems[problem][position]]

    def item(self, position: int) -> dict[str, Any]:
        chance, kept = float(self.chance_wrong[position]), int(self.copy_of[position])
        return {
            "name": self.names[position],
            "part": IN_ORDER[self.parts[position]] or None,
            "label": self.class_of(self.labels[position]),
            "chance_wrong": None if np.isnan(chance) else chance,
            "suggested": self.class_of(self.suggested[position]),
            "problems": self.problems_of(position),
            "copy_of": None if kept in (-1, position) else self.names[kept],
            "conflicting": bool(self.conflicting[position]),
        }

    def flagged(self) -> list[int]:
        """The positions of all that has a problem: wrong labels by their chance, then junk, then copies by set."""
        ranking = self.ranking()
        kinds = [ranking[self.problems["wrong-label"][ranking]], np.flatnonzero(self.junk), *self.copy_sets()]
        return list(dict.fromkeys(np.concatenate(kinds).tolist()))

    def summary(self) -> dict[str, Any]:
        return super().summary() | {
            "features": self.features,
            "counts": self.counts._asdict(),
            "rare_classes": self.rare_classes,
            "skipped": self.skipped,
            "items": [self.item(position) for position in range(len(self.names))],
        }

    def details(self) -> list[dict[str, Any]]:
        rows = []
        for position in self.flagged():
            item = self.item(position)
            row = {"Name": item["name"], "Problems": item["problems"], "Label": item["label"], "Suggestion": ""}
            if self.junk[position]:
                row["Suggestion"] = "leave out"
            elif item["copy_of"]:
                row["Suggestion"] = f"leave out, as a copy of {item['copy_of']}"
            elif "wrong-label" in item["problems"]:
                row["Suggestion"] = f"{item['suggested']} ({percent(item['chance_wrong'])} that the label is wrong)"
            rows.append(row)
        return rows


def percent(chance: float) -> str:
    """Never as certain as 0% or 100%."""
    if chance < 0.01:
        return "under 1%"
    return f"{chance:.0%}" if chance <= 0.99 else "over 99%"
