"""Which image files are photographs, which are their masks, and which are only pictures made from them.

A name alone decides little, since mask and overlay are also names of classes. A file is a mask or a rendering when it
is named like one, and either a photograph of its name lies in the matching place or its folder stands beside images/.
"""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from core.base.errors import InputError
from core.data import limits
from core.data.entries import Entry
from core.data.images import names
from core.data.images.names import FILLER, MASKS, PARTS, RENDERINGS, SECOND_CHOICE, Folders, Words, words_of

_MASK_ENDING = re.compile(
    r"(^|[_. -])(mask|gt|label|seg|segmentation|gt(fine|coarse)_\w+)(_colou?r|_rgb)?( \(\w+\))?$", re.IGNORECASE
)
_RENDERING_ENDING = re.compile(rf"(^|[_. -])({'|'.join(sorted(RENDERINGS))})$", re.IGNORECASE)
_ROLE_WORDS = MASKS | RENDERINGS | SECOND_CHOICE | names.PICTURES_BESIDE_MASKS
_MASK_WORDS = MASKS | SECOND_CHOICE
_MASK_LETTERS = (("l",), ("p",), ("m",))
"""Endings such as that of CamVid's a_L.png. Outside a folder of masks they mean other things, such as left."""
_TWINS = 0.8
"""The share of PNG files that must have a photograph of their name for all to be masks. A judgement, not tuned."""


@dataclass(frozen=True, eq=False)
class _Folder:
    """A folder of images, and what its path says."""

    path: Folders
    """Below the folders that all images share."""
    beside_pictures: frozenset[int]
    """The steps of the path that stand beside a folder such as images/."""

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(word for step in self.path for word in words_of(step))

    @cached_property
    def holds_pictures(self) -> bool:
        return bool(self.words & names.PICTURES)

    @cached_property
    def is_flawless(self) -> bool:
        return any(map(names.is_flawless, self.path))

    @cached_property
    def mask_step(self) -> int | None:
        """The step that is named for masks. crack_masks is, beside crack_images; face_mask beside face is a class."""
        for depth, step in enumerate(self.path):
            words = set(names.telling_words(step))
            only_masks = words <= _MASK_WORDS | set(PARTS)
            if words & MASKS and (only_masks or words & names.NEVER_A_CLASS or self._stands_apart(depth)):
                return depth
        return None

    @cached_property
    def surely_masks(self) -> bool:
        return bool(self.words & names.NEVER_A_CLASS) or self._stands_apart(self.mask_step)

    @cached_property
    def surely_renderings(self) -> bool:
        return any(RENDERINGS & set(words_of(step)) and self._stands_apart(at) for at, step in enumerate(self.path))

    @cached_property
    def place(self) -> Words:
        return _place(self.path)

    @cached_property
    def places_as_photos(self) -> set[Words]:
        """Where the masks of this folder may be said to lie. MVTec keeps those of test/cut in ground_truth/cut."""
        part = next((depth for depth, step in enumerate(self.path) if names.plain_part(step)), len(self.path))
        paths = (self.path, self.path[:part] + self.path[part + 1 :])
        return {_place(path, roles) for path in paths for roles in (frozenset(), names.PICTURES_BESIDE_MASKS)}

    @cached_property
    def places_as_masks(self) -> list[Words]:
        """The nearest first. In masks/label/, the outer folder may be the masks' and the inner one a class."""
        inner = 0 if self.mask_step is None else self.mask_step + 1
        without_outer = _place(self.path[:inner], _MASK_WORDS) + _place(self.path[inner:])
        return [self.place, without_outer, _place(self.path, _MASK_WORDS)]

    def _stands_apart(self, depth: int | None) -> bool:
        return depth in self.beside_pictures and not self.holds_pictures


@dataclass(frozen=True, eq=False)
class _File:
    entry: Entry
    folder: _Folder

    @cached_property
    def stem(self) -> str:
        return unicodedata.normalize("NFC", self.entry.stem).casefold()

    @cached_property
    def bare_stem(self) -> Words:
        """image_07, mask_07 and 07_gtFine_labelIds are all (07,)."""
        return tuple(word for word in words_of(self.stem) if word not in _ROLE_WORDS)


@dataclass(frozen=True)
class MissingMask:
    """In place of a mask that should be there. It stops only a method that needs this part's masks."""

    fact: str

    def error(self) -> InputError:
        return InputError(
            f"{self.fact} Add a mask of the same name for each image, or leave those images out. "
            "Only a folder of flawless images, named good or ok, needs none."
        )


_Pairs = dict[_File, _File]
"""The photograph of each mask or rendering."""


def shared_depth(images: Iterable[Entry]) -> int:
    """How many outer folders all images share. Those say nothing about any one of them."""
    return os.path.commonprefix([image.name for image in images]).count("/")  # noqa: RUF071


def pair_masks(images: list[Entry]) -> tuple[list[tuple[Entry, Entry | MissingMask | None]], list[str]]:
    """Each photograph with its mask, if the source has masks, and notes on what was left out."""
    files = _in_folders(images)
    left_out = _renderings(files)
    files = [file for file in files if file not in left_out]
    marked, pairs = _find_masks(files)
    photos = [file for file in files if file not in marked]
    mask_of, spare = _one_mask_each(marked, pairs)
    left_out |= spare
    notes: list[str] = []
    lacking: set[_File] = set()
    if mask_of:
        left_out |= _other_pictures(photos, mask_of)
        photos, lacking = _with_masks_or_flawless([photo for photo in photos if photo not in left_out], mask_of, notes)
    if left_out:
        named = _named(left_out, [*photos, *mask_of.values()])
        notes.append(f"Left out, as neither photographs nor their class masks: {named}.")
    masks: dict[_File, Entry | MissingMask] = {photo: mask.entry for photo, mask in mask_of.items()}
    if lacking:
        notes.append(f"There is no mask for {_named(lacking, list(mask_of))}.")
        masks |= dict.fromkeys(lacking, MissingMask(notes[-1]))
    return [(photo.entry, masks.get(photo)) for photo in photos], notes


def is_derived(image: Entry) -> bool:
    """Whether a file is named like a mask or a rendering."""
    return any((MASKS | RENDERINGS) & set(words_of(folder)) for folder in image.folders)


def _in_folders(images: list[Entry]) -> list[_File]:
    shared = shared_depth(images)
    paths = [tuple(image.folders[shared:]) for image in images]
    parents_of_pictures = {
        path[:depth] for path in set(paths) for depth, step in enumerate(path) if names.PICTURES & set(words_of(step))
    }
    folders = {
        path: _Folder(path, frozenset(depth for depth in range(len(path)) if path[:depth] in parents_of_pictures))
        for path in set(paths)
    }
    return [_File(image, folders[path]) for image, path in zip(images, paths, strict=True)]


def _named(files: Iterable[_File], others: list[_File]) -> str:
    """Some files for a message: by their folder, where none of the others lies in it."""
    shared = {other.folder for other in others}
    whole, single = set(), set()
    for file in files:
        if file.folder.path and file.folder not in shared:
            whole.add("/".join(file.entry.folders) + "/")
        else:
            single.add(file.entry.name)
    return limits.some([*sorted(whole), *sorted(single)])


def _place(path: Folders, roles: frozenset[str] = frozenset()) -> Words:
    """What a path says apart from these roles. Without the masks' words, images/train and train_masks are one place."""
    unsaid = roles | FILLER | names.PICTURES
    return tuple(PARTS.get(word, word) for step in path for word in words_of(step) if word not in unsaid)


def _by_folder(files: Iterable[_File]) -> dict[_Folder, list[_File]]:
    folders = defaultdict(list)
    for file in files:
        folders[file.folder].append(file)
    return folders


def _renderings(files: list[_File]) -> set[_File]:
    named = {file for file in files if file.folder.words & RENDERINGS or _RENDERING_ENDING.search(file.entry.stem)}
    if not named:
        return set()
    others = {(file.folder.place, file.bare_stem) for file in files if file not in named}
    found: set[_File] = set()
    for folder, members in _by_folder(named).items():
        places = {folder.place, _place(folder.path, RENDERINGS), _place(folder.path, RENDERINGS | _MASK_WORDS)}
        paired = sum(any((place, file.bare_stem) in others for place in places) for file in members)
        if folder.surely_renderings or paired > len(members) / 2:
            found.update(members)
    return found


def _find_masks(files: list[_File]) -> tuple[set[_File], _Pairs]:
    """The files that are masks, and the photographs of those that have one."""
    marked = {file for file in files if file.folder.mask_step is not None or _MASK_ENDING.search(file.entry.stem)}
    pairs = _pair(marked, files)
    paired_folders = {mask.folder for mask in pairs}
    if classes := {file for file in marked if file.folder not in paired_folders and not file.folder.surely_masks}:
        marked -= classes
        pairs = _pair(marked, files)
    if marked and not pairs and len(marked) < len(files):
        mask = min(file.entry.name for file in marked)
        photo = next(file.entry.name for file in files if file not in marked)
        raise InputError(f"No mask has the name of an image: compare {mask} and {photo}.")
    return (marked, pairs) if pairs else _png_twins(files)


def _pair(masks: set[_File], files: list[_File]) -> _Pairs:
    if not masks:
        return {}
    by_place, by_name = defaultdict(list), defaultdict(list)
    for photo in (file for file in files if file not in masks):
        for place in photo.folder.places_as_photos:
            by_place[place, photo.bare_stem].append(photo)
        if not photo.folder.is_flawless:
            by_name[photo.bare_stem].append(photo)
    pairs = {}
    for mask in masks:
        stems = [mask.bare_stem]
        if mask.folder.mask_step is not None and mask.bare_stem[-1:] in _MASK_LETTERS:
            stems.append(mask.bare_stem[:-1])
        keys = [(place, stem) for stem in stems for place in mask.folder.places_as_masks]
        if found := next((by_place[key] for key in keys if key in by_place), None):
            pairs[mask] = max(found, key=lambda photo: _likeness(photo, mask))
        elif len(namesakes := by_name[mask.bare_stem]) == 1 and _name_is_enough(namesakes[0], mask):
            pairs[mask] = namesakes[0]
    return pairs


def _likeness(photo: _File, mask: _File) -> tuple[bool, bool, bool, bool]:
    """Which of several photographs a mask belongs to. A mask in no part is of the test part, as in MVTec."""
    same_place = photo.folder.place in mask.folder.places_as_masks
    same_stem = _MASK_ENDING.sub("", mask.stem) == photo.stem
    return same_place, "test" in photo.folder.place, same_stem, photo.folder.holds_pictures


def _name_is_enough(photo: _File, mask: _File) -> bool:
    """One flat folder of masks may serve photographs in several, such as Anomalib's normal/, abnormal/ and mask/."""
    mask_place = set(mask.folder.places_as_masks[-1])
    is_flat = mask.folder.mask_step is not None and mask_place <= set(PARTS) & set(photo.folder.place)
    return is_flat and (mask.folder.surely_masks or bool(photo.folder.words & names.DEFECTIVE))


def _png_twins(files: list[_File]) -> tuple[set[_File], _Pairs]:
    """a.png beside a.jpg is its mask, if that is the rule and no accident."""
    pngs = {file for file in files if file.entry.suffix == ".png"}
    others = {(file.folder, file.entry.stem): file for file in files if file not in pngs}
    pairs = {png: others[key] for png in pngs if (key := (png.folder, png.entry.stem)) in others}
    flawed = sum(not folder.is_flawless for folder, _ in others)
    if pairs and len(pairs) >= _TWINS * len(pngs) and len(pairs) >= flawed / 2:
        return pngs, pairs
    return set(), {}


def _one_mask_each(marked: set[_File], pairs: _Pairs) -> tuple[dict[_File, _File], set[_File]]:
    """Each photograph's mask, and the second copies of the masks, such as those in colour."""
    spare = {mask for mask in marked if (mask.folder.words | set(words_of(mask.stem))) & SECOND_CHOICE}
    chosen = {pairs[mask] for mask in pairs if mask not in spare}
    # A word such as raw may only be part of a class's name, and then its photographs have no other masks.
    if not any(pairs.get(mask) in chosen for mask in spare):
        spare = set()
    mask_of: dict[_File, _File] = {}
    for mask in sorted(set(pairs) - spare, key=lambda file: file.entry.name):
        if (first := mask_of.setdefault(pairs[mask], mask)) is not mask:
            raise InputError(
                f"{pairs[mask].entry.name} has two masks, {first.entry.name} and {mask.entry.name}. Keep one for each."
            )
    if orphans := sorted(mask.entry.name for mask in marked - spare - set(pairs)):
        raise InputError(f"There is no image for the mask {limits.some(orphans)}.")
    return mask_of, spare


def _other_pictures(photos: list[_File], mask_of: dict[_File, _File]) -> set[_File]:
    """Beside images/ and masks/: a loose legend, or a folder of any name that repeats the photographs' names."""
    if not all(photo.folder.words & names.PICTURES_BESIDE_MASKS for photo in mask_of):
        return set()
    stems = {photo.bare_stem for photo in mask_of}
    found: set[_File] = set()
    for folder, members in _by_folder(photos).items():
        is_part = any(map(names.plain_part, folder.path[-1:]))
        if folder.words & names.PICTURES_BESIDE_MASKS or folder.is_flawless or is_part:
            continue
        if not folder.path or all(file.bare_stem in stems for file in members):
            found.update(members)
    return found


def _with_masks_or_flawless(
    photos: list[_File], mask_of: dict[_File, _File], notes: list[str]
) -> tuple[list[_File], set[_File]]:
    """The photographs to keep, and those of them whose mask is missing.

    Only those in a folder such as good/ need none. VOC also keeps the photographs of its other tasks.
    """
    masked = list(mask_of)
    outer = {step for photo in masked for step in photo.folder.path[:-1]}
    bare = [photo for photo in photos if photo not in mask_of]
    flawless = {photo for photo in bare if any(map(names.is_flawless, set(photo.folder.path) - outer))}
    lacking = {photo for photo in bare if photo not in flawless}
    if lacking and all("segmentationclass" in mask.folder.words for mask in mask_of.values()):
        notes.append(f"Left out, for having no mask: {_named(lacking, masked)}.")
        photos, lacking = [photo for photo in photos if photo not in lacking], set()
    if flawless:
        notes.append(f"Read as all background, being flawless and without masks: {_named(flawless, masked)}.")
    return photos, lacking
