"""Sources that come split into training and test parts."""

from collections.abc import Collection

from core.data.options import Part


def choose_part(name: str, parts: Collection[str], wanted: Part | None) -> tuple[str, list[str]]:
    """One of "train", "test", "val" and "" (unnamed), and a note if there was a choice."""
    order = ("test", "val", "", "train") if wanted == "test" else ("train", "", "val", "test")
    chosen = next(part for part in order if part in parts)
    return chosen, [f"The {chosen or 'main'} part of {name} was used."] if len(parts) > 1 else []
