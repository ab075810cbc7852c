"""Hashes that recognise an example whatever file it comes from."""

import hashlib

import numpy as np

from core.base.errors import InputError
from core.data.dataset import Dataset
from core.data.images.levels import as_bytes


def content_hashes(data: Dataset) -> np.ndarray:
    """A SHA-256 of each example's values, as hexadecimal text (N,). Pixels count as 8-bit, and rows as float32."""

    def canonical(values: np.ndarray) -> bytes:
        if not data.is_images:
            return (values.astype("<f4") + 0).tobytes()  # Adding zero turns −0.0 into 0.0.
        return as_bytes(values).tobytes()

    return np.array([hashlib.sha256(canonical(values)).hexdigest() for values in data.x])


def labels_of(data: Dataset) -> np.ndarray:
    if data.y is None:
        raise InputError(
            f"{data.name} has no labels, and an ownership test needs the true class of every example. "
            "Use a folder for each class, an array named y, or --label COLUMN."
        )
    return data.y


def class_names_of(*sets: Dataset) -> tuple[str, ...]:
    """The first set's class names, or else the class numbers as text."""
    return sets[0].class_names or tuple(map(str, range(max(labels_of(data).max() for data in sets) + 1)))
