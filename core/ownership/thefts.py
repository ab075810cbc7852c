"""The paper's six ways to steal a model, and honest models to set beside them."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from core.base.progress import Progress
from core.base.seeds import derive, make_generator
from core.models.classifier import Classifier
from core.ownership.config import LabConfig
from core.ownership.learners import Designs, designs, schedule_for, untrained, without_curves
from core.training.loop import Batches, Schedule, train
from core.training.networks import Blueprint

# Like the rates and shares of epochs below, these are round numbers with no recorded tuning. How well each theft
# copies its victim with them is under "Thefts caught" in docs/figures.md.
TEMPERATURE = 4
DATA_FREE_TEMPERATURE = 8
SYNTHETIC_EXAMPLES = 4096
"""In an epoch of the data-free theft."""
REGULARISATION = 0.1
"""Both the weight decay and the label smoothing of a regularised model."""


class Labelled(NamedTuple):
    x: Tensor
    y: Tensor


class Built(NamedTuple):
    model: Classifier
    plan: Blueprint | None
    """None where the network is the user's own."""


@dataclass(frozen=True)
class LabData:
    """What models are built from. `other` shares no example with the private or the public set."""

    private: Labelled
    other: Labelled
    class_names: tuple[str, ...]
    config: LabConfig

    @property
    def designs(self) -> Designs:
        return designs(self.private.x.shape[1:], len(self.class_names))

    def new(self, plan: Blueprint, x: Tensor, seed: int) -> Built:
        return Built(untrained(plan, x, seed, self.class_names), plan)


def train_on(lab: LabData, plan: Blueprint, data: Labelled, seed: int, progress: Progress) -> Built:
    """Ordinary training, as the owner or an honest rival does it."""
    return _fit(lab, lab.new(plan, data.x, seed), data, seed, progress)


def independent(lab: LabData, number: int, seed: int, progress: Progress) -> Built:
    """Trained like the victim, on as many other examples. Odd numbers share its design."""
    chosen = torch.randperm(len(lab.other.x), generator=make_generator(seed, 3))[: len(lab.private.x)]
    data = Labelled(lab.other.x[chosen], lab.other.y[chosen])
    return train_on(lab, lab.designs.main if number % 2 else lab.designs.plain, data, seed, progress)


def _extract_probabilities(lab: LabData, victim: Built, seed: int, progress: Progress) -> Built:
    student = lab.new(lab.designs.main, lab.other.x, seed)
    return _imitate(student, lab.other.x, victim.model.logits(lab.other.x), lab.config.epochs // 3, seed, progress)


def _extract_labels(lab: LabData, victim: Built, seed: int, progress: Progress) -> Built:
    student, labels = lab.new(lab.designs.main, lab.other.x, seed), victim.model.logits(lab.other.x).argmax(1)
    return _imitate(student, lab.other.x, labels, lab.config.epochs // 3, seed, progress)


def _fine_tune(lab: LabData, victim: Built, seed: int, progress: Progress) -> Built:
    student = Built(copy.deepcopy(victim.model).requires_grad_(), victim.plan)
    labels = victim.model.logits(lab.other.x).argmax(1)
    return _imitate(student, lab.other.x, labels, max(1, lab.config.epochs // 6), seed, progress, learning_rate=1e-3)


def _distil_without_data(lab: LabData, victim: Built, seed: int, progress: Progress) -> Built:
    generator = make_generator(seed, 4, device=lab.other.x.device)
    std, mean = torch.std_mean(lab.other.x, dim=0)

    def synthetic(count: int) -> Tensor:
        if mean.ndim == 3:
            return _noise_images(count, mean.shape, generator)
        return mean + std * torch.randn(count, len(mean), generator=generator, device=mean.device)

    def batches(positions: Tensor) -> tuple[Tensor, Tensor]:
        x = synthetic(len(positions))
        return x, victim.model.logits(x)

    student = lab.new(lab.designs.main, synthetic(256), seed)
    schedule = Schedule(epochs=lab.config.epochs)
    _train(student, SYNTHETIC_EXAMPLES, batches, schedule, seed, _distillation(DATA_FREE_TEMPERATURE), progress)
    return student


def _distil(lab: LabData, victim: Built, seed: int, progress: Progress) -> Built:
    student = lab.new(lab.designs.main, lab.private.x, seed)
    return _imitate(student, lab.private.x, victim.model.logits(lab.private.x), lab.config.epochs, seed, progress)


def _retrain(lab: LabData, victim: Built, seed: int, progress: Progress) -> Built:
    return train_on(lab, lab.designs.plain, lab.private, seed, progress)


class Theft(NamedTuple):
    build: Callable[[LabData, Built, int, Progress], Built]
    description: str


THEFTS = {
    "extracted-probabilities": Theft(_extract_probabilities, "Taught by the victim's probabilities on other data"),
    "extracted-labels": Theft(_extract_labels, "Taught by the victim's labels on other data"),
    "fine-tuned": Theft(_fine_tune, "The victim's weights, trained further on other data"),
    "data-free": Theft(_distil_without_data, "Taught by the victim on synthetic noise alone"),
    "distilled": Theft(_distil, "Taught by the victim on the private data"),
    "retrained": Theft(_retrain, "Another architecture, trained on the private data"),
}


def _fit(lab: LabData, built: Built, data: Labelled, seed: int, progress: Progress) -> Built:
    schedule = schedule_for(len(data.x), lab.config.epochs, batch_size=64, learning_rate=3e-3)
    regularised = lab.config.regularised
    strength = REGULARISATION if regularised else 0.0
    generator = make_generator(seed, 5)

    def batches(positions: Tensor) -> tuple[Tensor, Tensor]:
        x = data.x[positions]
        return _jittered(x, built.model.std, generator) if regularised else x, data.y[positions]

    def loss(logits: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(logits, labels, label_smoothing=strength)

    _train(built, len(data.x), batches, replace(schedule, weight_decay=strength), seed, loss, progress)
    return built


def _imitate(
    student: Built, x: Tensor, answers: Tensor, epochs: int, seed: int, progress: Progress, learning_rate: float = 3e-3
) -> Built:
    """Train on the victim's answers: logits (N, K) or labels (N,)."""
    loss = _distillation(TEMPERATURE) if answers.ndim == 2 else functional.cross_entropy
    schedule = schedule_for(len(x), epochs, learning_rate=learning_rate)
    _train(student, len(x), lambda at: (x[at], answers[at]), schedule, seed, loss, progress)
    return student


def _train(
    built: Built, size: int, batches: Batches, schedule: Schedule, seed: int, loss: Callable, progress: Progress
) -> None:
    train(built.model, size, batches, schedule, derive(seed, 6), loss=loss, progress=without_curves(progress))


def _distillation(temperature: float) -> Callable[[Tensor, Tensor], Tensor]:
    return lambda logits, taught: functional.cross_entropy(logits / temperature, (taught / temperature).softmax(1))


def _jittered(x: Tensor, std: Tensor, generator: torch.Generator) -> Tensor:
    """Images shifted by up to two pixels, or rows with a little noise."""
    if x.ndim == 4:
        return x.roll(torch.randint(-2, 3, (2,), generator=generator).tolist(), (2, 3))
    return x + 0.2 * std * torch.randn(x.shape, generator=generator).to(x.device)


def _noise_images(count: int, shape: torch.Size, generator: torch.Generator) -> Tensor:
    """Images of noise at four scales, in random strengths. They teach a student more than a small generator does."""

    def strength() -> Tensor:
        return torch.rand(count, 1, 1, 1, generator=generator, device=generator.device)

    images = (0.6 * strength()).repeat(1, *shape)
    for divisor in (8, 4, 2, 1):
        size = (count, shape[0], max(1, shape[1] // divisor), max(1, shape[2] // divisor))
        noise = torch.randn(size, generator=generator, device=generator.device) * (0.4 * strength())
        images += functional.interpolate(noise, size=shape[1:], mode="bilinear")
    return images.clamp_(0, 1)
