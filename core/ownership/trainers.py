"""Training a model on some of the pool, and reading its logits on all of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from core.base.devices import choose_device
from core.base.progress import Progress
from core.base.settings import Device
from core.ownership import photo_network
from core.ownership.learners import designs, fit, margins, schedule_for, untrained, without_curves
from core.ownership.photo_network import PhotoNetwork
from core.ownership.pool import Pool, in_parts
from core.training.heads import out_of_fold
from core.training.loop import train

PHOTOGRAPHS_TO_LEARN = 4500
"""Over all references. For 750 + 750 that is three pairs, which keeps a first verdict within two minutes."""
MOST_PAIRS = 3


class Recipe(NamedTuple):
    name: str
    epochs: int
    pairs: int = 1
    """Of references. The two of a pair learn from the two halves of the pool."""
    is_main_design: bool = False
    regularised: bool = False


class Trainer(Protocol):
    """It is blind to membership, and can be sent to a cluster."""

    @property
    def references(self) -> list[Recipe]: ...

    @property
    def stand_in(self) -> Recipe: ...

    def logits(self, recipe: Recipe, trained_on: np.ndarray, seed: int, progress: Progress) -> np.ndarray:
        """(N, K), after training on the examples where `trained_on` (N,) is true."""

    def second_opinions(self, progress: Progress) -> np.ndarray:
        """(J, N): each example's margin under J models of other families that were not trained on it."""

    def prepare(self, progress: Progress) -> None:
        """Compute, before any piece is sent away, what all of them share."""


def choose_trainer(pool: Pool, device: Device, progress: Progress) -> tuple[Trainer, list[str]]:
    """With a note if photographs must do without pretrained weights."""
    network, notes = photo_network.network_for(pool.data.shape, progress)
    if network:
        return FineTuner(pool, network, device), notes
    return SmallTrainer(pool.small, torch.from_numpy(pool.labels), len(pool.class_names), device), notes


@dataclass(frozen=True)
class SmallTrainer:
    """For tables and thumbnails. Suspects may be regularised or not, so there are references of both kinds."""

    x: Tensor
    labels: Tensor
    classes: int
    device: Device

    @property
    def references(self) -> list[Recipe]:
        """Chosen on two tuning splits of Fashion-MNIST."""
        return [
            Recipe("main, regularised", 20, is_main_design=True, regularised=True),
            Recipe("plain, regularised", 20, regularised=True),
            Recipe("plain", 15),
        ]

    @property
    def stand_in(self) -> Recipe:
        return Recipe("plain", 25)

    def second_opinions(self, progress: Progress) -> np.ndarray:
        return np.empty((0, len(self.labels)))

    def prepare(self, progress: Progress) -> None:
        pass

    def logits(self, recipe: Recipe, trained_on: np.ndarray, seed: int, progress: Progress) -> np.ndarray:
        device = choose_device(self.device)
        x, labels = self.x[trained_on].to(device), self.labels[trained_on].to(device)
        main, plain = designs(x.shape[1:], self.classes)
        model = untrained(main if recipe.is_main_design else plain, x, seed)
        fit(model, x, labels, schedule_for(len(x), recipe.epochs), seed, progress, regularised=recipe.regularised)
        return model.logits(self.x).numpy()


class FineTuner:
    """For photographs: tops that are fine-tuned on features, which the trunk gives once for four views of each."""

    def __init__(self, pool: Pool, network: PhotoNetwork, device: Device) -> None:
        self.data, self.network, self.device = pool.data, network, device
        self.labels, self.classes = torch.from_numpy(pool.labels), len(pool.class_names)
        self.features = torch.empty(0)
        """(views, N, ...), once prepared."""

    @cached_property
    def references(self) -> list[Recipe]:
        pairs = min(max(PHOTOGRAPHS_TO_LEARN // len(self.data), 1), MOST_PAIRS)
        return [self.stand_in._replace(pairs=pairs)]

    @property
    def stand_in(self) -> Recipe:
        return Recipe(photo_network.NETWORK, 5)

    def second_opinions(self, progress: Progress) -> np.ndarray:
        """On the tuning split of the flowers, this took a sixth off the noise in the scores of ResNet copies."""
        from core.models.pretrained.encoder import Encoder

        encoder = Encoder.load(photo_network.SECOND_NETWORK, choose_device(self.device), progress)
        features = encoder.describe(self.data.x, photo_network.SIDE, progress)
        shares = torch.from_numpy(out_of_fold(features, self.labels.numpy(), self.classes))
        return margins(shares.clamp_min(1e-12).log(), self.labels)[None].numpy()

    @torch.no_grad()
    def prepare(self, progress: Progress) -> None:
        if len(self.features):
            return
        device = choose_device(self.device)
        trunk, parts, found = self.network.trunk(self.data.shape[1:]).to(device), in_parts(self.data), []
        for number, part in enumerate(parts):
            progress(number / len(parts))
            views = photo_network.views_of(trunk.resized(part.tensor(device)))
            found.append(torch.stack([trunk.features(view) for view in views]).cpu())
        self.features = torch.cat(found, 1)

    def logits(self, recipe: Recipe, trained_on: np.ndarray, seed: int, progress: Progress) -> np.ndarray:
        device = choose_device(self.device)
        top = self.network.top(self.classes).to(device)
        features, labels = self.features[:, trained_on].to(device), self.labels[trained_on].to(device)

        def batches(positions: Tensor) -> tuple[Tensor, Tensor]:
            chosen = features[torch.randint_like(positions, len(features)), positions]
            return chosen.contiguous(memory_format=torch.channels_last), labels[positions]

        schedule = photo_network.fine_tuning(recipe.epochs)
        train(top, len(labels), batches, schedule, seed, progress=without_curves(progress))
        with torch.no_grad():
            return torch.cat([top(part.to(device)).cpu() for part in self.features[0].split(64)]).numpy()
