"""ImageNet's class names, from the lists that timm ships."""

import functools
from typing import Any

from core.models.shapes import Shape

_SETS = {1000: "imagenet-1k", 11821: "imagenet-12k", 21841: "imagenet-22k", 21843: "imagenet-21k-goog"}
_SMALLEST_SIDE = 96


def looks_like_imagenet(input_shape: Shape, classes: int) -> bool:
    return classes in _SETS and len(input_shape) == 3 and input_shape[0] == 3 and input_shape[1] >= _SMALLEST_SIDE


@functools.cache
def spellings(classes: int) -> list[list[str]]:
    """For each class, its names and then its synset: ["tench", "Tinca tinca", "n01440764"]."""
    from timm.data import ImageNetInfo

    info: Any = ImageNetInfo(_SETS[classes])
    return [[*info.label_name_to_description(synset).split(", "), synset] for synset in info.label_names()]
