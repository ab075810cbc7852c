"""How often a model is right, on which classes, and what it takes them for. Reading that needs no PyTorch."""

import copy
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from core.base.errors import InputError
from core.base.progress import SILENT, Progress
from core.base.records import Array, Record
from core.base.settings import Device
from core.base.shares import share_interval
from core.data.dataset import Dataset

if TYPE_CHECKING:
    from core.models.classifier import Classifier

_BLOCK_VALUES = 2**23


class ClassAccuracy(NamedTuple):
    name: str
    examples: int
    accuracy: float
    interval: tuple[float, float]
    taken_for: str | None
    """Its commonest wrong answer."""


class Accuracy(Record):
    class_names: list[str]
    labels: Array
    predicted: Array
    """(N,) each, in the model's class numbers."""

    @property
    def right(self) -> np.ndarray:
        return self.labels == self.predicted

    @property
    def share(self) -> float:
        return float(self.right.mean())

    @property
    def interval(self) -> tuple[float, float]:
        return share_interval(self.right)

    @property
    def commonest_share(self) -> float:
        """What always giving the commonest answer would score."""
        return float(np.bincount(self.labels).max() / len(self.labels))

    def by_class(self) -> list[ClassAccuracy]:
        """For the classes that the data has."""
        rows = []
        for label in np.unique(self.labels):
            answers = self.predicted[self.labels == label]
            right = answers == label
            taken_for = None if right.all() else self.class_names[np.bincount(answers[~right]).argmax()]
            rows.append(
                ClassAccuracy(
                    self.class_names[label], len(right), float(right.mean()), share_interval(right), taken_for
                )
            )
        return rows

    def confusion(self) -> tuple[list[str], np.ndarray]:
        """The K classes that occur as labels or answers, and counts (K, K) with a row for each true class."""
        classes, (rows, columns) = np.unique([self.labels, self.predicted], return_inverse=True)
        counts = np.zeros((len(classes),) * 2, np.int64)
        np.add.at(counts, (rows, columns), 1)
        return [self.class_names[number] for number in classes], counts


def measure_accuracy(model: "Classifier", data: Dataset, device: Device, progress: Progress = SILENT) -> Accuracy:
    """Of a pair from `load_pair`, with labels."""
    from core.base.devices import choose_device, true_float32

    assert data.y is not None
    model, rows, answers = copy.deepcopy(model).to(choose_device(device)), max(1, _BLOCK_VALUES // data.x[0].size), []
    with true_float32():
        for first in range(0, len(data), rows):
            progress(first / len(data))
            logits = model.logits(data.take(slice(first, first + rows)).tensor())
            if not logits.isfinite().all():
                raise InputError(f"{model.name} gives NaN or infinite outputs on {data.name}.")
            answers.append(logits.argmax(1).numpy())
    return Accuracy(class_names=list(model.class_names), labels=data.y, predicted=np.concatenate(answers))
