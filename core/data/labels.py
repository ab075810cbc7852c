"""Class numbers from labels as people write them, one numbering for several sets, and a limit that sees each class."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from core.base.errors import InputError
from core.data.names import are_numbers, match_names, name_key, usual_spellings

Labels = tuple[np.ndarray, tuple[str, ...]]
"""Class numbers (N,), int64, and a name for each number unless the labels were class numbers already."""

_FEW_CLASSES = 20
"""A small set may show only two or three of this many classes. A round figure."""


def number_classes(parts: Sequence[Any], declared: Sequence[str] = ()) -> tuple[list[np.ndarray], tuple[str, ...]]:
    """The labels of a source's parts, numbered together: in the `declared` order, or else sorted as torchvision does.

    Numbers that count from 0 stand for themselves. Others, such as 1, 2, 3 or 2019, 2020, are names like any other.
    """
    named = [_spelled(labels) for labels in parts]
    names = joint_classes([own for _, own in named])
    if declared and None not in match_classes(names, declared):
        names = tuple(declared)
    elif declared and are_numbers(names) and len(names) == len(declared):
        # Such as 1, 2, 3 beside three names.
        return [_renumbered(codes, own, names) for codes, own in named], tuple(declared)
    elif declared and are_numbers(names):
        raise InputError(f"There is a label {names[-1]} but only {len(declared)} class names.")
    elif are_numbers(names) and _count_from_zero([int(name) for name in names]):
        return [np.array(own, np.int64)[codes] for codes, own in named], ()
    elif not are_numbers(names):
        names = tuple(sorted(names))
    return [_renumbered(codes, own, names) for codes, own in named], names


def match_classes(names: Sequence[str], known: Sequence[str]) -> list[int | None]:
    """The position of each class among the known ones: by name, or else as a number that counts through them."""
    found = match_names(names, known)
    if None in found and are_numbers(names) and not are_numbers(known):
        numbers = [int(name_key(name)) for name in names]
        if all(0 <= number < len(known) for number in numbers):
            return list(numbers)
    return found


def joint_classes(sets: Sequence[Sequence[str]], settled: Sequence[str] = ()) -> tuple[str, ...]:
    """The classes of several sets, each once: the `settled` ones, and then the others as they are met."""
    joint = list(settled)
    # Names go first, since another set's numbers may count through them.
    for names in sorted(sets, key=are_numbers):
        joint += [name for name, position in zip(names, match_classes(names, joint), strict=True) if position is None]
    if not settled and are_numbers(joint):
        joint.sort(key=lambda name: int(name_key(name)))
    return tuple(joint)


def align_classes(sets: Sequence[Labels], settled: Sequence[str] = ()) -> tuple[list[np.ndarray], tuple[str, ...]]:
    """Several sets' class numbers under one numbering, and its names. A number that no example has gets no class."""
    named = [(y, names) if names else _spelled(y) for y, names in sets]
    joint = joint_classes([names for _, names in named], settled)
    renumbered = [_renumbered(codes, names, joint) for codes, names in named]
    return renumbered, () if joint == numbered_names(len(joint)) else joint


def numbered_names(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


def choose(total: int, limit: int | None, y: np.ndarray | None) -> np.ndarray | slice:
    """The first `limit` examples; or evenly spaced ones if they are in order of class, so that each class is seen."""
    if limit is None or limit >= total:
        return slice(None)
    if y is not None and 0 < np.count_nonzero(np.diff(y)) < len(np.unique(y)) < total:
        return np.arange(limit) * total // limit
    return slice(limit)


def _spelled(labels: Any) -> Labels:
    """Each label's position among the distinct ones, and those as text, in one spelling each."""
    distinct, codes, counts = np.unique(np.asarray(labels), return_inverse=True, return_counts=True)
    if distinct.dtype.kind not in "SUO":
        if not np.isfinite(distinct).all() or (distinct % 1 != 0).any():
            raise InputError("The labels hold fractions or missing values. Classes must be whole numbers or names.")
        return codes, tuple(map(str, distinct.astype(np.int64)))
    texts = [label.decode(errors="replace") if isinstance(label, bytes) else str(label) for label in distinct]
    texts = list(map(name_key, texts)) if are_numbers(texts) else usual_spellings(texts, counts.tolist())
    names, positions = np.unique(np.array(texts, object), return_inverse=True)
    return positions[codes], tuple(names)


def _renumbered(codes: np.ndarray, names: Sequence[str], joint: Sequence[str]) -> np.ndarray:
    if tuple(names) == tuple(joint):
        return codes.astype(np.int64)
    return np.array(match_classes(names, joint), np.int64)[codes]


def _count_from_zero(numbers: list[int]) -> bool:
    """Whether sorted labels are positions among a model's outputs. A small set may lack some, as 3 and 7 of digits."""
    is_run_from_above_zero = len(numbers) > 1 and numbers[0] > 0 and numbers[-1] - numbers[0] == len(numbers) - 1
    return numbers[0] >= 0 and numbers[-1] < max(_FEW_CLASSES, 2 * len(numbers)) and not is_run_from_above_zero
