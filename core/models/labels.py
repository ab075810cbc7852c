"""Matching the data's labels to the model's classes."""

from dataclasses import replace

import numpy as np

from core.base.errors import InputError
from core.data import limits
from core.data.dataset import Dataset
from core.data.labels import match_classes, numbered_names
from core.data.names import are_numbers, match_names, name_key
from core.models import imagenet
from core.models.classifier import Classifier

_CONVINCING_ACCURACY = 0.7
_CONVINCING_EXAMPLES_A_CLASS = 5
"""Round figures, far above what a wrong order reaches by chance."""


def _named(data: Dataset) -> dict[int, str]:
    """The name of each class number that the data has, or knows of."""
    assert data.y is not None
    return dict(enumerate(data.class_names)) or {int(number): str(number) for number in np.unique(data.y)}


def name_classes(model: Classifier, data: Dataset) -> tuple[Classifier, bool]:
    """A model with nameless classes under the data's names, and whether their order was a guess."""
    if data.y is None or model.has_class_names:
        return model, False
    names, classes = list(_named(data).values()), len(model.class_names)
    if len(names) != classes:
        return model, False
    if not are_numbers(names):
        return model.replace(class_names=names), True
    names = sorted(map(name_key, names), key=int)
    if tuple(names) == numbered_names(classes):
        return model, False
    note = f"The labels run from {names[0]} to {names[-1]}, and are matched to the outputs in order."
    return model.replace(class_names=names).noting(note), False


def reordered_classes(model: Classifier, predicted: np.ndarray, y: np.ndarray) -> Classifier | None:
    """The model with its classes renamed, if its predictions plainly follow the labels in another order."""
    from scipy.optimize import linear_sum_assignment

    classes = len(model.class_names)
    if len(y) < _CONVINCING_EXAMPLES_A_CLASS * classes or len(np.unique(y)) < classes:
        return None
    confusion = np.bincount(predicted * classes + y, minlength=classes**2).reshape(classes, classes)
    recall = confusion / confusion.sum(0)
    _, order = linear_sum_assignment(recall, maximize=True)
    accuracy = recall[np.arange(classes), order].mean()
    if accuracy < max(_CONVINCING_ACCURACY, recall.diagonal().mean() + 0.1):
        return None
    names = [model.class_names[number] for number in order]
    return model.replace(class_names=names).noting(
        "The model's file names no classes, and its outputs do not follow the data's order of them. "
        f"They were matched by its predictions, as: {', '.join(names):.300}."
    )


def match_labels(model: Classifier, data: Dataset) -> Dataset:
    """The data with the model's class numbers: by name, else by number, else in order. Failing those, unlabelled."""
    if data.y is None or data.class_names == model.class_names:
        return data
    names, classes = _named(data), len(model.class_names)
    found = dict(zip(names, _outputs_named(model, list(names.values())), strict=True))
    numbers = {label: number for label, number in found.items() if number is not None}
    missing = [label for label in names if label not in numbers]
    notes: tuple[str, ...] = ()
    if missing and len(names) == classes:
        numbers |= zip(missing, sorted(set(range(classes)) - set(numbers.values())), strict=False)
        pairs = limits.some([f"{names[label]} as {model.class_names[numbers[label]]}" for label in missing], 3)
        notes = (f"Labels that the model does not name were matched in order: {pairs}.",)
    elif missing and (len(names) > classes or are_numbers([names[missing[0]]])):
        raise InputError(
            f"{data.name} has {len(names):,} classes, such as {names[missing[0]]:.80}, that do not fit the "
            f"{classes:,} of {model.name}. Check that the two belong together."
        )
    elif missing:
        note = f"The model has no class named {names[missing[0]]:.80}, so the labels are not used."
        return replace(data, y=None, class_names=(), notes=(*data.notes, note))
    labels, positions = np.unique(data.y, return_inverse=True)
    y = np.array([numbers[label] for label in labels], dtype=np.int64)[positions]
    return replace(data, y=y, class_names=model.class_names, notes=data.notes + notes)


def _outputs_named(model: Classifier, names: list[str]) -> list[int | None]:
    found = match_classes(names, model.class_names)
    classes = len(model.class_names)
    if None not in found:
        return found
    if are_numbers(names):
        # Such as 0, 1, 2 for a model whose classes are named 1, 2, 3.
        by_number = match_names(names, numbered_names(classes))
        return found if None in by_number else by_number
    if model.class_names[0] != "tench" or not imagenet.looks_like_imagenet(model.input_shape, classes):
        return found
    synonyms: dict[str, int] = {}
    for number, (*words, synset) in enumerate(imagenet.spellings(classes)):
        synonyms |= dict.fromkeys(map(name_key, (*words, " ".join(words), synset, f"{synset} {words[0]}")), number)
    return [
        synonyms.get(name_key(name)) if number is None else number for name, number in zip(names, found, strict=True)
    ]
