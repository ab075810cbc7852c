"""What the names of image files say about them: their part, class, mask and group."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

from core.base.errors import InputError
from core.data import limits
from core.data.entries import IMAGES, Entry, stem_of
from core.data.images.indexes import look_up
from core.data.images.names import Folders, plain_part
from core.data.images.pairing import MissingMask, is_derived, pair_masks, shared_depth
from core.data.images.part_folders import find_parts
from core.data.options import AS_FOUND, DataOptions

if TYPE_CHECKING:
    from core.data.images.labelme import Annotation

_INDEXES = (".csv", ".tsv")
_NO_CLASS_FOLDERS = re.compile(r"leftImg8bit|_json/img\.png$")
"""Cityscapes has a folder for each town, and LabelMe's export one for each image."""
_LABEL_IN_NAME = re.compile(r"(0|[1-9]\d{0,2})_\d+|([^\W\d_][\w -]*?)[_.]\d+")
_CAMERA_PREFIX = re.compile(r"(img|image|dsc[nf]?|pxl|photo|pic|frame|scan|screenshot)(_\d+)?", re.I)


@dataclass(slots=True)
class Example:
    image: Entry
    mask: "Entry | Annotation | MissingMask | None" = None
    part: str = ""
    """train, val or test; or empty, for every example of a source without parts."""
    label: str | None = None
    group: str | None = None


def find_examples(entries: list[Entry], options: DataOptions = AS_FOUND) -> tuple[list[Example], list[str]]:
    """The images among some files, each with what is known of it, and notes on how that was found."""
    images = [entry for entry in entries if entry.suffix in IMAGES]
    annotations = _annotations(entries, options.encoding)
    examples, notes = _annotated(annotations, images) if annotations else _with_masks(images)
    if not examples:
        return [], []
    examples, folders = _take_parts(examples, notes)
    if indexes := [entry for entry in entries if entry.suffix in _INDEXES]:
        notes += _from_indexes(examples, indexes, options.encoding)
    if all(example.label is None for example in examples):
        notes += _from_folders(examples, folders) or _from_names(examples)
    others = [entry.name for entry in entries if entry.suffix not in (*IMAGES, *_INDEXES) and entry not in annotations]
    if others:
        notes.append(f"Left out, as not images that can be read: {limits.some(others)}.")
    return examples, notes


def _annotations(entries: list[Entry], encoding: str | None) -> "dict[Entry, Annotation]":
    files = [entry for entry in entries if entry.suffix == ".json"]
    if not files:
        return {}
    from core.data.images.labelme import read_annotation

    return {file: annotation for file in files if (annotation := read_annotation(file, encoding))}


def _annotated(annotations: "dict[Entry, Annotation]", images: list[Entry]) -> tuple[list[Example], list[str]]:
    by_stem = defaultdict(list)
    for entry in images:
        by_stem[_comparable(entry.name)].append(entry)
    examples, used = [], set()
    for file, annotation in annotations.items():
        # imagePath is only ever compared with the names of the source's own files. It is never opened.
        named = by_stem[_comparable(annotation.imagePath or "")] or by_stem[_comparable(file.name)]
        image = max(named, key=lambda image: _nearness(image, file), default=None)
        used.add(image)
        image = annotation.embedded_image(file.name) or image
        if image is None:
            raise InputError(f"{file.name} annotates {annotation.imagePath}, which is missing. Give both together.")
        examples.append(Example(image, annotation))
    bare = [image.name for image in images if image not in used]
    return examples, [f"Left out, for having no annotation: {limits.some(bare)}."] if bare else []


def _comparable(name: str) -> str:
    return unicodedata.normalize("NFC", stem_of(name)).lower()


def _nearness(image: Entry, annotation: Entry) -> tuple[int, bool, bool]:
    """Among images of one name, the nearest is meant, and a photograph rather than an overlay or an exported mask."""
    return -len(set(image.folders) ^ set(annotation.folders)), not is_derived(image), image.suffix != ".png"


def _with_masks(images: list[Entry]) -> tuple[list[Example], list[str]]:
    pairs, notes = pair_masks(images)
    return [Example(image, mask) for image, mask in pairs], notes


def _take_parts(examples: list[Example], notes: list[str]) -> tuple[list[Example], list[Folders]]:
    """The examples with their parts set, and for each the folders that may name its class."""
    depth = shared_depth(example.image for example in examples)
    paths = [tuple(example.image.folders[depth:]) for example in examples]
    places = find_parts(set(paths))
    has_parts = any(place.part for place in places.values())
    kept, folders, outside = [], [], []
    for example, path in zip(examples, paths, strict=True):
        example.part = places[path].part
        if has_parts and not example.part:
            outside.append(example.image.name)
        else:
            kept.append(example)
            folders.append(() if _NO_CLASS_FOLDERS.search(example.image.name) else places[path].rest)
    if outside:
        notes.append(f"Left out, for being in none of the train, val and test folders: {limits.some(outside)}.")
    return kept, folders


def _from_folders(examples: list[Example], folders: list[Folders]) -> list[str]:
    if len(set(folders)) < 2:
        return []
    sorted_parts = {example.part for example, path in zip(examples, folders, strict=True) if path}
    loose = [e.image.name for e, path in zip(examples, folders, strict=True) if not path and e.part in sorted_parts]
    if loose:
        return [f"No labels were read, since some images are in no class's folder: {limits.some(loose)}."]
    # As in torchvision, the outermost folder that differs is the class, and folders within it are not.
    levels = zip(*(path for path in set(folders) if path), strict=False)
    depth = next((depth for depth, level in enumerate(levels) if len(set(level)) > 1), 0)
    for example, path in zip(examples, folders, strict=True):
        example.label = path[depth] if path else None
    return ["Each folder was read as a class."]


def _from_names(examples: list[Example]) -> list[str]:
    """Every name must hold a class, except in a part where none does, such as a competition's test part."""
    matches = [(example, _LABEL_IN_NAME.fullmatch(example.image.stem)) for example in examples]
    named = [(example, match[1] or match[2]) for example, match in matches if match]
    named_parts = {example.part for example, _ in named}
    if not named or any(example.part in named_parts for example, match in matches if not match):
        return []
    distinct = {label for _, label in named}
    # train_1.jpg and test_1.jpg only repeat their part.
    are_names = not any(_CAMERA_PREFIX.fullmatch(label) for label in distinct) and not all(map(plain_part, distinct))
    if not ((are_names and 2 <= len(distinct) <= len(named) / 2) or all(map(str.isdecimal, distinct))):
        return []
    for example, label in named:
        example.label = label
    return [f"Classes were read from the file names: {named[0][0].image.name} is of class {named[0][1]}."]


def _from_indexes(examples: list[Example], indexes: list[Entry], encoding: str | None) -> list[str]:
    """Classes and groups from the CSV files that list the images."""
    rows, used = look_up([example.image for example in examples], indexes, encoding)
    if not any(rows):
        why = "it names none of the images" if used else "no columns are headed file and class, or file and group"
        return [f"No classes or groups were read from {limits.some(used or [i.name for i in indexes])}: {why}."]
    pairs = list(zip(examples, rows, strict=True))
    listed_parts = {example.part for example, row in pairs if row}
    if absent := [example.image.name for example, row in pairs if row is None and example.part in listed_parts]:
        raise InputError(f"{limits.some(used)} has no row for {limits.some(absent)}.")
    for example, row in pairs:
        example.label, example.group = (row.get("label"), row.get("group")) if row else (None, None)
    given = {role for row in filter(None, rows) for role in row}
    roles = [word for role, word in (("label", "classes"), ("group", "groups")) if role in given]
    return [f"The {' and '.join(roles)} were read from {limits.some(used)}."]
