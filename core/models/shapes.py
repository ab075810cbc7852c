"""Working out what a network takes, from what its file declares and what the data look like."""

import math
from typing import NamedTuple

from core.base.errors import InputError
from core.models import limits

Shape = tuple[int, ...]
Declared = tuple[int | None, ...]
"""One input's shape as a file gives it, without the batch axis. None marks a free size."""

_CHANNELS = (1, 3, 4)


class Intake(NamedTuple):
    shape: Shape
    """What the user supplies: (C, H, W) or (D,)."""
    fed: Shape
    """What the network receives."""
    channels_last: bool = False


def spell(shape: Declared) -> str:
    return "×".join(str(size or "any") for size in shape)


def find_intake(declared: Declared, given: Shape | None, data: Shape | None) -> Intake:
    """The file's sizes are binding; then come the shape `given` by the user, and the shape of the `data`."""
    if given and len(given) not in (1, 3):
        raise InputError("input-shape must be channels,height,width for images, or one number for a table.")
    example = given or data
    if len(declared) not in (1, 2, 3):
        raise InputError(f"The model takes inputs of shape {spell(declared)}, which are neither images nor rows.")
    is_flat = sum(size != 1 for size in declared) <= 1 or (example is not None and len(example) == 1)
    intake = _flat(declared, example) if is_flat else _image(declared, example)
    if given and intake.shape != given:
        raise InputError(f"input-shape is {spell(given)}, but the model's file declares {spell(declared)}.")
    limits.require_within(math.prod(intake.shape), limits.INPUT_VALUES, "values in one input")
    return intake


def _filled(declared: Declared, example: Declared | None) -> Shape:
    sizes = [size or other for size, other in zip(declared, example or declared, strict=True)]
    if not all(sizes):
        raise InputError(
            "The model's file does not give its input size. Supply data with it, or the shape: --input-shape 3,32,32."
        )
    return tuple(size for size in sizes if size)


def _image(declared: Declared, example: Shape | None) -> Intake:
    if len(declared) == 2:
        sides = _filled(declared, example and example[1:])
        return Intake((1, *sides), sides)
    if declared[2] in _CHANNELS and declared[0] not in _CHANNELS:
        shape = _filled((declared[2], *declared[:2]), example)
        return Intake(shape, (*shape[1:], shape[0]), channels_last=True)
    shape = _filled(declared, example)
    return Intake(shape, shape)


def _flat(declared: Declared, example: Shape | None) -> Intake:
    """A vector is a row of a table, or an image that has been flattened."""
    fed = _filled(declared, example and (math.prod(example),) * len(declared))
    size = math.prod(fed)
    if example and math.prod(example) == size:
        return Intake(example, fed)
    squares = [
        (channels, side, side) for channels in (1, 3) if channels * (side := math.isqrt(size // channels)) ** 2 == size
    ]
    # With no example to go by, a square is taken for an image from the size of MNIST's upwards.
    if squares and (len(example) == 3 if example else size >= 28 * 28):
        return Intake(squares[0], fed)
    return Intake((size,), fed)
