"""Pictures as a viewer shows them, brought to one size and number of channels."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import ExifTags, Image, ImageOps

from core.base.errors import InputError
from core.data import limits
from core.data.crop import Crop, Size
from core.data.entries import Entry
from core.data.images.deep_colour import as_low_bytes, is_deep_colour
from core.data.images.depth import Extremes, extremes_of
from core.data.reading import Storage

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
"""Pillow hands some other formats to outside programs, which must never see an upload."""
_MIXED_SIZE_SIDE = 512
"""The largest side that any method trains at."""
_LONGEST = 64
"""How many times the frame's size a resized image may be before it is cropped. A round limit on memory."""
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
"""ITU-R BT.601, as in Pillow."""


@dataclass(frozen=True)
class Frame:
    """What the caller wants of images. Whatever is None follows the images themselves."""

    size: Size | None = None
    channels: int | None = None
    crop: Crop | None = None
    """Without it the whole image is stretched."""
    max_side: int | None = None
    values: int | None = None
    """For a model that takes a flat vector, its length."""
    photograph_pixels: int | None = None
    """As in `Needs`."""

    def settle(self, sizes: Sequence[Size], channels: int, total: int) -> "Frame":
        """The frame for `total` images, of which some have these sizes and this many channels."""
        width, height = (int(side) for side in np.median(sizes, axis=0))
        if self.values is not None:
            return self._flat((width, height), channels)
        if self.size is not None:
            limits.check("The set of images", total * channels * math.prod(self.size), limits.DECODED_BYTES, "values")
            return self
        longest = self.max_side or (_MIXED_SIZE_SIDE if len(set(sizes)) > 1 else math.inf)
        if self.photograph_pixels and channels in (1, 3) and max(width, height) > longest:
            # One panorama among them must not flatten the frame for all the rest.
            width, height = np.minimum(np.max(sizes, axis=0), (3 * width, 3 * height)).tolist()
            longest = max(width, height) * math.sqrt(self.photograph_pixels / (width * height))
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


@dataclass(frozen=True, slots=True)
class Page(Entry):
    """One page of a TIFF file."""

    number: int


def describe(size: Size) -> str:
    return f"{size[0]} × {size[1]} pixels"


def open_image(entry: Entry) -> Image.Image:
    """An image whose pixels are not decoded yet."""
    with limits.reading(entry.name, "an image"):
        try:
            image = Image.open(io.BytesIO(entry.read()), formats=_FORMATS)
            if isinstance(entry, Page):
                image.seek(entry.number)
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


def storage_in(image: Image.Image) -> Storage:
    if image.mode == "F":
        return "float"
    return "deep" if image.mode.startswith("I") or is_deep_colour(image) else "8-bit"


def decode(image: Image.Image, entry: Entry, frame: Frame) -> tuple[np.ndarray, Extremes]:
    """(H, W) or (H, W, 3) at the frame's size: uint8, or the file's own values as float32 if it is deeper."""
    assert frame.size is not None
    storage = storage_in(image)
    if storage == "8-bit":
        # A JPEG decodes much faster at a half, a quarter or an eighth. Twice the final size keeps the resizing smooth.
        # A model with a crop of its own is given the very pixels that its makers' code would give it.
        if frame.crop is None:
            image.draft(None, (2 * max(frame.size),) * 2)
        picture = np.asarray(resize(_grey_or_colour(upright(image)), frame))
        return picture, extremes_of(picture, storage)
    if is_deep_colour(image):
        high, low = (np.asarray(upright(half), np.float32) for half in (image, as_low_bytes(open_image(entry))))
        planes = (256 * high + low).transpose(2, 0, 1)[:3]
    else:
        planes = np.asarray(upright(image), np.float32)[None]
    resized = np.stack([np.asarray(resize(Image.fromarray(plane), frame)) for plane in planes], -1)
    return resized[..., 0] if len(planes) == 1 else resized, extremes_of(planes, storage)


def resize(image: Image.Image, frame: Frame, nearest: bool = False) -> Image.Image:
    assert frame.size is not None
    if image.size == frame.size:
        return image
    if frame.crop is None:
        return image.resize(frame.size, Image.Resampling.NEAREST if nearest else Image.Resampling.BILINEAR)
    crop = frame.crop
    method = Image.Resampling["NEAREST" if nearest else crop.interpolation.upper()]
    resized = crop.resized(image.size, frame.size)
    left, top = crop.corner(resized, frame.size)
    if math.prod(resized) > _LONGEST * math.prod(frame.size) and min(left, top) >= 0:
        across, down = image.width / resized[0], image.height / resized[1]
        right, bottom = left + frame.size[0], top + frame.size[1]
        box = (left * across, top * down, min(image.width, right * across), min(image.height, bottom * down))
        return image.resize(frame.size, method, box)
    fill = crop.fill * (3 // len(crop.fill)) if image.mode == "RGB" else crop.fill[0]
    canvas = Image.new(image.mode, frame.size, fill if image.mode in ("RGB", "L") and not nearest else 0)
    in_pytorch = crop.library == "pytorch" and image.mode in ("RGB", "L") and method.name in ("BILINEAR", "BICUBIC")
    whole = _resized_by_pytorch(image, resized, crop) if in_pytorch else image.resize(resized, method)
    canvas.paste(whole, (-left, -top))
    return canvas


def _resized_by_pytorch(image: Image.Image, size: Size, crop: Crop) -> Image.Image:
    """Only a model that is already loaded asks for this, so previews still do without PyTorch."""
    import torch

    planes = torch.from_numpy(np.atleast_3d(np.array(image)))[None].permute(0, 3, 1, 2)
    resized = torch.nn.functional.interpolate(planes, size[::-1], mode=crop.interpolation, antialias=True)
    return Image.fromarray(resized[0].permute(1, 2, 0).squeeze(2).numpy())


def is_grey(image: Image.Image) -> bool:
    if image.mode == "P":
        palette = np.reshape(image.getpalette() or [], (-1, 3))
        return bool((palette == palette[:, :1]).all())
    return image.mode in ("1", "L", "LA", "F") or image.mode.startswith("I")


def _grey_or_colour(image: Image.Image) -> Image.Image:
    mode = "L" if is_grey(image) else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)


def stack(pictures: Sequence[np.ndarray]) -> np.ndarray:
    """(N, C, H, W) from pictures of one size. It is colour if any is, and float32 if any is."""
    channels = 3 if any(picture.ndim == 3 for picture in pictures) else 1
    deep = any(picture.dtype != np.uint8 for picture in pictures)
    x = np.empty((len(pictures), channels, *pictures[0].shape[:2]), np.float32 if deep else np.uint8)
    for slot, picture in zip(x, pictures, strict=True):
        slot[:] = picture.transpose(2, 0, 1) if picture.ndim == 3 else picture
    return x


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
    how = "resized and centre-cropped" if frame.crop and frame.crop.cuts else "resized"
    return [f"Images were {how} to {describe(frame.size)}."] if resized else []


def is_resizing_note(note: str) -> bool:
    return note.startswith("Images were resized")
