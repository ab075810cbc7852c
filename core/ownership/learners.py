"""The small classifiers that the test and the theft lab train for themselves, and what is read from their logits."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from core.base.progress import Progress
from core.base.seeds import derive, make_generator
from core.models.classifier import Classifier
from core.training.loop import Schedule, train
from core.training.networks import Blueprint, build_network

FEWEST_STEPS = 150
"""Like the widths and the rate below, a round number with no recorded tuning."""
REGULARISATION = 0.1
"""Both the weight decay and the label smoothing of a regularised model. A round number."""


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


def fit(
    model: Classifier, x: Tensor, y: Tensor, schedule: Schedule, seed: int, progress: Progress, *, regularised: bool
) -> None:
    """Ordinary training, or with weight decay, label smoothing and jitter."""
    generator = make_generator(seed, 5)

    def batches(positions: Tensor) -> tuple[Tensor, Tensor]:
        return _jittered(x[positions], model.std, generator) if regularised else x[positions], y[positions]

    if regularised:
        schedule = replace(schedule, weight_decay=REGULARISATION)
    loss = partial(functional.cross_entropy, label_smoothing=REGULARISATION if regularised else 0.0)
    train(model, len(x), batches, schedule, derive(seed, 6), loss=loss, progress=without_curves(progress))


def _jittered(x: Tensor, std: Tensor, generator: torch.Generator) -> Tensor:
    """Images shifted by up to two pixels, or rows with a little noise."""
    if x.ndim == 4:
        return x.roll(torch.randint(-2, 3, (2,), generator=generator).tolist(), (2, 3))
    return x + 0.2 * std * torch.randn(x.shape, generator=generator).to(x.device)


def without_curves(progress: Progress) -> Progress:
    """The losses of many small models in a row mean nothing to the reader."""
    return Progress(progress.on_step, start=progress.start, end=progress.end, message=progress.message)


def margins(logits: Tensor, labels: Tensor) -> Tensor:
    """The log-odds of the true class against all others: (N, K), (N,) -> (N,)."""
    true = labels[:, None]
    return logits.gather(1, true)[:, 0] - logits.scatter(1, true, -math.inf).logsumexp(1)
