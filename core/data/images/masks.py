"""Class numbers from masks as annotation tools save them."""

import numpy as np
from PIL import Image

from core.base.errors import InputError

IGNORE = 255
_TWO_TONES = "Masks were read as black (class 0) and white (class 1), with greys going to the nearer."
_COLOUR = 1 << 24
"""Added to a packed colour, to tell it from a grey level or a palette index."""


def mask_values(image: Image.Image) -> np.ndarray:
    """(H, W): a palette index, a grey level, or a packed colour for each pixel."""
    if image.mode in ("L", "P") or image.mode.startswith("I"):
        return np.asarray(image)
    rgba = np.asarray(image.convert("RGBA"))
    red, green, blue = (np.where(rgba[..., 3] > 127, rgba[..., band], 0) for band in range(3))
    is_grey = (red == green) & (green == blue)
    if is_grey.all():
        return red
    return np.where(is_grey, red, _COLOUR + (red.astype(np.int32) << 16) + (green.astype(np.int32) << 8) + blue)


def number_masks(values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Masks (N, H, W) as uint8 class numbers, decided over the whole set, and a note on how."""
    if values.dtype.kind == "f" and values.min() >= 0 and values.max() <= 1:
        return (values >= 0.5).astype(np.uint8), []
    if values.dtype.kind == "i":
        values = np.where(values < 0, np.uint8(IGNORE), values)
    levels = _levels(values)
    between = (levels > 0) & (levels < IGNORE)
    if levels[-1] <= IGNORE:
        # Smoothing and JPEG leave a thin fringe of many greys, light and dark, around the white regions.
        fringe = between.sum() > 16 and levels[between].max() > 230
        if levels[-1] > 1 and (fringe or not between.any()):
            return (values > 127).astype(np.uint8), [_TWO_TONES] if fringe else []
        if levels[between].max(initial=0) <= 32 + 2 * len(levels):
            return values.astype(np.uint8), ["Mask pixels of 255 are ignored."] if levels[-1] == IGNORE else []
        # A few small masks show only some greys of their fringe, each on a handful of pixels.
        white = np.count_nonzero(values == IGNORE)
        if between.sum() > 2 and np.count_nonzero(values) - white < between.sum() * max(white / 50, 3):
            return (values > 127).astype(np.uint8), [_TWO_TONES]
    if len(levels) >= IGNORE:
        raise InputError(
            f"The masks hold {len(levels):,} different colours. Save them as PNG, with one colour a class."
        )
    note = f"The masks' {len(levels)} colours were numbered as classes, greys first and darkest first."
    return np.searchsorted(levels, values).astype(np.uint8), [note]


def _levels(values: np.ndarray) -> np.ndarray:
    """The distinct values, found a few masks at a time so that no sorted copy of the set is made."""
    return np.unique(np.concatenate([np.unique(values[start : start + 64]) for start in range(0, len(values), 64)]))
