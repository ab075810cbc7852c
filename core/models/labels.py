"""Matching the data's labels to the model's classes."""

import re
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from core.base.errors import InputError
from core.data.dataset import Dataset
from core.models import imagenet
from core.models.classifier import Classifier

_CONVINCING_ACCURACY = 0.7
_CONVINCING_EXAMPLES_A_CLASS = 5


def _key(name: str) -> str:
    """Folder names cannot hold every character, and people differ in case and spacing."""
    return str(int(name)) if _is_number(name) else re.sub(r"[\W_]+", "", name.casefold()) or name


def _is_number(name: str) -> bool:
    return re.fullmatch(r"-?[0-9]{1,9}", name) is not None


def _named(data: Dataset) -> dict[int, str]:
    """The name of each class number that the data has, or knows of."""
    assert data.y is not None
    return dict(enumerate(data.class_names)) or {int(number): str(number) for number in np.unique(data.y)}


def name_classes(model: Classifier, data: Dataset) -> bool:
    """Give a model with nameless classes the data's names. True if their order was a guess."""
    if data.y is None or model.has_class_names:
        return False
    names, classes = list(_named(data).values()), len(model.class_names)
    if not all(map(_is_number, names)):
        if len(names) == classes:
            model.class_names = tuple(names)
        return len(names) == classes
    numbers = sorted(map(int, names))
    if len(numbers) == classes and numbers != list(range(classes)):
        model.class_names = tuple(map(str, numbers))
        model.notes += (f"The labels run from {numbers[0]} to {numbers[-1]}, and are matched to the outputs in order.",)
    return False


def reorder_classes(model: Classifier, predicted: np.ndarray, y: np.ndarray) -> bool:
    """Rename the model's classes if its predictions plainly follow the labels in another order. True if so."""
    classes = len(model.class_names)
    if len(y) < _CONVINCING_EXAMPLES_A_CLASS * classes or len(np.unique(y)) < classes:
        return False
    confusion = np.bincount(predicted * classes + y, minlength=classes**2).reshape(classes, classes)
    recall = confusion / confusion.sum(0)
    _, order = linear_sum_assignment(recall, maximize=True)
    accuracy = recall[np.arange(classes), order].mean()
    if accuracy < max(_CONVINCING_ACCURACY, recall.diagonal().mean() + 0.1):
        return False
    model.class_names = tuple(model.class_names[number] for number in order)
    model.notes += (
        "The model's file names no classes, and its outputs do not follow the data's order of them. "
        f"They were matched by its predictions, as: {', '.join(model.class_names):.300}.",
    )
    return True


def match_labels(model: Classifier, data: Dataset) -> Dataset:
    """The data with the model's class numbers: by name, else by number, else in order. Failing those, unlabelled."""
    if data.y is None or data.class_names == model.class_names:
        return data
    names, classes = _named(data), len(model.class_names)
    known = _class_numbers(model)
    numbers = {label: known[_key(name)] for label, name in names.items() if _key(name) in known}
    missing = [label for label in names if label not in numbers]
    notes: tuple[str, ...] = ()
    if missing and all(_is_number(name) and 0 <= int(name) < classes for name in names.values()):
        numbers = {label: int(name) for label, name in names.items()}
    elif missing and len(names) == classes:
        numbers |= zip(missing, sorted(set(range(classes)) - set(numbers.values())), strict=False)
        pairs = ", ".join(f"{names[label]} as {model.class_names[numbers[label]]}" for label in missing[:3])
        notes = (f"Labels that the model does not name were matched in order: {pairs}{' …' * (len(missing) > 3)}.",)
    elif missing and (len(names) > classes or _is_number(names[missing[0]])):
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


def _class_numbers(model: Classifier) -> dict[str, int]:
    known: dict[str, int] = {}
    if model.class_names[0] == "tench" and imagenet.looks_like_imagenet(model.input_shape, len(model.class_names)):
        for number, (*names, synset) in enumerate(imagenet.spellings(len(model.class_names))):
            known |= dict.fromkeys(map(_key, (*names, "".join(names), synset, synset + names[0])), number)
    return known | {_key(name): number for number, name in enumerate(model.class_names)}
