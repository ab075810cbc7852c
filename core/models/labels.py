"""Matching the data's labels to the model's classes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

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
_CONVINCING_GAIN = 0.3
"""In the accuracy of the classes that move. Round figures, far above what a wrong order reaches by chance."""


def _named(data: Dataset) -> dict[int, str]:
    """The name of each class number that the data has, or knows of."""
    assert data.y is not None
    return dict(enumerate(data.class_names)) or {int(number): str(number) for number in np.unique(data.y)}


def with_classes(model: Classifier, given: Sequence[str]) -> Classifier:
    """The model under the user's names: all of them in order, or some as NAME=OUTPUT."""
    names = list(model.class_names)
    pairs = [[part.strip() for part in item.rpartition("=")[::2]] for item in given]
    outputs = _outputs_given([output for _, output in pairs], names)
    if all(name for name, _ in pairs) and None not in outputs:
        chosen = {output: name for (name, _), output in zip(pairs, outputs, strict=True)}
    elif len(given) == len(names) and not all(name and are_numbers([output]) for name, output in pairs):
        chosen = dict(enumerate(given))
    else:
        raise InputError(
            f"{model.name} has {len(names):,} outputs, numbered from 0. With --classes, name them all in order, "
            "or give some names with their outputs, as in cat=0,dog=1."
        )
    if len(set(chosen.values())) < len(given) or not all(chosen.values()):
        raise InputError("In --classes, each class needs a name and an output of its own.")
    return model.replace(class_names=_renamed(names, chosen))


def _outputs_given(outputs: list[str], names: list[str]) -> list[int | None]:
    """Each by its number, or else by the name that the model has for it."""
    by_number, by_name = match_names(outputs, numbered_names(len(names))), match_names(outputs, names)
    return [named if number is None else number for number, named in zip(by_number, by_name, strict=True)]


def _renamed(names: Sequence[str], chosen: Mapping[Any, str]) -> list[str]:
    """An output whose name has gone to another is left with its number."""
    taken = set(map(name_key, chosen.values()))
    return [
        chosen.get(output, f"output {output}" if name_key(name) in taken else name) for output, name in enumerate(names)
    ]


def name_classes(model: Classifier, data: Dataset) -> Classifier:
    """A model with nameless classes under the data's names, if there are as many."""
    if data.y is None or model.has_class_names or model.options.classes:
        return model
    names, classes = list(_named(data).values()), len(model.class_names)
    if len(names) != classes:
        return model
    if not are_numbers(names):
        return model.replace(class_names=names)
    names = sorted(map(name_key, names), key=int)
    if tuple(names) == numbered_names(classes):
        return model
    note = f"The labels run from {names[0]} to {names[-1]}, and are matched to the outputs in order."
    return model.replace(class_names=names).noting(note)


def order_is_open(model: Classifier, data: Dataset) -> bool:
    """Whether neither the file nor the user says which outputs the data's classes are."""
    names = list(_named(data).values())
    if model.options.classes or are_numbers(names) or len(names) > len(model.class_names):
        return False
    is_stranger = len(names) == len(model.class_names) and set(_outputs_named(model, names)) == {None}
    return is_stranger or not model.has_class_names


class Assignment(NamedTuple):
    """An output of its own for each label, so that the mean accuracy over classes is highest."""

    outputs: dict[int, int]
    accuracy: float
    is_convincing: bool


def assign_outputs(predicted: np.ndarray, y: np.ndarray) -> Assignment:
    from scipy.optimize import linear_sum_assignment

    labels, rows = np.unique(y, return_inverse=True)
    answers, columns = np.unique(predicted, return_inverse=True)
    confusion = np.zeros((len(labels), len(answers)))
    np.add.at(confusion, (rows, columns), 1)
    recall = confusion / confusion.sum(1, keepdims=True)
    rows, columns = linear_sum_assignment(recall, maximize=True)
    accuracy = float(recall[rows, columns].sum() / len(labels))
    halfway = (1 + 1 / len(labels)) / 2
    enough = 1 < len(labels) <= len(answers) and len(y) >= _CONVINCING_EXAMPLES_A_CLASS * len(labels)
    outputs = dict(zip(labels[rows].tolist(), answers[columns].tolist(), strict=True))
    return Assignment(outputs, accuracy, enough and accuracy >= min(_CONVINCING_ACCURACY, halfway))


def is_better_order(found: Assignment, predicted: np.ndarray, y: np.ndarray, present: np.ndarray) -> bool:
    """Whether the predictions plainly follow the labels y as `found`, and not as the `present` outputs."""
    if not found.is_convincing:
        return False
    wanted = np.array([found.outputs[label] for label in y.tolist()])
    moved = wanted != present
    if moved.sum() < _CONVINCING_EXAMPLES_A_CLASS * max(1, len(np.unique(y[moved]))):
        return False
    return (predicted == wanted)[moved].mean() - (predicted == present)[moved].mean() >= _CONVINCING_GAIN


def with_assignment(model: Classifier, found: Assignment, data: Dataset) -> Classifier:
    """The model with those outputs under the data's names."""
    names = _named(data)
    chosen = {output: names[label] for label, output in found.outputs.items()}
    if len(names) == len(model.class_names):
        spare = [output for output in range(len(names)) if output not in chosen]
        chosen |= zip(spare, (name for label, name in names.items() if label not in found.outputs), strict=True)
    pairs = ", ".join(f"{name}={output}" for output, name in sorted(chosen.items()))
    return model.replace(class_names=_renamed(model.class_names, chosen)).noting(
        "The model's file does not say which outputs the data's classes are. They were matched by its predictions, "
        f"as: {pairs:.300}. If that is wrong, set them with --classes."
    )


def swap_warning(found: Assignment, data: Dataset, predicted: np.ndarray, present: np.ndarray) -> str:
    """For a model whose own names, or the user's, seem to be in the wrong order. Only its owner can say."""
    assert data.y is not None
    names, before = _named(data), dict(zip(data.y.tolist(), present.tolist(), strict=True))
    # Labels that are numbers are matched by name only if all of them are.
    listed = [label for label in before if are_numbers([names[label]]) or found.outputs[label] != before[label]]
    pairs = ",".join(f"{names[label]}={found.outputs[label]}" for label in sorted(listed))
    wanted = np.array([found.outputs[label] for label in data.y.tolist()])
    return (
        f"The classes look swapped: the model gets {(predicted == present).mean():.0%} of {len(present):,} labelled "
        f"examples right, and would get {(predicted == wanted).mean():.0%} with --classes {pairs:.300}. "
        "Set that if it is what the outputs mean."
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
        note = (
            f"The model has no class named {names[missing[0]]:.80}, so the labels are not used. To use them, say "
            f"which output each class is, as in --classes {names[missing[0]]:.80}=0."
        )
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
