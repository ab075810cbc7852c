"""Pictures as a viewer shows them, brought to one size and number of channels."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import ExifTags, Image, ImageOps

from core.base.errors import InputError
from core.data import limits
from core.data.entries import Entry
from core.data.images.levels import as_floats

Size = tuple[int, int]
"""Width and height, in Pillow's order."""

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
"""Pillow hands some other formats to outside programs, which must never see an upload."""
_MIXED_SIZE_SIDE = 512
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(frozen=True)
class Frame:
    """What the caller wants of images. Whatever is None follows the images themselves."""

    size: Size | None = None
    channels: int | None = None
    crop: float | None = None
    """The share of the shorter side that a centre crop keeps. Without it the whole image is stretched."""
    max_side: int | None = None
    values: int | None = None
    """For a model that takes a flat vector, its length."""

    def settle(self, sizes: Sequence[Size], channels: int, total: int) -> "Frame":
        """The frame for `total` images, of which some have these sizes and this many channels."""
        width, height = (int(side) for side in np.median(sizes, axis=0))
        if self.values is not None:
            return self._flat((width, height), channels)
        if self.size is not None:
            limits.check("The set of images", total * channels * math.prod(self.size), limits.DECODED_BYTES, "values")
            return self
        longest = self.max_side or (_MIXED_SIZE_SIDE if len(set(sizes)) > 1 else math.inf)
        # Half the room, since the pictures are held twice while they are stacked.
        room = limits.DECODED_BYTES / (2 * total * channels * width * height)
        scale = min(1, longest / max(width, height), math.sqrt(room))
        return Frame((max(1, round(width * scale)), max(1, round(height * scale))), self.channels)

    def _flat(self, size: Size, channels: int) -> "Frame":
        assert self.values is not None
        side, colour_side = math.isqrt(self.values), math.isqrt(self.values // 3)
        for option, depth in (size, channels), (size, 1), (size, 3), ((side, side), 1), ((colour_side,) * 2, 3):
            if math.prod(option) * depth == self.values:
                return Frame(option, depth)
        raise InputError(f"The model takes rows of {self.values} numbers, but the data are images of {describe(size)}.")


def describe(size: Size) -> str:
    return f"{size[0]} × {size[1]} pixels"


def open_image(entry: Entry) -> Image.Image:
    """An image whose pixels are not decoded yet."""
    with limits.reading(entry.name, "an image"):
        try:
            image = Image.open(io.BytesIO(entry.read()), formats=_FORMATS)
        except Image.DecompressionBombError:
            raise InputError(f"{entry.name} is too large: the limit is {limits.IMAGE_PIXELS:,} pixels.") from None
    limits.check(entry.name, image.width * image.height, limits.IMAGE_PIXELS, "pixels")
    return image


def orientation(image: Image.Image) -> int:
    """The EXIF code for how the camera was held: 1 is upright, and 5 to 8 are on a side."""
    return image.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in image.info else 1


def upright_size(image: Image.Image) -> Size:
    return (image.height, image.width) if orientation(image) >= 5 else image.size


def upright(image: Image.Image) -> Image.Image:
    if orientation(image) != 1:
        ImageOps.exif_transpose(image, in_place=True)
    return image


def decode(image: Image.Image, frame: Frame) -> np.ndarray:
    """(H, W) or (H, W, 3) at the frame's size: uint8, or float32 in [0, 1] if the file has more than 8 bits."""
    assert frame.size is not None
    # A JPEG decodes much faster at a half, a quarter or an eighth. Twice the final size keeps the resizing smooth.
    enough = math.ceil(2 * max(frame.size) / (frame.crop or 1))
    image.draft(None, (enough, enough))
    return np.asarray(resize(_grey_or_colour(upright(image)), frame))


def resize(image: Image.Image, frame: Frame, nearest: bool = False) -> Image.Image:
    assert frame.size is not None
    if image.size == frame.size:
        return image
    if frame.crop is None:
        return image.resize(frame.size, Image.Resampling.NEAREST if nearest else Image.Resampling.BILINEAR)
    scale = min(frame.crop, 1) * min(image.width / frame.size[0], image.height / frame.size[1])
    left, top = (max(0, (whole - scale * side) / 2) for whole, side in zip(image.size, frame.size, strict=True))
    box = (left, top, image.width - left, image.height - top)
    return image.resize(frame.size, Image.Resampling.NEAREST if nearest else Image.Resampling.BICUBIC, box)


def _grey_or_colour(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):
        return Image.fromarray(np.asarray(image, np.float32) / 65535)
    if image.mode == "F":
        return Image.fromarray(unit_range(np.asarray(image)))
    palette = np.reshape(image.getpalette() or [], (-1, 3)) if image.mode == "P" else None
    is_grey = image.mode in ("1", "L", "LA") or (palette is not None and (palette == palette[:, :1]).all())
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    mode = "L" if is_grey else "RGB"
    return image if image.mode == mode else image.convert(mode)


def stack(pictures: Sequence[np.ndarray]) -> np.ndarray:
    """(N, C, H, W) from pictures of one size. It is colour if any is, and float32 if any is."""
    channels = 3 if any(picture.ndim == 3 for picture in pictures) else 1
    deep = any(picture.dtype != np.uint8 for picture in pictures)
    x = np.empty((len(pictures), channels, *pictures[0].shape[:2]), np.float32 if deep else np.uint8)
    for slot, picture in zip(x, pictures, strict=True):
        planes = picture.transpose(2, 0, 1) if picture.ndim == 3 else picture
        slot[:] = as_floats(planes) if deep else planes
    return x.clip(0, 1, out=x) if deep else x


def with_channels(x: np.ndarray, channels: int | None) -> tuple[np.ndarray, list[str]]:
    """Images (N, C, H, W) with as many channels as are wanted, and a note if that changed them."""
    if channels in (None, x.shape[1]):
        return x, []
    if (x.shape[1], channels) == (1, 3):
        return x.repeat(3, axis=1), ["Grey images were repeated over three colour channels."]
    if (x.shape[1], channels) == (3, 1):
        grey = np.einsum("nchw,c->nhw", x, _LUMA)[:, None]
        grey = grey.round().astype(np.uint8) if x.dtype == np.uint8 else grey.clip(0, 1)
        return grey, ["Colour images were turned grey."]
    raise InputError(f"The images have {limits.count(x.shape[1], 'channel')}, but {channels} are needed.")


def resize_planes(planes: np.ndarray, frame: Frame, nearest: bool = False) -> np.ndarray:
    """Resize the last two axes of an array."""
    flat = planes.reshape(-1, *planes.shape[-2:])
    resized = np.stack([np.asarray(resize(Image.fromarray(plane), frame, nearest)) for plane in flat])
    resized = resized.reshape(*planes.shape[:-2], *resized.shape[-2:])
    return resized if resized.dtype == np.uint8 else resized.clip(0, 1)


def resizing_note(resized: bool, frame: Frame) -> list[str]:
    assert frame.size is not None
    how = "resized" if frame.crop is None else "resized and centre-cropped"
    return [f"Images were {how} to {describe(frame.size)}."] if resized else []


def unit_range(x: np.ndarray, ends: tuple[float, ...] = ()) -> np.ndarray:
    """Pixels as uint8, or as float32 in [0, 1]. `ends` are the values of black and white, if the user gave them."""
    if x.dtype == np.uint8 and not ends:
        return x
    low, high = float(x.min()), float(x.max())
    if not math.isfinite(low + high):
        raise InputError("The images hold NaN or infinite pixels.")
    # Interpolation and rounding overshoot white a little.
    usual = 1 if high <= 1.01 else 65535 if x.dtype.kind in "iu" and high > 255 else 255
    black, white = ends or (0, usual)
    slack = (white - black) / 100
    # Floats that stop far short of 255 are more likely rescaled than a whole set of nearly black pictures.
    if low < black - slack or high > white + slack or (not ends and x.dtype.kind == "f" and 1.01 < high < 16):
        raise InputError(
            f"The pixels run from {low:.4g} to {high:.4g}, which is not "
            + (f"within {black:g} to {white:g}." if ends else "0 to 1 or 0 to 255.")
            + " Save the images without normalising them, or give black and white, as in --pixel-range=-1,1."
        )
    if (black, white) == (0, 255) and np.array_equal(whole := x.clip(0, 255).astype(np.uint8), x):
        return whole
    return ((x.astype(np.float32) - black) / (white - black)).clip(0, 1)
