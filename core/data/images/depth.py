"""Which values are black and white. That is decided for a whole run, and never for one picture."""

import math
from collections.abc import Iterable

import numpy as np

from core.base.errors import InputError
from core.data.reading import PixelRanges, Storage

Extremes = dict[Storage, tuple[float, float]]
"""The lowest and the highest value among the pixels that are stored in each way."""

_SELF_EVIDENT = ((0, 1), (0, 255))
_SLACK = 0.01
"""Interpolation and rounding overshoot black and white by up to about this share of the range."""
_REMEDY = "give black and white, as in --pixel-range=-1,1."


def storage_of(x: np.ndarray) -> Storage:
    if x.dtype == np.uint8:
        return "8-bit"
    return "deep" if x.dtype.kind in "iu" and x.itemsize == 2 else "float"


def extremes_of(x: np.ndarray, storage: Storage) -> Extremes:
    if storage == "8-bit":
        return {storage: (0, 255)}
    low, high = float(x.min()), float(x.max())
    if not math.isfinite(low + high):
        raise InputError("The images hold NaN or infinite pixels.")
    return {storage: (low, high)}


def joined(several: Iterable[Extremes]) -> Extremes:
    joint: Extremes = {}
    for extremes in several:
        for storage, (low, high) in extremes.items():
            lowest, highest = joint.get(storage, (low, high))
            joint[storage] = min(low, lowest), max(high, highest)
    return joint


def settle_ranges(sources: list[tuple[Extremes, tuple[float, ...]]], settled: PixelRanges) -> PixelRanges:
    """From each source's extremes and the range that the user stated for it, if any."""
    ranges = dict(settled)
    for extremes, stated in sources:
        for storage in extremes:
            if _applies(stated, storage):
                ranges.setdefault(storage, (stated[0], stated[1]))
    for storage, ends in joined(extremes for extremes, _ in sources).items():
        if storage not in ranges:
            guess = _usual_range(storage, *ends)
            if storage == "deep" or guess not in _SELF_EVIDENT:
                ranges[storage] = guess
    return ranges


def scaled(
    x: np.ndarray, storage: Storage, extremes: Extremes, stated: tuple[float, ...], settled: PixelRanges
) -> tuple[np.ndarray, list[str]]:
    """Pixels as uint8, or as float32 in [0, 1], and notes on anything but the usual."""
    low, high = extremes[storage]
    notes = []
    if _applies(stated, storage):
        black, white = stated
        if storage != "8-bit" and not _within(low, high, black, white):
            raise InputError(
                f"The pixels run from {low:.4g} to {high:.4g}, which is not within {black:g} to {white:g}."
            )
    else:
        black, white = settled.get(storage) or _usual_range(storage, low, high)
        if (black, white) not in (*_SELF_EVIDENT, (0, 65535)):
            notes.append(f"Pixels were read with {black:g} as black and {white:g} as white. --pixel-range sets that.")
        if not _within(low, high, black, white):
            notes.append(_clipping_note(x, low, high, black, white))
    if (black, white) == (0, 255):
        whole = x if x.dtype == np.uint8 else x.clip(0, 255).astype(np.uint8)
        if whole is x or np.array_equal(whole, x):
            return whole, notes
    return ((x.astype(np.float32) - black) / (white - black)).clip(0, 1), notes


def _applies(stated: tuple[float, ...], storage: Storage) -> bool:
    """A range for a camera's frames says nothing about the ordinary pictures beside them."""
    return bool(stated) and (storage != "8-bit" or (stated[0] >= 0 and stated[1] <= 255))


def _within(low: float, high: float, black: float, white: float) -> bool:
    slack = _SLACK * (white - black)
    return black - slack <= low and high <= white + slack


def _usual_range(storage: Storage, low: float, high: float) -> tuple[float, float]:
    """0 to 1, 0 to 255, or the least of a camera's depths that holds every pixel: 10, 12, 14, 16 bits and so on."""
    if _within(low, high, 0, 1):
        return 0, 1
    bits = 8
    while not _within(0, high, 0, 2**bits - 1):
        bits += 2
    # Floats that stop far short of 255, or go a little past it, are more likely rescaled than dark.
    is_rescaled = storage == "float" and (high < 16 or (bits > 8 and high < 512))
    if is_rescaled or not _within(low, high, 0, 2**bits - 1):
        raise InputError(
            f"The pixels run from {low:.4g} to {high:.4g}, which is not 0 to 1 or 0 to 255. "
            f"Save the images without normalising them, or {_REMEDY}"
        )
    return 0, 2**bits - 1


def _clipping_note(x: np.ndarray, low: float, high: float, black: float, white: float) -> str:
    """A glare may pass white. Where most pixels do, the files are on another scale."""
    fact = f"The pixels run from {low:.4g} to {high:.4g}, but earlier images were read from {black:g} to {white:g}."
    if ((x < black) | (x > white)).mean() > 0.5:
        raise InputError(f"{fact} If these are on another scale, {_REMEDY}")
    return f"{fact} Those beyond count as black or white."
