"""Which folders are the train, validation and test parts of a set of images."""

from collections.abc import Collection
from dataclasses import dataclass

from core.data.images.names import PARTS, Folders, Words, holds_pictures, plain_part, telling_words


@dataclass(frozen=True)
class Place:
    part: str
    """Empty for a folder outside the parts, and for all folders of a source without parts."""
    rest: Folders
    """The other folders, which may name a class."""


def find_parts(paths: Collection[Folders]) -> dict[Folders, Place]:
    """What each path of folders means. A lone train/ among car/ and bus/ is a class, and so is blood_test/."""
    telling = {path: tuple(folder for folder in path if not holds_pictures(folder)) for path in paths}
    distinct = set(telling.values())
    parts = _part_folders(distinct)
    places = {path: _place(folders, parts, distinct) for path, folders in telling.items()}
    found = {place.part for place in places.values()}
    # Flat folders such as valid/, invalid/ and test/ are classes.
    are_classes = "" in found and "train" not in found and all(len(folders) == 1 for folders in distinct)
    if len(found - {""}) < 2 or are_classes:
        return {path: Place("", folders) for path, folders in telling.items()}
    return places


def _part_and_others(folder: str) -> tuple[str, Words]:
    """seg_train is ("train", ("seg",))."""
    words = telling_words(folder)
    parts = [PARTS[word] for word in words if word in PARTS]
    return parts[0] if len(parts) == 1 else "", tuple(word for word in words if word not in PARTS)


def _part_folders(paths: set[Folders]) -> dict[str, Place]:
    """A name with other words in it needs a counterpart: seg_test beside seg_train, or the same subfolders as train."""
    named = {folder: _part_and_others(folder) for path in paths for folder in path}
    named = {folder: meaning for folder, meaning in named.items() if meaning[0]}
    inside: dict[str, set[Folders]] = {folder: set() for folder in named}
    for path in paths:
        for depth, folder in enumerate(path[:-1]):
            if folder in named:
                inside[folder].add(path[depth + 1 :])
    places = {}
    for folder, (part, others) in named.items():
        counterparts = [other for other in named if named[other][0] != part]
        if plain_part(folder) or any(inside[folder] & inside[other] for other in counterparts):
            places[folder] = Place(part, ())
        elif any(named[other][1] == others for other in counterparts):
            places[folder] = Place(part, ("_".join(others),))  # cat_train and dog_train also name classes.
    return places


def _place(path: Folders, parts: dict[str, Place], paths: set[Folders]) -> Place:
    """The outermost part counts, so test/train/ holds the test pictures of trains."""
    for depth, folder in enumerate(path):
        if folder in parts:
            outer, inner = path[: depth + 1], path[depth + 1 :]
            # Unpacking train.zip into train/ doubles the folder.
            if inner[:1] == (folder,) and all(other[depth + 1 :][:1] == (folder,) for other in _under(outer, paths)):
                inner = inner[1:]
            return Place(parts[folder].part, (*path[:depth], *parts[folder].rest, *inner))
    return Place("", path)


def _under(outer: Folders, paths: set[Folders]) -> list[Folders]:
    return [path for path in paths if path[: len(outer)] == outer]
