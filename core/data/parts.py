"""Sources that come split into training, validation and test parts."""

from collections.abc import Collection

from core.base.errors import InputError
from core.data.options import Part

IN_ORDER = ("train", "", "val", "test")
"""The order in which parts settle a Reading. "" is a part without a name."""


def choose_part(name: str, parts: Collection[str], wanted: Part | None, stated: Part | None = None) -> str:
    """The part that the user `stated`, or else the nearest to the one that the method `wanted`."""
    if stated == "val" and "val" not in parts and len(parts) > 1:
        raise InputError(f"{name} has no val part.")
    order = {"test": IN_ORDER[::-1], "val": ("val", *IN_ORDER)}.get(stated or wanted or "train", IN_ORDER)
    return next(part for part in order if part in parts)


def part_notes(name: str, parts: Collection[str], used: Collection[str]) -> list[str]:
    """What was read of a source that has parts, and what was not. That train trains and test tests goes unsaid."""
    unused = [part or "main" for part in IN_ORDER if part in parts and part not in used]
    if len(parts) < 2 or (not unused and set(used) == {"train", "test"}):
        return []
    taken = [part or "main" for part in IN_ORDER if part in used]
    notes = [f"The {' and '.join(taken)} {'part' if len(taken) == 1 else 'parts'} of {name} {_was(taken)} used."]
    if len(parts) > 2 and unused:
        notes.append(f"Its {' and '.join(unused)} {'part' if len(unused) == 1 else 'parts'} {_was(unused)} left out.")
    return notes


def _was(parts: list[str]) -> str:
    return "was" if len(parts) == 1 else "were"
