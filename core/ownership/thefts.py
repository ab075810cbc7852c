"""The paper's six ways to steal a model, and honest models to set beside them."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from core.base.progress import Progress
from core.base.seeds import derive, make_generator
from core.models.classifier import Classifier
from core.ownership import photo_network
from core.ownership.config import LabConfig
from core.ownership.learners import designs, fit, schedule_for, untrained, without_curves
from core.ownership.photo_network import PhotoNetwork
from core.training.fine_tuning import tunable_weights
from core.training.loop import Batches, Schedule, train
from core.training.networks import Blueprint

Design = Literal["main", "plain"]

# Like the rates and shares of epochs below, these are round numbers with no recorded tuning. How well each theft
# copies its victim with them is under "Thefts caught" in docs/figures.md.
TEMPERATURE = 4
DATA_FREE_TEMPERATURE = 8
SYNTHETIC_EXAMPLES = 4096
"""In an epoch of the data-free theft."""
RELATIVE_RATE = 0.1
PHOTO_EPOCHS = 1 / 6
"""The share of the lab's epochs for which a pretrained network is fine-tuned."""


class Labelled(NamedTuple):
    x: Tensor
    y: Tensor


class Built(NamedTuple):
    model: Classifier
    plan: Blueprint | None
    """None where the network is the user's own, or pretrained."""


@dataclass(frozen=True)
class LabData:
    """What models are built from. `other` shares no example with the private or the public set."""

    private: Labelled
    other: Labelled
    class_names: tuple[str, ...]
    config: LabConfig
    pretrained: PhotoNetwork | None = None
    """For photographs. The main design fine-tunes its last stages, and the plain one only the very last."""

    def new(self, design: Design, x: Tensor, seed: int) -> Built:
        shape, classes = tuple(x.shape[1:]), len(self.class_names)
        if self.pretrained is None:
            plan = getattr(designs(shape, classes), design)
            return Built(untrained(plan, x, seed, self.class_names), plan)
        stage = photo_network.FIRST_TUNED_STAGE if design == "main" else photo_network.LAST_STAGE
        network = nn.Sequential(self.pretrained.trunk(shape[1:], stage), self.pretrained.top(classes, stage))
        return Built(Classifier(network, shape, self.class_names).to(x.device), None)

    def schedule(self, usual: Schedule) -> Schedule:
        if self.pretrained is None:
            return usual
        return photo_network.fine_tuning(max(1, round(PHOTO_EPOCHS * self.config.epochs)))


def train_on(lab: LabData, design: Design, data: Labelled, seed: int, progress: Progress) -> Built:
    """Ordinary training, as the owner or an honest rival does it."""
    built = lab.new(design, data.x, seed)
    schedule = lab.schedule(schedule_for(len(data.x), lab.config.epochs, batch_size=64, learning_rate=3e-3))
    fit(built.model, *data, schedule, seed, progress, regularised=lab.config.regularised)
    return built


def independent(lab: LabData, number: int, seed: int, progress: Progress) -> Built:
    """Trained like the victim, on as many other examples. Odd numbers share its design."""
    chosen = torch.randperm(len(lab.other.x), generator=make_generator(seed, 3))[: len(lab.private.x)]
    data = Labelled(lab.other.x[chosen], lab.other.y[chosen])
    return train_on(lab, "main" if number % 2 else "plain", data, seed, progress)


def _extract_probabilities(lab: LabData, victim: Built, seed: int, progress: Progress) -> Built:
    student = lab.new("main", lab.other.x, seed)
    return _imitate(lab, student, lab.other.x, victim.model.logits(lab.other.x), lab.config.epochs // 3, seed, progress)


def _extract_labels(lab: LabData, victim: Built, seed: int, progress: Progress) -> Built:
    student, labels = lab.new("main", lab.other.x, seed), victim.model.logits(lab.other.x).argmax(1)
    return _imitate(lab, student, lab.other.x, labels, lab.config.epochs // 3, seed, progress)


def _fine_tune(lab: LabData, victim: Built, seed: int, progress: Progress) -> Built:
    student = Built(copy.deepcopy(victim.model).requires_grad_(), victim.plan)
    labels = victim.model.logits(lab.other.x).argmax(1)
    schedule = schedule_for(len(labels), max(1, lab.config.epochs // 6), learning_rate=1e-3)
    if lab.pretrained is not None:
        schedule = photo_network.fine_tuning(1)
    # Nothing is known of the scale of another's weights, so they move at rates relative to it.
    tuned = tunable_weights(student.model) if victim.plan is None else []
    schedule = replace(schedule, learning_rate=RELATIVE_RATE) if tuned else schedule
    batches, seed = _rows(lab.other.x, labels), derive(seed, 6)
    train(student.model, len(labels), batches, schedule, seed, tuned=tuned, progress=without_curves(progress))
    return student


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

    student = lab.new("main", synthetic(256), seed)
    size = SYNTHETIC_EXAMPLES if lab.pretrained is None else len(lab.other.x)
    _train(
        student, size, batches, lab.schedule(Schedule(epochs=lab.config.epochs)), seed, DATA_FREE_TEMPERATURE, progress
    )
    return student


def _distil(lab: LabData, victim: Built, seed: int, progress: Progress) -> Built:
    student = lab.new("main", lab.private.x, seed)
    return _imitate(lab, student, lab.private.x, victim.model.logits(lab.private.x), lab.config.epochs, seed, progress)


def _retrain(lab: LabData, victim: Built, seed: int, progress: Progress) -> Built:
    return train_on(lab, "plain", lab.private, seed, progress)


class Theft(NamedTuple):
    build: Callable[[LabData, Built, int, Progress], Built]
    description: str


FINE_TUNED = "fine-tuned"
THEFTS = {
    "extracted-probabilities": Theft(_extract_probabilities, "Taught by the victim's probabilities on other data"),
    "extracted-labels": Theft(_extract_labels, "Taught by the victim's labels on other data"),
    FINE_TUNED: Theft(_fine_tune, "The victim's weights, trained further on other data"),
    "data-free": Theft(_distil_without_data, "Taught by the victim on synthetic noise alone"),
    "distilled": Theft(_distil, "Taught by the victim on the private data"),
    "retrained": Theft(_retrain, "Another design, trained on the private data"),
}


def _imitate(
    lab: LabData, student: Built, x: Tensor, answers: Tensor, epochs: int, seed: int, progress: Progress
) -> Built:
    """Train on the victim's answers: logits (N, K) or labels (N,)."""
    schedule = lab.schedule(schedule_for(len(x), epochs, learning_rate=3e-3))
    _train(student, len(x), _rows(x, answers), schedule, seed, TEMPERATURE if answers.ndim == 2 else None, progress)
    return student


def _rows(x: Tensor, answers: Tensor) -> Batches:
    return lambda positions: (x[positions], answers[positions])


def _train(
    built: Built, size: int, batches: Batches, schedule: Schedule, seed: int, heat: float | None, progress: Progress
) -> None:
    """On labels, or on logits at the temperature `heat`."""

    def loss(logits: Tensor, taught: Tensor) -> Tensor:
        if heat is None:
            return functional.cross_entropy(logits, taught)
        return functional.cross_entropy(logits / heat, (taught / heat).softmax(1))

    train(built.model, size, batches, schedule, derive(seed, 6), loss=loss, progress=without_curves(progress))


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
