"""The true classes, which an ownership test needs for every example."""

import numpy as np

from core.base.errors import InputError
from core.data.dataset import Dataset
from core.data.labels import numbered_names


def labels_of(data: Dataset) -> np.ndarray:
    if data.y is None:
        raise InputError(
            f"{data.name} has no labels, and an ownership test needs the true class of every example. "
            "Use a folder for each class, an array named y, or --label COLUMN."
        )
    return data.y


def class_names_of(*sets: Dataset) -> tuple[str, ...]:
    """The first set's class names, or else the class numbers as text."""
    return sets[0].class_names or numbered_names(max(labels_of(data).max() for data in sets) + 1)
