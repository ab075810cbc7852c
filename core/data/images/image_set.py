"""Image files, decoded once each at the size that is wanted."""

import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image

from core.base.errors import InputError
from core.data import limits
from core.data.dataset import Dataset
from core.data.entries import Entry
from core.data.images import pixels
from core.data.images.layout import Example
from core.data.images.masks import mask_values, number_masks
from core.data.labels import choose, number_classes
from core.data.options import DataOptions, Part
from core.data.parts import choose_part

_SURVEYED = 64
_THREADED_PIXELS = 100 * 100
"""Smaller images spend their time in Python, where threads only get in each other's way."""


@dataclass(frozen=True)
class ImageSet:
    name: str
    examples: list[Example]
    notes: list[str]

    @property
    def parts(self) -> set[str]:
        return {example.part for example in self.examples}

    def dataset(self, options: DataOptions, wanted: Part | None, frame: pixels.Frame, limit: int | None) -> Dataset:
        part, part_notes = choose_part(self.name, self.parts, wanted)
        members = np.flatnonzero([example.part == part for example in self.examples])
        y, class_names = self._labels(members) if options.image_labels == "auto" else (None, ())
        kept = choose(len(members), limit, y)
        chosen = [self.examples[position] for position in members[kept]]
        sizes, channels = self._survey()
        frame = frame.settle(sizes, channels, len(chosen))
        mask_names = self._mask_names()
        masked = any(example.mask is not None for example in self.examples)

        read = partial(_read, frame=frame, mask_names=mask_names, masked=masked)
        if np.prod(sizes, axis=1).mean() < _THREADED_PIXELS:
            decoded = list(map(read, chosen))
        else:
            with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as threads:
                decoded = list(threads.map(read, chosen))
        pictures, drawn, originals = zip(*decoded, strict=True)

        x, channel_notes = pixels.with_channels(pixels.stack(pictures), frame.channels)
        masks = np.stack(drawn) if masked else None
        masks, mask_notes = (masks, []) if masks is None or mask_names else number_masks(masks)
        resized = pixels.resizing_note(any(size != frame.size for size in originals), frame)
        # An image of no stated group is a group by itself.
        groups = [example.group or f"/{example.image.name}" for example in chosen]
        return Dataset(
            x,
            None if y is None else y[kept],
            masks,
            np.unique(groups, return_inverse=True)[1] if any(example.group for example in chosen) else None,
            class_names=class_names,
            mask_names=mask_names,
            names=tuple(example.image.name for example in chosen),
            name=self.name,
            notes=(*part_notes, *self.notes, *resized, *channel_notes, *mask_notes),
        ).drawn_from(len(members), kept)

    def _labels(self, members: np.ndarray) -> tuple[np.ndarray | None, tuple[str, ...]]:
        """All parts are numbered together, so that a class has one number even if a part lacks some."""
        labelled = np.array([example.label is not None for example in self.examples])
        if not labelled[members].any():
            return None, ()
        if not labelled[members].all():
            raise InputError(f"{self.examples[members[labelled[members].argmin()]].image.name} has no class.")
        codes, names = number_classes([example.label for example in self.examples if example.label is not None])
        return codes[(labelled.cumsum() - 1)[members]], names

    def _survey(self) -> tuple[list[pixels.Size], int]:
        """The sizes of a few images from all parts, so that the parts and any `limit` share one size."""
        sizes, channels = [], 1
        for example in self.examples[:: -(-len(self.examples) // _SURVEYED)]:
            # Pillow warns of a huge image just before it is refused in plainer words.
            with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
                image = pixels.open_image(example.image)
            sizes.append(pixels.upright_size(image))
            channels = max(channels, min(3, len(image.getbands())))
        return sizes, channels

    def _mask_names(self) -> tuple[str, ...]:
        annotations = [e.mask for e in self.examples if e.mask is not None and not isinstance(e.mask, Entry)]
        if not annotations:
            return ()
        from core.data.images.labelme import class_names

        return class_names(annotations)


def _read(
    example: Example, frame: pixels.Frame, mask_names: tuple[str, ...], masked: bool
) -> tuple[np.ndarray, np.ndarray | None, pixels.Size]:
    """An example's picture, its mask, and the size that it had."""
    name = example.image.name
    image = pixels.open_image(example.image)
    with limits.reading(name, "an image"):
        size = pixels.upright_size(image)
        picture = pixels.decode(image, frame)
    if example.mask is None:
        return picture, np.zeros(picture.shape[:2], np.uint8) if masked else None, size
    with limits.reading(f"The mask of {name}", "an image"):
        if isinstance(example.mask, Entry):
            mask = pixels.upright(pixels.open_image(example.mask))
        else:
            mask = example.mask.draw(name, size, mask_names)
        if mask.size != size:
            raise InputError(f"{name} has {pixels.describe(size)}, but its mask has {pixels.describe(mask.size)}.")
        return picture, mask_values(pixels.resize(mask, frame, nearest=True)), size
