"""Colour files of 16 bits a channel. Pillow keeps only the high byte of each value, so 12-bit frames would be black."""

import sys

from PIL import Image

_OTHER_ORDER = {"16B": "16L", "16L": "16B", "16N": "16B" if sys.byteorder == "little" else "16L"}


def is_deep_colour(image: Image.Image) -> bool:
    """Known only until the image is decoded."""
    tiles = getattr(image, "tile", [])
    return image.mode == "RGB" and any(_raw_mode(tile.args).partition(";")[2] in _OTHER_ORDER for tile in tiles[:1])


def as_low_bytes(image: Image.Image) -> Image.Image:
    """Told that the bytes lie in the other order, Pillow keeps the low ones instead."""
    tiles = []
    for tile in image.tile:  # type: ignore[attr-defined]
        channels, _, order = _raw_mode(tile.args).partition(";")
        swapped = f"{channels};{_OTHER_ORDER[order]}"
        tiles.append(tile._replace(args=swapped if isinstance(tile.args, str) else (swapped, *tile.args[1:])))
    image.tile = tiles  # type: ignore[attr-defined]
    return image


def _raw_mode(arguments: object) -> str:
    return str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)
