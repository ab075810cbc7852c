"""The small classifiers that the test and the theft lab train for themselves."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from core.base.progress import SILENT, Progress
from core.models.classifier import Classifier
from core.training.loop import Schedule, train
from core.training.networks import Blueprint, build_network

FEWEST_STEPS = 150
"""Like the widths and the rate below, a round number with no recorded tuning."""


class Designs(NamedTuple):
    """Two unlike networks for the same data."""

    main: Blueprint
    plain: Blueprint


def designs(shape: Sequence[int], classes: int) -> Designs:
    plain = Blueprint(architecture="mlp", input_shape=tuple(shape), classes=classes, width=128)
    convolutional = len(shape) == 3 and min(shape[1:]) >= 8
    return Designs(
        plain.model_copy(update={"architecture": "strided", "width": 16} if convolutional else {"width": 512}), plain
    )


def untrained(plan: Blueprint, x: Tensor, seed: int, class_names: Sequence[str] = ()) -> Classifier:
    """A new classifier on x's device, which standardises each channel or column as in `x`."""
    std, mean = torch.std_mean(x, dim=(0, 2, 3) if x.ndim == 4 else 0)
    names = class_names or [str(number) for number in range(plan.classes)]
    network = build_network(plan, seed)
    model = Classifier(network, plan.input_shape, names, mean=mean.tolist(), std=std.where(std > 0, 1.0).tolist())
    return model.to(x.device)


def schedule_for(size: int, epochs: int, *, batch_size: int = 128, learning_rate: float = 5e-3) -> Schedule:
    """Small sets get more epochs, since a few dozen steps teach a network nothing."""
    fewest_epochs = math.ceil(FEWEST_STEPS / math.ceil(size / batch_size))
    return Schedule(epochs=max(epochs, fewest_epochs), batch_size=batch_size, learning_rate=learning_rate)


def learn(plan: Blueprint, x: Tensor, y: Tensor, epochs: int, seed: int, progress: Progress = SILENT) -> Classifier:
    model = untrained(plan, x, seed)
    train(
        model, len(x), lambda at: (x[at], y[at]), schedule_for(len(x), epochs), seed, progress=without_curves(progress)
    )
    return model


def without_curves(progress: Progress) -> Progress:
    """The losses of many small models in a row mean nothing to the reader."""
    return Progress(progress.on_step, start=progress.start, end=progress.end, message=progress.message)


def margins(logits: Tensor, labels: Tensor) -> Tensor:
    """The true class's logit less the best other's: (N, K), (N,) -> (N,). It is positive where the model is right."""
    true = labels[:, None]
    return logits.gather(1, true)[:, 0] - logits.scatter(1, true, -math.inf).amax(1)


def confidence(margin: Tensor) -> Tensor:
    """sigmoid(margin / 2). It is bounded, so that no single example can decide a verdict."""
    return torch.sigmoid(margin / 2)
