"""What files are called in titles, findings and charts: never by a hash, and so that they can be told apart."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from core.base.files import SAMPLE_PREFIX

_SAYS_LITTLE = frozenset({"train", "training", "test", "val", "valid", "validation", "data", "dataset", "images"})


def short_name(source: str | Path) -> str:
    """A file's name without folder, prefix or suffix. A name such as train keeps its folder, or else its suffix."""
    path = Path(str(source).removeprefix(SAMPLE_PREFIX))
    if _holds_an_upload(path):
        return file_name(path)
    if path.stem.lower() not in _SAYS_LITTLE:
        return path.stem
    return f"{path.parent.name}/{path.stem}" if path.parent.name and not _holds_an_upload(path.parent) else path.name


def file_name(path: Path) -> str:
    """Its own name, unless it is the folder of files that were uploaded together, which is named by their hash."""
    if not _holds_an_upload(path):
        return path.name
    names = sorted(file.name for file in path.glob("*"))
    return f"{names[0]} and {len(names) - 1} more" if names else "deleted files"


def told_apart(names: Sequence[str], sources: Sequence[object]) -> list[str]:
    """Equal names go on with what differs between their files: the kind, the folder, or the time of saving."""
    apart = list(names)
    for name in (name for name, uses in Counter(names).items() if uses > 1):
        twins = [place for place, other in enumerate(names) if other == name]
        paths = [Path(source) for place in twins if isinstance(source := sources[place], str | Path)]
        endings = zip(*map(_details, paths), strict=True)
        numbers = tuple(f" no. {number}" for number in range(1, len(twins) + 1))
        telling = next((ending for ending in endings if len(set(ending)) == len(twins)), numbers)
        for place, ending in zip(twins, telling, strict=True):
            apart[place] = name + ending
    return apart


def _details(path: Path) -> tuple[str, ...]:
    folder = "" if _holds_an_upload(path.parent) else f" in {path.parent.name or '.'}"
    if not path.exists():
        return path.suffix, folder, "", ""
    saved = datetime.fromtimestamp(path.stat().st_mtime)
    return path.suffix, folder, f" of {saved:%d %b %H:%M}", f" of {saved:%d %b %H:%M:%S}"


def _holds_an_upload(path: Path) -> bool:
    """Whether this is one of the folders uploads/KIND/HASH."""
    return path.parent.parent.name == "uploads" and bool(re.fullmatch("[0-9a-f]{16}", path.name))
