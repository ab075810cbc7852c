"""The sample classifier of flowers under attack, for the opening lesson."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from core.attacks.goal import Goal, input_gradient
from core.base.seeds import make_generator
from core.data.images.levels import as_bytes
from core.data.load import load_data
from core.models.classifier import Classifier
from core.models.load import load_model
from dashboard.shared.flowers import credits

_STEPS = 8
"""Few enough that the slider answers at once."""
_EXAMPLES = (11, 53, 113, 159, 209)
"""Positions in the test part: of each class, a clear picture that the model gets right."""


class Seen(NamedTuple):
    image: np.ndarray
    """(3, H, W) of bytes."""
    probabilities: np.ndarray

    @property
    def answer(self) -> int:
        return int(self.probabilities.argmax())


class Attacked(NamedTuple):
    original: Seen
    attacked: Seen
    noisy: Seen
    """With a random change of the same size."""


@cache
def model() -> Classifier:
    return load_model("sample:flowers-cnn").requires_grad_(False)


@cache
def examples() -> dict[str, tuple[np.ndarray, str]]:
    """By class, a photograph and its credit."""
    data = load_data("sample:flowers", part="test", shape=model().input_shape)
    assert data.y is not None
    return {
        data.class_names[data.y[at]]: (as_bytes(data.x[at]), credits()[data.names[at].removeprefix("test/")])
        for at in _EXAMPLES
    }


def attack(image: np.ndarray, levels: int) -> Attacked:
    """Move no value of `image` (3, H, W), in bytes, by more than `levels`, so as to lower the model's lead.

    Each result is in whole levels, as a saved file would be.
    """
    x = torch.from_numpy(image).float()[None]
    low, high = (x - levels).clamp_min(0), (x + levels).clamp_max(255)
    goal = Goal(model(), x / 255, model().logits(x / 255).argmax(1), "inf")
    changed = x
    for step in range(_STEPS if levels else 0):
        with torch.enable_grad():
            changed = changed.detach().requires_grad_()
            gradient = input_gradient(goal.shortfall(model()(changed / 255)), changed)
        changed = (changed - levels * (1 - step / _STEPS) * gradient.sign()).clamp(low, high)
    noise = levels * torch.randn(x.shape, generator=make_generator(0)).sign()
    return Attacked(_seen(x), _seen(changed.detach().round()), _seen((x + noise).clamp(low, high)))


def _seen(x: Tensor) -> Seen:
    return Seen(x[0].byte().numpy(), model().logits(x / 255).softmax(1)[0].numpy())
