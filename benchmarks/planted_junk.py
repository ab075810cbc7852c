"""A copy of a folder of photographs, with known junk and copies planted in it."""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter


def _blurred(image: Image.Image, random: np.random.Generator) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(random.uniform(0.01, 0.03) * max(image.size)))


def _dark(image: Image.Image, random: np.random.Generator) -> Image.Image:
    return ImageEnhance.Brightness(image).enhance(random.uniform(0.05, 0.3))


def _blank(image: Image.Image, random: np.random.Generator) -> Image.Image:
    colour = [np.zeros(3), np.full(3, 255), random.uniform(0, 255, 3)][random.integers(3)]
    noise = random.normal(0, random.choice([0, 3]), (image.height, image.width, 1))
    return Image.fromarray((colour + noise).clip(0, 255).astype(np.uint8)).convert(image.mode)


def _resized(image: Image.Image, random: np.random.Generator) -> Image.Image:
    scale = random.choice([0.5, 0.75, 1.5])
    return image.resize((round(scale * image.width), round(scale * image.height)))


_SPOILERS: dict[str, Callable] = {"blurred": _blurred, "dark": _dark, "blank": _blank}


def plant(photos: list[Path], strangers: list[Path], folder: Path, each: int, seed: int) -> dict[str, str]:
    """Fill `folder` from photographs that lie in folders by class. Returns each changed file's kind, by its name.

    Junk takes the place of a photograph. A copy lies beside its photograph, whose kind is then "original".
    """
    random = np.random.default_rng(seed)
    names = [f"{photo.parent.name}/{photo.name}" for photo in photos]
    for photo, name in zip(photos, names, strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(photo, folder / name)
    kinds = {}
    planted = [kind for kind in (*_SPOILERS, "off-topic", "resized", "re-saved") for _ in range(each)]
    unused = [strangers[position] for position in random.permutation(len(strangers))]
    for kind, position in zip(planted, random.permutation(len(photos)), strict=False):
        name, quality = names[position], 90
        image: Image.Image = Image.open(photos[position])
        if kind in _SPOILERS:
            image = _SPOILERS[kind](image, random)
        elif kind == "off-topic":
            image = Image.open(unused.pop()).convert(image.mode).resize(image.size)
        else:
            kinds[name], name = "original", f"{name}-copy.jpg"
            if kind == "resized":
                image = _resized(image, random)
            else:
                quality = int(random.integers(30, 76))
        image.save(folder / name, "JPEG", quality=quality)
        kinds[name] = kind
    return kinds
