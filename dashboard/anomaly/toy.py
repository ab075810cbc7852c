"""The engine's networks on data with two features, where everything that they do can be drawn.

Its numbers serve the lesson's pictures alone. No analysis uses them.
"""

from typing import NamedTuple

import numpy as np
import torch

from core.anomaly.hyperparameters import Hyperparameters
from core.anomaly.networks import DenseMemAAE
from core.anomaly.thresholds import threshold_for
from core.anomaly.training import train
from core.base.progress import SILENT
from core.base.seeds import borrowed_global_seed

EDGE = 2.0
AXIS = np.linspace(-EDGE, EDGE, 81, dtype=np.float32)


class Reconstruction(NamedTuple):
    rebuilt: np.ndarray
    """(2,)."""
    error: float
    weights: np.ndarray
    """ŵ, (N,). Empty without a memory."""


def normal_points(count: int, seed: int) -> np.ndarray:
    """(count, 2): three groups along an arch, with gaps between them."""
    generator = np.random.default_rng(seed)
    across = generator.choice([-1.3, 0, 1.3], count) + generator.normal(0, 0.11, count)
    points = np.stack([across, 0.6 - 0.55 * across**2], 1)
    return (points + generator.normal(0, 0.06, points.shape)).astype(np.float32)


class Toy:
    """A MemAAE with so many slots. With none, a plain autoencoder that squeezes each point through one number."""

    def __init__(self, slots: int) -> None:
        hyper = Hyperparameters(
            shape=(2,),
            paper=False,
            views=("range",),
            widths=(32, 2 if slots else 1),
            slots=slots,
            temperature=0.2,
            anchor=4.0,
            steps=50 if slots else 300,
            batch_size=64,
            learning_rate=1e-2 if slots else 3e-2,
            adversarial_every=4 if slots else 0,
            adversarial_rate=0.02,
        )
        self.points = normal_points(300, seed=0)
        x = torch.from_numpy(self.points)
        with borrowed_global_seed(1):
            self.network = DenseMemAAE(hyper)
            self.network.views.fit(x)
            self.network.remember(x)
            train(self.network, x, SILENT)
        self.network.requires_grad_(False)
        self.slots = self.network.decoded_slots().numpy() if slots else np.empty((0, 2))
        self.threshold = threshold_for(self._errors(normal_points(500, seed=1)), 0.01)
        self.errors = self._errors(np.stack(np.meshgrid(AXIS, AXIS), -1).reshape(-1, 2)).reshape(len(AXIS), -1)
        """Over the grid of AXIS, with the second feature down the rows."""

    def reconstruct(self, point: tuple[float, float]) -> Reconstruction:
        x = np.array([point], np.float32)
        rebuilt, weights = self._rebuild(x)
        return Reconstruction(rebuilt[0], float(self._errors(x)[0]), weights[0])

    def _errors(self, x: np.ndarray) -> np.ndarray:
        return np.square(x - self._rebuild(x)[0]).mean(1)

    def _rebuild(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        done = self.network(self.network.present(torch.from_numpy(x)))
        weights = np.empty((len(x), 0)) if done.weights is None else done.weights[0].numpy()
        return self.network.views.invert(done.rebuilt)[0].numpy(), weights
