"""What the names of image files say about them: their part, class, mask and group."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

from core.base.errors import InputError
from core.data import limits
from core.data.entries import IMAGES, Entry, stem_of
from core.data.images.indexes import look_up

if TYPE_CHECKING:
    from core.data.images.labelme import Annotation

_PART = re.compile(
    r"(\w+[_-])?((?P<train>train(ing)?)|(?P<test>test(ing)?)|(?P<val>val(id|idation)?))([_ -]?(set|data|images))?", re.I
)
_IMAGE_FOLDER = re.compile(r"images?|imgs?|jpegimages", re.I)
_MASK_FOLDER = re.compile(r"masks?|labels?|annotations?|ground[_ -]?truth|gt|segmentations?(class)?|trimaps", re.I)
_PART_MASKS = re.compile(rf"((train|test|val)\w*?[_ -])?({_MASK_FOLDER.pattern})", re.I)
_ROLE_AT_END = re.compile(rf"(^|[_ -])({_IMAGE_FOLDER.pattern}|{_MASK_FOLDER.pattern})$", re.I)
_MASK_ENDING = re.compile(r"[_. -](mask|gt|label|seg|segmentation)$", re.I)
_LABEL_IN_NAME = re.compile(r"(0|[1-9]\d{0,2})_\d+|([^\W\d_][\w -]*?)[_.]\d+")
_CAMERA_PREFIX = re.compile(r"(img|image|dsc[nf]?|pxl|photo|pic|frame|scan|screenshot)(_\d+)?", re.I)


@dataclass(slots=True)
class Example:
    image: Entry
    mask: "Entry | Annotation | None" = None
    part: str = ""
    label: str | None = None
    group: str | None = None


def find_examples(entries: list[Entry]) -> tuple[list[Example], list[str]]:
    """The images among some files, each with what is known of it, and notes on how that was found."""
    images = [entry for entry in entries if entry.suffix in IMAGES]
    examples, notes = _annotated(entries, images) or (_with_masks(images), [])
    if not examples:
        return [], []
    folders = _take_parts(examples)
    indexes = [entry for entry in entries if entry.suffix in (".csv", ".tsv")]
    notes += _from_indexes(examples, indexes) if indexes else []
    if all(example.label is None for example in examples):
        notes += _from_folders(examples, folders) or _from_names(examples)
    others = [entry.name for entry in entries if entry.suffix not in (*IMAGES, ".json", ".csv", ".tsv")]
    if others:
        notes.append(f"Left out, as not images that can be read: {limits.some(others)}.")
    return examples, notes


def _annotated(entries: list[Entry], images: list[Entry]) -> tuple[list[Example], list[str]] | None:
    files = [entry for entry in entries if entry.suffix == ".json"]
    if not files:
        return None
    from core.data.images.labelme import read_annotation

    by_stem = defaultdict(list)
    for entry in images:
        by_stem[entry.stem.lower()].append(entry)
    examples, used = [], set()
    for file in files:
        if annotation := read_annotation(file):
            # imagePath is only ever compared with the names of the source's own files. It is never opened.
            named = by_stem[stem_of(annotation.imagePath or "").lower()] or by_stem[file.stem.lower()]
            image = max(named, key=lambda image: _nearness(image, file), default=None)
            used.add(image)
            image = annotation.embedded_image(file.name) or image
            if image is None:
                raise InputError(f"{file.name} annotates {annotation.imagePath}, which is missing. Give both together.")
            examples.append(Example(image, annotation))
    bare = [image.name for image in images if image not in used]
    notes = [f"Left out, for having no annotation: {limits.some(bare)}."] if bare else []
    return (examples, notes) if examples else None


def _nearness(image: Entry, annotation: Entry) -> tuple[int, bool]:
    """Among images of one name, the nearest is meant, and a photograph rather than a mask exported as PNG."""
    return -len(set(image.folders) ^ set(annotation.folders)), image.suffix != ".png"


def _with_masks(images: list[Entry]) -> list[Example]:
    """Pair `masks/a.png` or `a_mask.png` with `images/a.jpg` or `a.jpg`; or, if all are paired so, `a.png`."""
    marked = {image.name for image in images if _is_marked_as_mask(image)}
    if not marked:
        pngs = {image.name[:-4] for image in images if image.suffix == ".png"}
        if pngs != {image.name.rpartition(".")[0] for image in images if image.suffix != ".png"}:
            return [Example(image) for image in images]
        marked = {image.name for image in images if image.suffix == ".png"}
    masks = {_pairing_key(image): image for image in images if image.name in marked}
    examples = [Example(image, masks.get(_pairing_key(image))) for image in images if image.name not in marked]
    masked_folders = {tuple(example.image.folders) for example in examples if example.mask}
    if not masked_folders:
        if any(_IMAGE_FOLDER.fullmatch(folder) for example in examples for folder in example.image.folders):
            raise InputError(f"No mask has the name of an image: compare {min(marked)} and {examples[0].image.name}.")
        return [Example(image) for image in images]  # "mask" is the name of a class.
    # A whole folder without masks is how defect sets store their flawless images.
    lacking = [e.image.name for e in examples if not e.mask and tuple(e.image.folders) in masked_folders]
    if lacking:
        raise InputError(f"There is no mask for {limits.some(lacking)}. Add a mask of the same name for each image.")
    if orphans := sorted(marked - {example.mask.name for example in examples if isinstance(example.mask, Entry)}):
        raise InputError(f"There is no image for the mask {limits.some(orphans)}.")
    return examples


def _is_marked_as_mask(image: Entry) -> bool:
    return bool(_MASK_ENDING.search(image.stem)) or any(map(_PART_MASKS.fullmatch, image.folders))


def _pairing_key(image: Entry) -> tuple[str, ...]:
    # MVTec keeps the masks of test/ in ground_truth/.
    folders = ["test" if folder == "ground_truth" and len(image.folders) > 1 else folder for folder in image.folders]
    kept = [_ROLE_AT_END.sub("", folder) for folder in folders]
    return (*filter(None, kept), _MASK_ENDING.sub("", image.stem).lower())


def _take_parts(examples: list[Example]) -> list[str]:
    """Set each example's part, and return what else its folders say."""
    places = [example.image.name.rpartition("/")[0] for example in examples]
    meanings = {place: _meaning(place) for place in set(places)}
    parts = {part for part, _ in meanings.values()}
    if "" in parts or len(parts) < 2:
        meanings = {place: ("", "/".join(_telling(place))) for place in meanings}
    for example, place in zip(examples, places, strict=True):
        example.part = meanings[place][0]
    return [meanings[place][1] for place in places]


def _telling(place: str) -> list[str]:
    return [folder for folder in place.split("/") if not _IMAGE_FOLDER.fullmatch(folder)]


def _meaning(place: str) -> tuple[str, str]:
    folders = _telling(place)
    matches = filter(None, map(_PART.fullmatch, folders))
    parts = [part for match in matches for part, text in match.groupdict().items() if text]
    rest = "/".join(folder for folder in folders if not _PART.fullmatch(folder))
    return parts[0] if parts else "", rest


def _from_folders(examples: list[Example], folders: list[str]) -> list[str]:
    if len(set(folders) - {""}) < 2 - (len(set(folders)) > 1):
        return []
    sorted_parts = {example.part for example, folder in zip(examples, folders, strict=True) if folder}
    loose = [e.image.name for e, folder in zip(examples, folders, strict=True) if not folder and e.part in sorted_parts]
    if loose:
        return [f"No labels were read, since some images are in no class's folder: {limits.some(loose)}."]
    # As in torchvision, the outermost folder that differs is the class, and folders within it are not.
    paths = {folder: folder.split("/") for folder in set(folders) if folder}
    levels = zip(*paths.values(), strict=False)
    depth = next((depth for depth, level in enumerate(levels) if len(set(level)) > 1), 0)
    for example, folder in zip(examples, folders, strict=True):
        example.label = paths[folder][depth] if folder else None
    return ["Each folder was read as a class."]


def _from_names(examples: list[Example]) -> list[str]:
    labels = []
    for example in examples:
        match = _LABEL_IN_NAME.fullmatch(example.image.stem)
        if match is None:
            return []
        labels.append(match[1] or match[2])
    distinct = set(labels)
    named_classes = 2 <= len(distinct) <= len(labels) / 2 and not any(map(_CAMERA_PREFIX.fullmatch, distinct))
    if not (named_classes or all(map(str.isdecimal, distinct))):
        return []
    for example, label in zip(examples, labels, strict=True):
        example.label = label
    return [f"Classes were read from the file names: {examples[0].image.name} is of class {labels[0]}."]


def _from_indexes(examples: list[Example], indexes: list[Entry]) -> list[str]:
    """Classes and groups from the CSV files that list the images."""
    rows, used = look_up([example.image for example in examples], indexes)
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
