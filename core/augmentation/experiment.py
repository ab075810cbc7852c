"""What all the pieces of one comparison share: the checked data, its split, and the network that learns from it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from core.augmentation.config import AugmentConfig
from core.augmentation.learners import FromScratch, Learner, OnFrozenEncoder
from core.base.devices import choose_device
from core.training.loop import Schedule

Weights = dict[str, np.ndarray]
MOST_WEIGHT = 5
"""The cap on a class's weight in a segmenter's loss. A round number, with no recorded tuning."""
REAL_SHARE, REAL_SHARE_WITH_MASKS = 0.125, 0.5
"""Round numbers, with no recorded tuning. With classes, each patched image costs a pass of the encoder."""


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
    learner: Learner
    pretrained: OnFrozenEncoder | None = None
    """The encoder that the teachers or the students stand on, if any do."""
    features: np.ndarray | None = None
    """Its features of all the images, once they are computed."""

    @property
    def segments(self) -> bool:
        return self.labels.ndim == 3

    @property
    def measure(self) -> Literal["top1_error", "miou"]:
        return "miou" if self.segments else "top1_error"

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.learner.model.class_names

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
    def repeats(self) -> int:
        return self.config.repeats or 1

    @property
    def is_frozen(self) -> bool:
        """Whether students are a top on the pretrained encoder."""
        return isinstance(self.learner, OnFrozenEncoder)

    @property
    def has_pretrained_teacher(self) -> bool:
        """Otherwise the teachers are copies of the student, trained on folds."""
        return self.pretrained is not None and self.config.teacher == "pretrained" and not self.segments

    @property
    def has_senior(self) -> bool:
        return not (self.segments or self.has_pretrained_teacher)

    @property
    def mask_size(self) -> float:
        """The paper uses a quarter of the side, but found an eighth best on CIFAR's small images."""
        return self.config.mask_size or (1 / 8 if min(self.shape[1:]) <= 64 else 1 / 4)

    @property
    def real_share(self) -> float:
        if self.config.real_share is not None:
            return self.config.real_share
        if self.segments:
            return REAL_SHARE_WITH_MASKS
        return REAL_SHARE if self.is_frozen or self.has_pretrained_teacher else 0.0

    @property
    def view_count(self) -> int:
        """How many altered images a student may pass through the encoder. On a frozen one, every recipe needs some."""
        share = self.real_share + self.config.generated_share
        return math.ceil(len(self.training) * (max(share, REAL_SHARE) if self.is_frozen else share))

    @property
    def schedule(self) -> Schedule:
        usual = self.learner.schedule(len(self.training))
        return replace(usual, epochs=self.config.epochs or usual.epochs, cycles=1 + self.config.restarts)

    def widened(self) -> "Experiment":
        """The same, with the senior teacher's network."""
        return replace(self, learner=self.learner.widened()) if isinstance(self.learner, FromScratch) else self

    def on_encoder(self) -> "Experiment":
        """The same, with the pretrained teacher's network."""
        assert self.pretrained
        return replace(self, learner=self.pretrained)

    def tensor(self, positions: np.ndarray) -> Tensor:
        return unit(torch.as_tensor(self.images[positions], device=self.device))

    def chunks(self, positions: np.ndarray) -> list[np.ndarray]:
        """Runs of positions whose images are few enough to pass through a network at once."""
        most = max(8, 2**18 // math.prod(self.shape[1:]))
        return np.array_split(positions, math.ceil(len(positions) / most))

    def restored(self, weights: Weights) -> nn.Module:
        """What was trained: the whole model, or the top on a frozen encoder."""
        trained = self.learner.new(0)
        load_weights(trained, weights)
        return trained.to(self.device).eval()

    @torch.no_grad()
    def logits(self, trained: nn.Module, positions: np.ndarray, mirrored: bool = False) -> Tensor:
        """In full precision, as an exported model computes them. A frozen encoder's features are never mirrored."""
        images = self.tensor(positions).contiguous(memory_format=torch.channels_last)
        if self.is_frozen:
            assert self.features is not None
            return trained((torch.as_tensor(self.features[positions], device=self.device).float(), images))
        return trained(images.flip(3) if mirrored else images)

    def predict(self, trained: nn.Module, positions: np.ndarray, mirrored: bool = False) -> np.ndarray:
        """Probabilities (N, K) as float32, or (N, K, H, W) as float16."""
        kind = torch.float16 if self.segments else torch.float32
        parts = [self.logits(trained, chunk, mirrored).softmax(1).to(kind) for chunk in self.chunks(positions)]
        return torch.cat(parts).cpu().numpy()

    @cached_property
    def mean_colour(self) -> list[float]:
        return self.tensor(self.training[:: len(self.training) // 512 + 1]).mean((0, 2, 3)).tolist()

    @cached_property
    def class_weights(self) -> np.ndarray | None:
        """(K,): pixels count by 1 / sqrt(their class's share), or a segmenter would learn to see only background."""
        if not self.segments:
            return None
        pixels = sum(np.bincount(self.labels[position].ravel(), minlength=256) for position in self.training)
        counts = np.maximum(np.asarray(pixels)[: self.classes], 1)
        return np.minimum(np.sqrt(counts.max() / counts), MOST_WEIGHT).astype(np.float32)
