"""Three classes in a plane, some of them mislabelled: small enough to teach and to see at once.

Its numbers serve the lesson's pictures alone. No analysis uses them.
"""

from dataclasses import dataclass

import numpy as np
import torch

from core.augmentation.labels import Teaching, plant_wrong_labels
from core.data.splits import assign_folds
from core.training.loop import Schedule, train
from core.training.networks import Blueprint, build_network

CLASSES, POINTS, FOLDS = 3, 210, 5
AXIS = np.linspace(-1, 1, 60)
_SCHEDULE = Schedule(epochs=80, batch_size=POINTS, learning_rate=0.05)


def _grid(axis: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)


def _true_class(points: np.ndarray) -> np.ndarray:
    """Three equal sectors around the origin."""
    return (np.arctan2(points[:, 1], points[:, 0]) % (2 * np.pi) * CLASSES / (2 * np.pi)).astype(np.int64)


def _features(points: np.ndarray) -> torch.Tensor:
    """Closeness to each node of a grid. They let a tiny network memorise single points, as a large one does."""
    distances = torch.cdist(torch.tensor(points).float(), torch.tensor(_grid(np.linspace(-1, 1, 9))).float())
    return torch.exp(-((distances / 0.3) ** 2))


def _learn(points: np.ndarray, labels: np.ndarray, asked: np.ndarray, schedule: Schedule = _SCHEDULE) -> np.ndarray:
    """The probabilities at `asked` of a network trained on these points."""
    x, y = _features(points), torch.tensor(labels)
    network = build_network(Blueprint(architecture="mlp", input_shape=(x.shape[1],), classes=CLASSES, width=32))
    train(network, len(x), lambda drawn: (x[drawn], y[drawn]), schedule, seed=0)
    return network(_features(asked)).softmax(1).detach().numpy()


@dataclass(frozen=True)
class Toy:
    points: np.ndarray
    wrong: np.ndarray
    teaching: Teaching

    @classmethod
    def with_wrong_labels(cls, share: float) -> "Toy":
        points, everyone = np.random.default_rng(0).uniform(-1, 1, (POINTS, 2)), np.arange(POINTS)
        given = plant_wrong_labels(_true_class(points), everyone, share, CLASSES, seed=0)
        folds = assign_folds(everyone, FOLDS, seed=0, kinds=given)
        # Networks learn the pattern before the exceptions, so teachers stop early.
        brief = Schedule(epochs=10, batch_size=POINTS, learning_rate=0.025)
        said = np.stack([_learn(points[folds != fold], given[folds != fold], points, brief) for fold in range(FOLDS)])
        return cls(points, given != _true_class(points), Teaching(given, said[folds, everyone], said.mean(0), everyone))

    def train_student(self, labels: np.ndarray) -> tuple[np.ndarray, float]:
        """The class that a student of these labels gives each place on AXIS × AXIS, and the share that is wrong."""
        places = _grid(AXIS)
        predicted = _learn(self.points, labels, places).argmax(1)
        return predicted.reshape(len(AXIS), len(AXIS)), float(np.mean(predicted != _true_class(places)))
