"""Class numbers from masks as annotation tools save them."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from PIL import Image

from core.base.errors import InputError
from core.data.reading import MaskReading

IGNORE = 255
Levels: TypeAlias = Counter[int]
"""How many pixels have each grey level, palette index or packed colour."""

_COLOUR = 1 << 24
"""Added to a packed colour, to tell it from a grey level or a palette index."""
_FRINGE_GREYS, _LIGHT = 16, 230
"""Smoothed edges show more greys than this, some of them this light. Judgements, not tuned."""


@dataclass(frozen=True)
class MaskValues:
    """One mask, before its values are given a meaning."""

    values: np.ndarray
    levels: Levels
    """Of the mask at its own size, since resizing can lose a small class."""
    palette: np.ndarray | None = None
    """(256,) packed colours, if the values are indices."""

    def as_colours(self) -> "MaskValues":
        if self.palette is None:
            return self
        levels: Levels = Counter()
        for index, count in self.levels.items():
            levels[int(self.palette[index])] += count
        return MaskValues(self.palette[self.values], levels)


def mask_values(image: Image.Image) -> np.ndarray:
    """(H, W): a palette index, a grey level, or a packed colour for each pixel."""
    if image.mode in ("L", "P") or image.mode.startswith("I"):
        return np.asarray(image)
    if image.mode == "F":
        return whole_values(np.asarray(image))
    rgba = np.asarray(image.convert("RGBA"))
    return _packed(np.where(rgba[..., 3:] > 127, rgba[..., :3], 0))


def palette_of(image: Image.Image) -> np.ndarray | None:
    if image.mode != "P":
        return None
    return _packed(np.resize(np.array(image.getpalette() or [0], np.uint8), (256, 3)))


def needs_colours(masks: list[MaskValues]) -> bool:
    """Indices are class numbers, unless each file has a palette of its own, or other files hold the colours."""
    indexed = [(mask.palette, mask.levels) for mask in masks if mask.palette is not None]
    pairs = {(index, int(palette[index])) for palette, levels in indexed for index in levels}
    has_colours = any(max(mask.levels) >= _COLOUR for mask in masks)
    return has_colours or len(pairs) > len(dict(pairs))


def whole_values(masks: np.ndarray) -> np.ndarray:
    """An array of masks, with shares rounded to 0 and 1, and negative numbers marked to be ignored."""
    if masks.dtype.kind == "f" and masks.min() >= 0 and masks.max() <= 1:
        return (masks >= 0.5).astype(np.uint8)
    if masks.dtype.kind in "if":
        return np.where(masks >= 0, masks, np.uint8(IGNORE)).astype(np.int32)
    return masks.astype(np.uint8) if masks.dtype == bool else masks


def levels_of(values: np.ndarray) -> Levels:
    """Counted a part at a time, so that no sorted copy of a whole set is made."""
    levels: Levels = Counter()
    flat = values.ravel()
    for start in range(0, len(flat), 2**20):
        part = flat[start : start + 2**20]
        if part.dtype == np.uint8:
            counts = np.bincount(part)
            distinct = np.flatnonzero(counts)
            counts = counts[distinct]
        else:
            distinct, counts = np.unique(part, return_counts=True)
        levels.update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
    return levels


def settle_masks(sources: list[Levels], settled: MaskReading | None) -> MaskReading:
    """What the values mean, from the masks of all parts of all sources. New colours follow the settled ones."""
    if settled is None:
        levels: Levels = sum(sources, Counter())
        # Beside masks of 0 and 1, those of 0 and 255 say the same.
        is_binary = all(set(own) <= {0, 1} or set(own) <= {0, IGNORE} for own in sources)
        settled = MaskReading(kind="two-tones" if is_binary else _kind(levels))
    if settled.kind != "colours":
        return settled
    colours = (*settled.colours, *sorted(set().union(*sources) - set(settled.colours)))
    if len(colours) >= IGNORE:
        raise InputError(
            f"The masks hold {len(colours):,} different colours. Save them as PNG, with one colour a class."
        )
    return MaskReading(kind="colours", colours=colours)


def number_masks(values: np.ndarray, levels: Levels, settled: MaskReading) -> tuple[np.ndarray, list[str]]:
    """Masks (N, H, W) as uint8 class numbers, and a note on how. `levels` are those of their whole source."""
    if settled.kind == "colours":
        order = np.argsort(settled.colours)
        numbers = order.astype(np.uint8)[np.searchsorted(np.sort(settled.colours), values)]
        return numbers, [f"The masks' {len(order)} colours were numbered as classes, greys first and darkest first."]
    kind = _kind(levels)
    if kind == "colours" and (settled.kind == "numbers" or max(levels) > IGNORE):
        meaning = "class numbers" if settled.kind == "numbers" else "black and white"
        raise InputError(f"These masks hold colours, but the earlier ones hold {meaning}. Save them in the same way.")
    if settled.kind == "numbers" or kind == "numbers":
        return values.astype(np.uint8), ["Mask pixels of 255 are ignored."] if IGNORE in levels else []
    note = "Masks were read as black (class 0) and white (class 1), with greys going to the nearer."
    return (values > 127).astype(np.uint8), [note] if set(levels) - {0, IGNORE} else []


def saved_values(masks: np.ndarray, settled: MaskReading | None) -> np.ndarray:
    """Class numbers back as the values that stood for them."""
    if settled is None or settled.kind == "numbers" or masks.max() >= max(2, len(settled.colours)):
        return masks
    return np.array(settled.colours or (0, IGNORE), np.int32)[masks]


def _kind(levels: Levels) -> Literal["numbers", "two-tones", "colours"]:
    if max(levels) > IGNORE:
        return "colours"
    greys = [level for level in levels if 0 < level < IGNORE]
    if not greys:
        return "two-tones" if IGNORE in levels else "numbers"
    # Smoothing and JPEG leave a thin fringe of many greys, light and dark, around the white regions.
    if len(greys) > _FRINGE_GREYS and max(greys) > _LIGHT:
        return "two-tones"
    # Class numbers stay low, even where a set lacks most of its classes.
    if max(greys) <= 32 + 2 * len(levels):
        return "numbers"
    # A few small masks show only some greys of their fringe, each on a handful of pixels.
    is_thin = sum(levels[grey] for grey in greys) < len(greys) * max(levels[IGNORE] / 50, 3)
    return "two-tones" if len(greys) > 2 and is_thin else "colours"


def _packed(colours: np.ndarray) -> np.ndarray:
    """(..., 3) to (...): a grey's level, or one number for a colour."""
    red, green, blue = (colours[..., band] for band in range(3))
    is_grey = (red == green) & (green == blue)
    if is_grey.all():
        return red
    return np.where(is_grey, red, _COLOUR + (red.astype(np.int32) << 16) + (green.astype(np.int32) << 8) + blue)
