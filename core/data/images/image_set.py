"""Image files, read and decoded once each, at the size that is wanted."""

import hashlib
import io
import os
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from core.base.cache import cache_folder, cache_in, read_cached, write_cached
from core.base.errors import InputError
from core.data import limits
from core.data.corrections import CorrectedIndex
from core.data.dataset import Dataset
from core.data.entries import Entry, in_memory
from core.data.images import depth, masks, pixels
from core.data.images.layout import Example
from core.data.images.pairing import MissingMask
from core.data.images.raw import RawImages
from core.data.labels import choose, number_classes
from core.data.options import DataOptions
from core.data.parts import IN_ORDER

_SURVEYED = 64
"""Enough files for a steady median size, and few enough to open at once. Not tuned."""
_THREADED_PIXELS = 100 * 100
"""Smaller images spend their time in Python, where threads only get in each other's way."""
_KEPT_BYTES = 200_000
"""A smaller file is decoded about as fast as it is found in the cache. A round figure."""
_NO_SIZE = (0, 0)
_SPECK = pixels.Frame((1, 1))
"""For a file that is read only to see what values it holds."""


class Survey(NamedTuple):
    sizes: list[pixels.Size]
    channels: int
    has_deep_pixels: bool


class _Picture(NamedTuple):
    values: np.ndarray
    extremes: depth.Extremes
    size: pixels.Size
    """The file's own."""
    is_animated: bool


@dataclass
class ImageSet:
    name: str
    examples: list[Example]
    notes: list[str]
    index: CorrectedIndex | None = None
    every_file: bool = False
    """As in `Needs`."""
    _pictures: dict[int, tuple[pixels.Frame, _Picture]] = field(default_factory=dict)
    """What has been decoded so far, by position. A run may ask twice: for a sample, and then for more."""

    @cached_property
    def parts(self) -> list[str]:
        found = {example.part for example in self.examples}
        return [part for part in IN_ORDER if part in found]

    def corrected(self, index: CorrectedIndex) -> "ImageSet":
        """Only the images that the index lists, with its classes and parts. Their masks and groups stay."""
        rows = {row.name: row for row in index.rows}
        examples = []
        for example in self.examples:
            if row := rows.pop(unicodedata.normalize("NFC", example.image.name).strip(), None):
                examples.append(replace(example, label=row.label or example.label, part=row.part))
        if not examples:
            raise index.unknown(limits.some(list(rows), 2))
        left_out = limits.count(len(self.examples) - len(examples), "image")
        notes = [*self.notes, f"{index.name} then decided the classes, and left out {left_out}."]
        if rows:
            notes.append(f"Listed in {index.name}, but no longer there: {limits.some(list(rows))}.")
        return ImageSet(self.name, examples, notes, index)

    def with_every_file(self) -> "ImageSet":
        return replace(self, every_file=True, _pictures=dict(self._pictures))

    def members(self, part: str) -> np.ndarray:
        return np.flatnonzero([example.part == part for example in self.examples])

    @cached_property
    def survey(self) -> Survey:
        """From a few images of all parts, so that the parts and any `limit` share one size."""
        surveys, faults = [], []
        for example in self.examples[:: -(-len(self.examples) // _SURVEYED)]:
            example.image = in_memory(example.image)
            try:
                surveys.append(_survey(example.image))
            except InputError as fault:
                faults.append(fault)
        if faults and not (self.every_file and surveys):
            raise faults[0]
        sizes, channels, deep = zip(*surveys, strict=True)
        return Survey(list(sizes), max(channels), any(deep))

    def raw(self, part: str, options: DataOptions, frame: pixels.Frame, limit: int | None, masked: bool) -> RawImages:
        """A part's examples. Their masks are read only if `masked`."""
        members = self.members(part)
        for position in members if masked else ():
            if isinstance(mask := self.examples[position].mask, MissingMask):
                raise mask.error()
        y, class_names = self._labels(part) if options.image_labels == "auto" else (None, ())
        kept = choose(len(members), limit, y)
        raw = self.decoded(members[kept].tolist(), frame, masked)
        chosen = [self.examples[position] for position in members[kept]]
        # An image of no stated group is a group by itself.
        groups = [example.group or f"/{example.image.name}" for example in chosen]
        data = replace(
            raw.data,
            y=None if y is None else y[kept],
            groups=np.unique(groups, return_inverse=True)[1] if any(example.group for example in chosen) else None,
            class_names=class_names,
            notes=(*self.notes, *raw.data.notes),
        )
        return replace(raw, data=data.drawn_from(len(members), kept), stated=options.pixel_range)

    def decoded(self, chosen: list[int], frame: pixels.Frame, masked: bool) -> RawImages:
        """The pixels and masks at these positions, and the values that occur anywhere in the source."""
        self._decode(chosen, frame)
        if self.survey.has_deep_pixels:
            self._decode([position for position in range(len(self.examples)) if position not in self._pictures], _SPECK)
        pictures = [self._pictures[position][1] for position in chosen]
        data = Dataset(
            pixels.stack([picture.values for picture in pictures]),
            names=tuple(self.examples[position].image.name for position in chosen),
            name=self.name,
            notes=tuple(
                pixels.resizing_note(any(picture.size not in (frame.size, _NO_SIZE) for picture in pictures), frame)
            ),
        )
        if frame.crop is None:
            data = replace(data, own_sizes={name: each.size for name, each in zip(data.names, pictures, strict=True)})
        if animated := [name for name, picture in zip(data.names, pictures, strict=True) if picture.is_animated]:
            data = data.noting(f"Only the first frame was read of {limits.some(animated)}.")
        if damaged := [name for name, picture in zip(data.names, pictures, strict=True) if picture.size == _NO_SIZE]:
            data = data.noting(f"Could not be read as images: {limits.some(damaged)}.")
        storages = [storage for picture in pictures for storage in picture.extremes]
        raw = RawImages(data, storages, depth.joined(picture.extremes for _, picture in self._pictures.values()))
        if not masked or all(example.mask is None for example in self.examples):
            return raw
        return self._with_masks(raw, chosen, frame)

    def _decode(self, positions: list[int], frame: pixels.Frame) -> None:
        new = [
            position for position in positions if position not in self._pictures or self._pictures[position][0] != frame
        ]
        decode = partial(_picture_or_black, cache=cache_folder()) if self.every_file else _picture
        found = self._map(lambda position: decode(self.examples[position].image, frame), new)
        self._pictures |= {position: (frame, picture) for position, picture in zip(new, found, strict=True)}

    def _with_masks(self, raw: RawImages, chosen: list[int], frame: pixels.Frame) -> RawImages:
        names = self._mask_names()
        drawn = self._map(partial(self._mask, frame=frame, names=names), chosen)
        if names:
            return replace(
                raw, data=replace(raw.data, masks=np.stack([mask.values for mask in drawn]), mask_names=names)
            )
        others = sorted(set(range(len(self.examples))) - set(chosen))
        found = drawn + self._map(partial(self._mask, frame=_SPECK, names=names), others)
        if masks.needs_colours(found):
            found = [mask.as_colours() for mask in found]
        levels: masks.Levels = Counter()
        for mask in found:
            levels.update(mask.levels)
        values = np.stack([mask.values for mask in found[: len(chosen)]])
        return replace(raw, data=replace(raw.data, masks=values), mask_levels=levels)

    def _mask(self, position: int, frame: pixels.Frame, names: tuple[str, ...]) -> masks.MaskValues:
        assert frame.size is not None
        example, name = self.examples[position], self.examples[position].image.name
        if example.mask is None or isinstance(example.mask, MissingMask):
            return masks.MaskValues(np.zeros(frame.size[::-1], np.uint8), Counter({0: 1}))
        size = self._pictures[position][1].size if position in self._pictures else None
        with limits.reading(f"The mask of {name}", "an image"):
            if isinstance(example.mask, Entry):
                mask = pixels.upright(pixels.open_image(example.mask))
            else:
                assert size is not None
                mask = example.mask.draw(name, size, names)
            if size and mask.size != size:
                raise InputError(f"{name} has {pixels.describe(size)}, but its mask has {pixels.describe(mask.size)}.")
            whole = masks.mask_values(mask)
            values = np.asarray(pixels.resize(Image.fromarray(whole), frame, nearest=True))
            return masks.MaskValues(values, masks.levels_of(whole), masks.palette_of(mask))

    def _map(self, work: Callable, positions: list[int]) -> list:
        if np.prod(self.survey.sizes, axis=1).mean() < _THREADED_PIXELS:
            return list(map(work, positions))
        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as threads:
            return list(threads.map(work, positions))

    def _labels(self, part: str) -> tuple[np.ndarray | None, tuple[str, ...]]:
        """All parts are numbered together, so that a class has one number even if a part lacks some."""
        labels: dict[str, list[str]] = {}
        for example in self.examples:
            if example.label is not None:
                labels.setdefault(example.part, []).append(example.label)
        if part not in labels:
            return None, ()
        if unlabelled := next((e for e in self.examples if e.part == part and e.label is None), None):
            raise InputError(f"{unlabelled.image.name} has no class.")
        labelled_parts = [each for each in self.parts if each in labels]
        numbers, names = number_classes([labels[each] for each in labelled_parts])
        return numbers[labelled_parts.index(part)], names

    def _mask_names(self) -> tuple[str, ...]:
        annotations = [
            e.mask for e in self.examples if e.mask is not None and not isinstance(e.mask, Entry | MissingMask)
        ]
        if not annotations:
            return ()
        from core.data.images.labelme import class_names

        return class_names(annotations)


def _survey(entry: Entry) -> tuple[pixels.Size, int, bool]:
    # Pillow warns of a huge image just before it is refused in plainer words.
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        image = pixels.open_image(entry)
    with limits.reading(entry.name, "an image"):
        is_deep = pixels.storage_in(image) != "8-bit"
        return pixels.upright_size(image), 1 if pixels.is_grey(image) else 3, is_deep


def _picture(entry: Entry, frame: pixels.Frame) -> _Picture:
    image = pixels.open_image(entry)
    with limits.reading(entry.name, "an image"):
        size = pixels.upright_size(image)
        # A TIFF's pages are images of their own, and a JPEG's second picture is a preview or a depth map.
        is_animated = image.format not in ("TIFF", "MPO") and getattr(image, "is_animated", False)
        return _Picture(*pixels.decode(image, entry, frame), size, is_animated)


def _picture_or_black(entry: Entry, frame: pixels.Frame, cache: Path) -> _Picture:
    try:
        return _kept_picture(entry, frame, cache)
    except InputError:
        black = io.BytesIO()
        Image.new("L", (1, 1)).save(black, "png")
        return _picture(Entry(entry.name, lambda: io.BytesIO(black.getvalue())), frame)._replace(size=_NO_SIZE)


def _kept_picture(entry: Entry, frame: pixels.Frame, cache: Path) -> _Picture:
    """`_picture`, by way of the cache. That is named, since a thread does not inherit its starter's."""
    entry = in_memory(entry)
    with limits.reading(entry.name, "an image"):
        content = entry.read()
    if len(content) < _KEPT_BYTES or isinstance(entry, pixels.Page):
        return _picture(entry, frame)
    key = f"{hashlib.sha256(content).hexdigest()} {frame}"
    with cache_in(cache):
        if kept := read_cached("pictures", key):
            width, height = kept["size"].tolist()
            return _Picture(kept["values"], depth.extremes_of(kept["values"], "8-bit"), (width, height), False)
        picture = _picture(entry, frame)
        if picture.values.dtype == np.uint8 and not picture.is_animated:
            write_cached("pictures", key, {"values": picture.values, "size": np.array(picture.size)})
        return picture
