"""Which of a source's arrays are the examples, labels and masks, and how their axes are laid out."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np

from core.base.errors import InputError
from core.data import limits
from core.data.arrays.files import Stored
from core.data.dataset import Dataset
from core.data.images import pixels
from core.data.images.masks import number_masks
from core.data.labels import Labels, number_classes
from core.data.options import DataOptions, Part
from core.data.parts import choose_part

_ROLES = {
    "class_names": r"class names|classes|(label|target) names",
    "mask_names": r"mask names",
    "columns": r"columns|(feature|column) names",
    "masks": r"masks?",
    "groups": r"groups?",
    "y": r"y|(?<!soft )labels?|targets?|arr 1",
    "x": r"x|images?|imgs|data|features|inputs|arr 0",
}
_PARTS = {"train": r"train(ing)?", "test": r"test(ing)?|t10k", "val": r"val(id(ation)?)?"}


def _first_named(patterns: dict[str, str], key: str) -> str:
    """The first pattern that is a word of the key. A name inside a file counts for more than the file's name."""
    for text in reversed(key.rsplit(" ", 1)):
        words = re.sub(r"[\W_]+", " ", re.sub(r"(?i)^([xy])(?=train|test|val)|(?<=[a-z])(?=(?-i:[XY])$)", r"\1 ", text))
        for name, pattern in patterns.items():
            if re.search(rf"\b({pattern})\b", words, re.IGNORECASE):
                return name
    return ""


@dataclass(frozen=True)
class ArraySet:
    name: str
    arrays: dict[tuple[str, str], Stored]
    """By role and part. The part is "" for an array that belongs to none."""

    @classmethod
    def sort_out(cls, name: str, stored: dict[str, Stored]) -> "ArraySet":
        arrays: dict[tuple[str, str], Stored] = {}
        keys: dict[tuple[str, str], str] = {}
        for key, array in sorted(stored.items(), key=lambda item: len(item[0])):
            place = ("x" if len(stored) == 1 else _first_named(_ROLES, key), _first_named(_PARTS, key))
            if place in keys and keys[place].lower() == "_".join(filter(None, place)):
                continue  # Beside x, an array such as x_mean is something else.
            if place[0] and place in keys:
                raise InputError(f"{name} holds both {keys[place]} and {key}, and only one can be used. Remove one.")
            arrays[place], keys[place] = array, key
        if not any(role == "x" for role, _ in arrays):
            raise InputError(
                f"{name} has no array named x. It holds {limits.some(list(stored)) or 'nothing'}. "
                "Name the arrays x and y, or x_train, y_train, x_test and y_test."
            )
        return cls(name, arrays)

    @property
    def parts(self) -> list[str]:
        return [part for part in ("train", "", "test", "val") if ("x", part) in self.arrays]

    @property
    def is_table(self) -> bool:
        return len(self.arrays["x", self.parts[0]].shape) <= 2

    def names(self, role: str) -> tuple[str, ...]:
        stored = self.arrays.get((role, ""))
        return () if stored is None else tuple(stored.read().astype(str).ravel().tolist())

    def examples(self, part: str) -> np.ndarray:
        x = self.arrays["x", part].read()
        if x.dtype.kind not in "biuf" or not 1 <= x.ndim <= 4 or not x.size:
            raise InputError(
                f"{self.name} holds an array of {x.dtype} with shape {x.shape}. "
                "It must hold numbers: rows (N, D), or images (N, H, W), (N, H, W, C) or (N, C, H, W)."
            )
        return x

    def beside(self, role: str, part: str, total: int) -> np.ndarray | None:
        """The array that has one item for each of `total` examples."""
        if (role, part) not in self.arrays:
            return None
        array = np.atleast_1d(self.arrays[role, part].read())
        if role != "masks" and array.size == total:
            return array.ravel()
        if len(array) != total:
            what = "labels" if role == "y" else role
            raise InputError(f"{self.name} has {limits.count(total, 'example')} but {len(array):,} {what}.")
        return array

    def labels(self, part: str, total: int) -> Labels | None:
        y = self.beside("y", part, total)
        if y is None or y.ndim > 2:
            return None
        if y.ndim == 2:
            if y.dtype.kind not in "biuf" or not np.allclose(y.sum(axis=1), 1, atol=1e-3):
                raise InputError(f"The labels of {self.name} have shape {y.shape}. Give one class for each example.")
            return y.argmax(axis=1), self.names("class_names")
        # All parts are numbered together, so that a class has one number even if a part lacks some.
        others = [self.arrays.get(("y", other)) for other in self.parts if other != part]
        codes, names = number_classes(np.concatenate([y, *(other.read().ravel() for other in others if other)]))
        names = names or self.names("class_names")
        if names and codes.max() >= len(names):
            raise InputError(f"{self.name} has a label {codes.max()} but only {len(names)} class names.")
        return codes[:total], names

    def dataset(self, options: DataOptions, wanted: Part | None) -> Dataset:
        part, notes = choose_part(self.name, self.parts, wanted)
        x = self.examples(part)
        if self.is_table:
            x = x.reshape(len(x), -1).astype(np.float32)
        else:
            x = _on_white(pixels.unit_range(_channels_first(x, ("y", part) not in self.arrays), options.pixel_range))
        y, class_names = self.labels(part, len(x)) or (None, ())
        # Segmentation sets often call their masks y.
        masks = self.beside("masks" if y is not None or ("masks", part) in self.arrays else "y", part, len(x))
        groups = self.beside("groups", part, len(x))
        if masks is not None:
            masks, mask_notes = number_masks(_masks_like(masks, x))
            notes += mask_notes
        return Dataset(
            x,
            y,
            masks,
            None if groups is None else np.unique(groups, return_inverse=True)[1],
            class_names=class_names,
            mask_names=self.names("mask_names"),
            columns=self.names("columns"),
            name=self.name,
            notes=tuple(notes),
        )


def _channels_first(x: np.ndarray, single: bool) -> np.ndarray:
    if x.ndim == 3:
        x = x[None] if single and x.shape[2] in (3, 4) and min(x.shape[:2]) > 4 else x[:, None]
    return x.transpose(0, 3, 1, 2) if x.shape[1] not in (1, 3) and x.shape[3] <= min(4, x.shape[1]) else x


def _on_white(x: np.ndarray) -> np.ndarray:
    """A fourth channel that is mostly opaque or clear is transparency, and not a band of a multispectral image."""
    white = 255 if x.dtype == np.uint8 else 1
    if x.shape[1] != 4 or np.isin(x[:, 3], (0, white)).mean() < 0.5:
        return x
    blended = white - (white - x[:, :3]) * (x[:, 3:] / np.float32(white))
    return blended.round().astype(np.uint8) if x.dtype == np.uint8 else blended


def _masks_like(masks: np.ndarray, x: np.ndarray) -> np.ndarray:
    shape = (len(x), *x.shape[2:])
    if [side for side in masks.shape if side > 1] != [side for side in shape if side > 1]:
        raise InputError(f"The masks have shape {masks.shape}, but the images need {shape}.")
    return masks.reshape(shape)


def framed(data: Dataset, frame: pixels.Frame) -> Dataset:
    """Images that are in memory already, at the size and with the channels that are wanted."""
    size = (data.shape[2], data.shape[1])
    frame = frame.settle([size], data.shape[0], len(data))
    if frame.size != size:
        masks = None if data.masks is None else pixels.resize_planes(data.masks, frame, nearest=True)
        data = replace(data, x=pixels.resize_planes(data.x, frame), masks=masks)
        data = data.noting(*pixels.resizing_note(True, frame))
    x, notes = pixels.with_channels(data.x, frame.channels)
    return replace(data, x=np.require(x, requirements=["C", "W"])).noting(*notes)


def rows_as(data: Dataset, shape: tuple[int, ...] | None, options: DataOptions) -> Dataset:
    """Rows checked against the input that a model wants. Rows of pixels become images."""
    if shape is None or data.shape == shape:
        return data
    if data.shape[0] != math.prod(shape):
        wanted = f"{shape[0]} numbers a row" if len(shape) == 1 else f"images of {' × '.join(map(str, shape))} values"
        raise InputError(
            f"The model takes {wanted}, but {data.name} has {limits.count(data.shape[0], 'column')} of numbers"
            + (f": {limits.some(data.columns)}" if data.columns else "")
            + ". Choose the columns with --label, --ignore-columns and --number-columns."
        )
    x = pixels.unit_range(data.x, options.pixel_range).reshape(-1, *shape)
    return replace(data, x=x, columns=()).noting("Each row was read as an image, channel by channel and line by line.")
