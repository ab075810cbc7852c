"""What all the pieces of one comparison share: the checked data, its split, and how networks are trained on it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from core.augmentation.config import AugmentConfig
from core.augmentation.regions import Batch, jitter
from core.base.devices import choose_device
from core.base.progress import Progress
from core.data.reading import UNSETTLED, Reading
from core.models.classifier import Classifier
from core.training.loop import Schedule, reduced_precision, train
from core.training.networks import Blueprint, build_network

Augment = Callable[[Tensor, Tensor], Batch]
"""Images (B, C, H, W) in [0, 1] and their positions (B,) -> the images and soft labels to train on."""

Weights = dict[str, np.ndarray]
MOST_WEIGHT = 5
"""The cap on a class's weight in a segmenter's loss. A round number, with no recorded tuning."""
WIDER_COST = 2.5
"""Roughly how much longer the small network takes to train at twice its usual width."""


def weights_of(network: nn.Module) -> Weights:
    return {name: value.cpu().contiguous().numpy() for name, value in network.state_dict().items()}


def load_weights(network: nn.Module, weights: Weights) -> None:
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})


def unit(images: Tensor) -> Tensor:
    """Images stay as bytes until a batch needs them."""
    return images.float().div_(255) if images.dtype == torch.uint8 else images


@dataclass(frozen=True)
class Experiment:
    config: AugmentConfig
    images: np.ndarray
    """(N, C, H, W): the user's images in their order, followed by those of a separate test set."""
    labels: np.ndarray
    """(N,) or (N, H, W), with any planted wrong labels."""
    planted: np.ndarray
    """(N,): which labels were made wrong on purpose."""
    groups: np.ndarray | None
    own: int
    """How many of the images are not from a separate test set."""
    training: np.ndarray
    testing: np.ndarray
    """Positions. No network trains on those in `testing`."""
    class_names: tuple[str, ...]
    mean: tuple[float, ...]
    std: tuple[float, ...]
    reading: Reading = UNSETTLED

    @property
    def segments(self) -> bool:
        return self.labels.ndim == 3

    @property
    def measure(self) -> Literal["top1_error", "miou"]:
        return "miou" if self.segments else "top1_error"

    @property
    def classes(self) -> int:
        return len(self.class_names)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.images.shape[1:]

    @property
    def device(self) -> torch.device:
        return choose_device(self.config.device)

    @property
    def mask_size(self) -> float:
        """The paper uses a quarter of the side, but found an eighth best on CIFAR's small images."""
        return self.config.mask_size or (1 / 8 if min(self.shape[1:]) <= 64 else 1 / 4)

    @property
    def blueprint(self) -> Blueprint:
        small = "unet" if self.segments else "convnet"
        architecture = small if self.config.network == "small" else self.config.network
        return Blueprint(
            architecture=architecture, input_shape=self.shape, classes=self.classes, width=self.config.width
        )

    @property
    def schedule(self) -> Schedule:
        """Small data gets small batches, and more epochs, so that there are enough steps to learn.

        The numbers were chosen on the validation data that docs/figures.md names, with no sweep on record.
        """
        size = len(self.training)
        batch = 16 if self.segments else min(128, max(16, size // 32))
        epochs = self.config.epochs or min(40, max(10, round(300 * batch / size)))
        return Schedule(
            epochs=epochs,
            batch_size=batch,
            learning_rate=1e-2,
            weight_decay=0.05,
            cycles=1 + self.config.restarts,
            filter_rate=0.1 * (batch / 128) ** (1 / 3),
        )

    @property
    def fold_teachers_cost(self) -> float:
        """In students. Each sees all folds but one."""
        return self.config.teachers * (self.config.folds - 1)

    @property
    def senior_cost(self) -> float:
        """In students. Masks have no senior teacher, and only the small network is widened for it."""
        if self.segments:
            return 0
        return WIDER_COST if self.config.network == "small" else 1

    def widened(self) -> "Experiment":
        """The same, with the senior teacher's network."""
        return replace(self, config=self.config.model_copy(update={"width": 2 * self.config.width}))

    def tensor(self, positions: np.ndarray) -> Tensor:
        return unit(torch.as_tensor(self.images[positions], device=self.device))

    def chunks(self, positions: np.ndarray) -> list[np.ndarray]:
        """Runs of positions whose images are few enough to pass through a network at once."""
        return np.array_split(positions, math.ceil(len(positions) / max(1, 2**18 // math.prod(self.shape[1:]))))

    def model(self, seed: int = 0, weights: Weights | None = None) -> Classifier:
        network = build_network(self.blueprint, seed)
        if weights:
            load_weights(network, weights)
        model = Classifier(network, self.shape, self.class_names, mean=self.mean, std=self.std, reading=self.reading)
        return model.to(self.device).eval()

    def fit(
        self, positions: np.ndarray, augment: Augment, seed: int, progress: Progress, curve: str, **changes: int
    ) -> tuple[Classifier, list[float]]:
        """A new network trained on these images, and its loss by epoch. `changes` alter the schedule."""
        images = torch.as_tensor(self.images[positions], device=self.device)
        places = torch.as_tensor(positions, device=self.device)

        def batches(drawn: Tensor) -> Batch:
            return jitter(*augment(unit(images[drawn]), places[drawn]), self.config.flip)

        model, schedule = self.model(seed), replace(self.schedule, **changes)
        weights = None if self.class_weights is None else torch.tensor(self.class_weights, device=self.device)
        loss = partial(nn.functional.cross_entropy, weight=weights)
        return model, train(model, len(positions), batches, schedule, seed, loss=loss, progress=progress, curve=curve)

    @torch.no_grad()
    def predict(self, model: nn.Module, positions: np.ndarray, mirrored: bool = False) -> np.ndarray:
        """Probabilities (N, K) as float32, or (N, K, H, W) as float16."""
        model.to(memory_format=torch.channels_last)
        kind = torch.float16 if self.segments else torch.float32
        batches = map(self.tensor, self.chunks(positions))
        with reduced_precision(model):
            parts = [model(x.flip(3) if mirrored else x).float().softmax(1).to(kind) for x in batches]
        return torch.cat(parts).cpu().numpy()

    @cached_property
    def class_weights(self) -> np.ndarray | None:
        """(K,): pixels count by 1 / sqrt(their class's share), or a segmenter would learn to see only background."""
        if not self.segments:
            return None
        pixels = sum(np.bincount(self.labels[position].ravel(), minlength=256) for position in self.training)
        counts = np.maximum(np.asarray(pixels)[: self.classes], 1)
        return np.minimum(np.sqrt(counts.max() / counts), MOST_WEIGHT).astype(np.float32)
