"""The three kinds of student: trained from scratch, fine-tuned, or a new top on a frozen pretrained encoder."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import nn

from core.base.seeds import borrowed_global_seed
from core.models.classifier import Classifier
from core.training.cost import forward_seconds
from core.training.fine_tuning import tunable_weights
from core.training.loop import Schedule
from core.training.networks import Blueprint, build_network
from core.training.on_encoder import OnEncoder, Trunk, build_top

FINE_TUNING_RATE = 0.3
"""For `RelativeAdam`. It amounts to the usual rates: about 1e-3 for sample:cnn, and 5e-5 for a small transformer."""
HEAVY_SECONDS, HEAVY_SHARE = 0.01, 0.75
"""On a CPU, a network whose pass takes longer has only this last share of its weights tuned: ResNet-18's last stage."""
FINE_TUNING_SECONDS = 150
"""A round number: about what the default number of epochs takes on one core."""


@dataclass(frozen=True)
class Learner(ABC):
    title: str
    """Whose model it is, for a sentence."""
    model: Classifier
    """As it is before training. It is never changed."""
    blueprint: Blueprint | None
    """None for a network that netassay's own model file cannot describe."""

    @abstractmethod
    def new(self, seed: int) -> nn.Module:
        """What is trained."""

    @abstractmethod
    def schedule(self, size: int) -> Schedule:
        """The default for this many images."""

    def tuned(self, trained: nn.Module) -> list[nn.Parameter]:
        """The weights to fine-tune. None at all means training from scratch."""
        return []

    def finished(self, trained: nn.Module) -> Classifier:
        assert isinstance(trained, Classifier)
        return trained

    @cached_property
    def pass_seconds(self) -> float:
        """An estimate, for one image through the whole model."""
        return forward_seconds(self.model, self.model.mean.new_zeros(1, *self.model.input_shape))

    @property
    def step_seconds(self) -> float:
        """An estimate, for training on one image."""
        return 3 * self.pass_seconds


@dataclass(frozen=True)
class FromScratch(Learner):
    blueprint: Blueprint
    segments: bool

    def new(self, seed: int) -> nn.Module:
        return self.model.replace(network=build_network(self.blueprint, seed))

    def schedule(self, size: int) -> Schedule:
        """Small data gets small batches, and more epochs, so that there are enough steps to learn.

        Round numbers, with no sweep on record. In a shorter training, a teacher cannot win back its own time.
        """
        batch = 16 if self.segments else min(128, max(16, size // 32))
        return Schedule(
            epochs=min(40, max(20, round(300 * batch / size))),
            batch_size=batch,
            learning_rate=1e-2,
            weight_decay=0.05,
            filter_rate=0.1 * (batch / 128) ** (1 / 3),
        )

    def widened(self) -> "FromScratch":
        """With the small network at twice the width. A large one stays as it is."""
        blueprint = self.blueprint.model_copy(update={"width": 2 * self.blueprint.width})
        return replace(self, blueprint=blueprint, model=self.model.replace(network=build_network(blueprint)).eval())


@dataclass(frozen=True)
class FineTuned(Learner):
    has_new_head: bool
    """Whether `model` was given a last layer for the data's classes."""

    def new(self, seed: int) -> nn.Module:
        return copy.deepcopy(self.model)

    def schedule(self, size: int) -> Schedule:
        epochs = min(10, max(2, round(FINE_TUNING_SECONDS / (size * self.step_seconds))))
        return Schedule(epochs=epochs, batch_size=min(64, max(16, size // 64)), learning_rate=FINE_TUNING_RATE)

    def tuned(self, trained: nn.Module) -> list[nn.Parameter]:
        return tunable_weights(trained, HEAVY_SHARE if self._is_heavy else 1.0)

    @property
    def step_seconds(self) -> float:
        return self.pass_seconds * (2 if self._is_heavy else 3)

    @property
    def _is_heavy(self) -> bool:
        return self.pass_seconds > HEAVY_SECONDS and not self.model.mean.is_cuda


@dataclass(frozen=True)
class OnFrozenEncoder(Learner):
    trunk: Trunk
    features: tuple[int, ...]
    """The shape of one image's."""

    def new(self, seed: int) -> nn.Module:
        with borrowed_global_seed(seed):
            top = build_top(self.features[0], self.model.input_shape[0], len(self.model.class_names), self.trunk.dense)
        return top.to(self.model.mean.device)

    def top_of(self, layer: nn.Linear) -> nn.Module:
        """A head that is just this layer, since a new one's normalisation changes nothing."""
        top = self.new(0)
        top.get_submodule("linear").load_state_dict(layer.state_dict())
        return top.eval()

    def schedule(self, size: int) -> Schedule:
        """Chosen on the validation data that docs/figures.md names, from a few round values."""
        if self.trunk.dense:
            epochs = min(60, max(4, round(3000 / size)))
            return Schedule(epochs=epochs, batch_size=16, learning_rate=2e-3, weight_decay=0.1)
        epochs = min(60, max(10, round(12_000 / size)))
        return Schedule(epochs=epochs, batch_size=64, learning_rate=2e-3, weight_decay=1.0)

    def finished(self, trained: nn.Module) -> Classifier:
        return self.model.replace(network=OnEncoder(self.trunk, trained)).eval()

    @cached_property
    def step_seconds(self) -> float:
        device = self.model.mean.device
        example = tuple(torch.zeros(1, *shape, device=device) for shape in (self.features, self.model.input_shape))
        return 3 * forward_seconds(self.new(0).eval(), example)
