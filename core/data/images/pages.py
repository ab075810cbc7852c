"""TIFF files that hold a stack of frames. Each page is an image."""

from dataclasses import replace

from PIL import Image, ImageSequence

from core.base.errors import InputError
from core.data import limits
from core.data.entries import Entry, in_memory
from core.data.images.layout import Example
from core.data.images.pixels import Page

_TIFF = (".tif", ".tiff")
_MOST_PAGES = 10_000
"""Pillow finds a page by walking past all those before it."""
_SUBFILE_TYPE, _REDUCED = 254, 1
"""The tag, and its flag, that mark a page as a thumbnail or a level of a pyramid."""


def with_pages(examples: list[Example]) -> tuple[list[Example], list[str]]:
    """An example for each page, and a note."""
    paged, stacks = [], []
    for example in examples:
        pages = _pages(example.image)
        if len(pages) == 1:
            paged.append(example)
            continue
        masks = _pages(example.mask) if isinstance(example.mask, Entry) else [example.mask] * len(pages)
        if len(masks) != len(pages):
            raise InputError(f"{example.image.name} has {len(pages)} pages, but its mask has {len(masks)}.")
        stacks.append(example.image.name)
        for number, page in enumerate(pages):
            paged.append(replace(example, image=page, mask=masks[number]))
    return paged, [f"Each page was read as an image, in {limits.some(stacks)}."] if stacks else []


def _pages(entry: Entry) -> list[Entry]:
    if entry.suffix not in _TIFF:
        return [entry]
    with limits.reading(entry.name, "an image"), entry.open() as stream:
        try:
            image = Image.open(stream, formats=["TIFF"])
        except (Image.UnidentifiedImageError, Image.DecompressionBombError):
            return [entry]  # Decoding it will say what is wrong, if anything is.
        first_size, numbers = image.size, []
        for number, page in enumerate(ImageSequence.Iterator(image)):
            limits.check(entry.name, number, _MOST_PAGES, "pages")
            is_thumbnail = page.getexif().get(_SUBFILE_TYPE, 0) & _REDUCED or 2 * page.width <= first_size[0] + 1
            if number == 0 or not is_thumbnail:
                numbers.append(number)
    if len(numbers) == 1:
        return [entry]
    held = in_memory(entry)
    return [Page(f"{entry.name}, page {number + 1}", held.open, number) for number in numbers]
