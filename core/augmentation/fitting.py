"""Training one network: on images that are altered at each step, or on a fixed set that the encoder has seen."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss

from core.augmentation.experiment import Experiment, unit
from core.augmentation.learners import FromScratch
from core.augmentation.regions import Batch, jitter
from core.base.progress import Progress
from core.base.seeds import borrowed_global_seed
from core.training.calibration import last_linear
from core.training.linear_head import fit_linear_head
from core.training.loop import Batches, train

Augment = Callable[[Tensor, Tensor], Batch]
"""Images (B, C, H, W) in [0, 1] and their positions (B,) -> the images and soft labels to train on."""

HINTS, HINT_WEIGHT = 64, 3.0
"""How many of the teacher's principal components a student predicts, and the weight of its squared error. On CIFAR-10's
validation images that lowered the error from 21.2% to 19.0%. No sweep is on record."""
VIEWS_TOGETHER = 16


@dataclass(frozen=True)
class Examples:
    images: Tensor
    targets: Tensor
    features: Tensor
    """The pretrained encoder's."""

    def __len__(self) -> int:
        return len(self.images)

    @classmethod
    def joined(cls, parts: list["Examples"]) -> "Examples":
        return cls(*(torch.cat([getattr(part, name) for part in parts]) for name in ("images", "targets", "features")))


def originals(experiment: Experiment, positions: np.ndarray, soft_labels: np.ndarray) -> Examples:
    assert experiment.features is not None
    arrays = (experiment.images, soft_labels, experiment.features)
    return Examples(*(torch.as_tensor(array[positions], device=experiment.device) for array in arrays))


@torch.no_grad()
def draw_views(
    experiment: Experiment, like: Examples, augment: Augment, count: int, seed: int, progress: Progress
) -> list[Examples]:
    """Altered copies of `count` training images with the encoder's features of them, in the types of `like`."""
    if not count:
        return []
    assert experiment.pretrained
    chosen = np.resize(np.random.default_rng(seed).permutation(experiment.training), count)
    views: list[Examples] = []
    with borrowed_global_seed(seed):
        for positions in np.array_split(chosen, math.ceil(count / VIEWS_TOGETHER)):
            progress(len(views) * VIEWS_TOGETHER / count)
            places = torch.as_tensor(positions, device=experiment.device)
            images, targets = jitter(*augment(experiment.tensor(positions), places), experiment.config.flip)
            features = experiment.pretrained.trunk.quickly(images)
            if like.images.dtype == torch.uint8:
                images = (255 * images).round()
            views.append(Examples(images.to(like.images), targets.to(like.targets), features.to(like.features)))
    return views


@dataclass(frozen=True)
class Fit:
    """One training of a new network. Its methods return the network and its loss by epoch."""

    experiment: Experiment
    seed: int
    epochs: int
    progress: Progress
    curve: str
    restarts: bool = True

    def on_images(self, positions: np.ndarray, augment: Augment) -> tuple[nn.Module, list[float]]:
        experiment = self.experiment
        images = torch.as_tensor(experiment.images[positions], device=experiment.device)
        places = torch.as_tensor(positions, device=experiment.device)

        def batches(drawn: Tensor) -> Batch:
            return self._jittered(*augment(unit(images[drawn]), places[drawn]))

        network = self._new()
        return network, self._train(network, len(positions), batches)

    def on_examples(self, examples: Examples) -> tuple[nn.Module, list[float]]:
        """A top reads their features. A network from scratch reads their images, and learns to predict the features."""
        network, images, targets = self._new(), examples.images, examples.targets
        if self.experiment.is_frozen:

            def read(drawn: Tensor) -> tuple[tuple[Tensor, Tensor], Tensor]:
                return (examples.features[drawn].float(), unit(images[drawn])), targets[drawn].float()

            return network, self._train(network, len(examples), read)
        trained, loss = network, None
        if isinstance(self.experiment.learner, FromScratch):
            hints = principal_components(examples.features, HINTS)
            trained, targets = _Hinted(network, hints.shape[1]), torch.cat([targets, hints], 1)
            loss = partial(_hinted_loss, classes=self.experiment.classes)
        losses = self._train(trained, len(examples), lambda at: self._jittered(unit(images[at]), targets[at]), loss)
        return network, losses

    @torch.no_grad()
    def in_closed_form(self, examples: Examples) -> tuple[nn.Module, list[float]]:
        """A ridge head. On the flowers' training folds it beat gradient descent by 0.1 points, and 0.6 with noise."""
        assert self.experiment.pretrained
        features, targets = examples.features.cpu(), examples.targets.cpu()
        layer = fit_linear_head(features.numpy(), targets.numpy())
        return self.experiment.pretrained.top_of(layer), [float(cross_entropy(layer(features), targets))]

    def _new(self) -> nn.Module:
        return self.experiment.learner.new(self.seed).to(self.experiment.device)

    def _jittered(self, images: Tensor, targets: Tensor) -> Batch:
        images, targets = jitter(images, targets, self.experiment.config.flip)
        return images.contiguous(memory_format=torch.channels_last), targets

    def _train(self, network: nn.Module, size: int, batches: Batches, loss: Callable | None = None) -> list[float]:
        experiment = self.experiment
        schedule = replace(experiment.schedule, epochs=self.epochs)
        weights = experiment.class_weights
        plain = partial(cross_entropy, weight=None if weights is None else torch.tensor(weights).to(experiment.device))
        return train(
            network,
            size,
            batches,
            schedule if self.restarts else replace(schedule, cycles=1),
            self.seed,
            loss=loss or plain,
            tuned=experiment.learner.tuned(network),
            progress=self.progress,
            curve=self.curve,
        )


def principal_components(features: Tensor, count: int) -> Tensor:
    """(N, D) -> (N, at most count), of unit variance overall. They are half whitened, so that weak ones count too."""
    centred = features - features.mean(0)
    variances, axes = torch.linalg.eigh(centred.T @ centred)
    components = centred @ axes[:, -count:] / variances[-count:].clamp_min(1e-8) ** 0.25
    return components / (components.std() + 1e-12)


class _Hinted(nn.Module):
    """Gives a network's logits, followed by a linear guess at the hints from what its last layer reads."""

    def __init__(self, network: nn.Module, hints: int) -> None:
        super().__init__()
        last = last_linear(network)
        assert last is not None
        self.network, self.last = network, last
        with borrowed_global_seed(0):
            self.guess = nn.Linear(last.in_features, hints).to(last.weight.device)

    def forward(self, images: Tensor) -> Tensor:
        read: list[Tensor] = []
        with self.last.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0])):
            logits = self.network(images)
        return torch.cat([logits, self.guess(read[0])], 1)


def _hinted_loss(outputs: Tensor, targets: Tensor, classes: int) -> Tensor:
    hint_error = mse_loss(outputs[:, classes:], targets[:, classes:])
    return cross_entropy(outputs[:, :classes], targets[:, :classes]) + HINT_WEIGHT * hint_error
