"""Which of a source's arrays are the examples, labels and masks, and how their axes are laid out."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from core.base.errors import InputError
from core.data import limits
from core.data.arrays.files import Stored
from core.data.corrections import CorrectedIndex
from core.data.dataset import Dataset
from core.data.images import depth, masks
from core.data.images.raw import RawImages
from core.data.labels import Labels, number_classes
from core.data.options import DataOptions
from core.data.parts import IN_ORDER

_ROLES = {
    "class_names": r"class names|classes|(label|target) names",
    "mask_names": r"mask names",
    "columns": r"columns|(feature|column) names",
    "masks": r"masks?",
    "groups": r"groups?",
    "y": r"y|(?<!soft )labels?|targets?|arr 1",
    "x": r"x|images?|imgs|data|features|inputs|arr 0",
}
ONE_AN_EXAMPLE = ("x", "y", "masks", "groups")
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
    index: CorrectedIndex | None = None
    stamp: Callable[[], str] = str
    """Gives a digest of the files."""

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
            arrays[place], keys[place] = Stored(array.shape, cache(array.read)), key
        if not any(role == "x" for role, _ in arrays):
            raise InputError(
                f"{name} has no array named x. It holds {limits.some(list(stored)) or 'nothing'}. "
                "Name the arrays x and y, or x_train, y_train, x_test and y_test."
            )
        return cls(name, arrays)

    def corrected(self, index: CorrectedIndex) -> "ArraySet":
        """Only the examples that the index lists, with its classes."""
        arrays = {place: array for place, array in self.arrays.items() if place[0] not in ONE_AN_EXAMPLE}
        for part, labels in index.numbered.items():
            if part not in self.parts:
                raise index.unknown(f"the part {part or 'without a name'}")
            x = self.examples(part)
            total = len(x) if self.is_table else len(self.images(part))
            if not 1 <= min(labels) <= max(labels) <= total:
                raise index.unknown(f"examples up to number {max(labels):,}")
            kept = np.array(list(labels)) - 1
            arrays["x", part] = Stored.of(x[kept] if len(x) == total else x)
            for role in ONE_AN_EXAMPLE[1:]:
                if (values := self.beside(role, part, total)) is not None:
                    arrays[role, part] = Stored.of(values[kept])
            if index.require_classes_for_all(labels.values()):
                arrays["y", part] = Stored.of(np.array(list(labels.values())))
        return replace(self, arrays=arrays, index=index)

    @property
    def parts(self) -> list[str]:
        return [part for part in IN_ORDER if ("x", part) in self.arrays]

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
        labelled = [each for each in self.parts if ("y", each) in self.arrays]
        labels = [self.arrays["y", each].read().ravel() for each in labelled]
        try:
            numbers, names = number_classes(labels, self.names("class_names"))
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from error
        return numbers[labelled.index(part)], names

    def rows(self, part: str) -> Dataset:
        x = self.examples(part)
        return self._with_labels(x.reshape(len(x), -1).astype(np.float32), part)

    def raw(self, part: str, options: DataOptions, limit: int | None, masked: bool) -> RawImages:
        """A part's images. Their masks are read only if `masked`."""
        x = self.images(part)
        data, storage = self._with_labels(x, part), depth.storage_of(x)
        # Bytes need no look at the other parts.
        arrays = [x] if storage == "8-bit" else [self.examples(each) for each in self.parts]
        extremes = depth.joined(depth.extremes_of(array, depth.storage_of(array)) for array in arrays)
        levels: masks.Levels = Counter()
        if masked and (own := self._masks(part)) is not None:
            data = replace(data, masks=_masks_like(own, x), mask_names=self.names("mask_names"))
            for values in (own if each == part else self._masks(each) for each in self.parts):
                levels.update({} if values is None else masks.levels_of(values))
        return RawImages(data.limited(limit), [storage], extremes, levels, options.pixel_range, self.has_alpha(part))

    def has_alpha(self, part: str) -> bool:
        """A fourth channel that is mostly opaque or clear is transparency, and not a band of a multispectral image."""
        x = self.images(part)
        return x.shape[1] == 4 and bool(np.isin(x[:, 3], (0, 1, 255)).mean() >= 0.5)

    def images(self, part: str) -> np.ndarray:
        return _channels_first(self.examples(part), ("y", part) not in self.arrays)

    def _masks(self, part: str) -> np.ndarray | None:
        """Segmentation sets often call their masks y."""
        y = self.arrays.get(("y", part))
        role = "y" if ("masks", part) not in self.arrays and y and len(y.shape) > 2 else "masks"
        if (role, part) not in self.arrays:
            return None
        values = self.beside(role, part, len(self.images(part)))
        return None if values is None else masks.whole_values(values)

    def _with_labels(self, x: np.ndarray, part: str) -> Dataset:
        y, class_names = self.labels(part, len(x)) or (None, ())
        groups = self.beside("groups", part, len(x))
        if groups is not None:
            groups = np.unique(groups, return_inverse=True)[1]
        return Dataset(x, y, groups=groups, class_names=class_names, columns=self.names("columns"), name=self.name)


def _channels_first(x: np.ndarray, single: bool) -> np.ndarray:
    if x.ndim == 3:
        x = x[None] if single and x.shape[2] in (3, 4) and min(x.shape[:2]) > 4 else x[:, None]
    return x.transpose(0, 3, 1, 2) if x.shape[1] not in (1, 3) and x.shape[3] <= min(4, x.shape[1]) else x


def _masks_like(values: np.ndarray, x: np.ndarray) -> np.ndarray:
    shape = (len(x), *x.shape[2:])
    if [side for side in values.shape if side > 1] != [side for side in shape if side > 1]:
        raise InputError(f"The masks have shape {values.shape}, but the images need {shape}.")
    return values.reshape(shape)
