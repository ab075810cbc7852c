"""Checking a model's preprocessing against labelled data, since a wrong one ruins every figure without an error."""

import math
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from scipy import special
from torch import Tensor, nn

from core.models.adapters import Watcher
from core.models.classifier import Classifier
from core.models.imagenet import looks_like_imagenet
from core.models.labels import Assignment, assign_outputs
from core.models.options import ModelOptions
from core.models.preprocessing import IMAGENET, USUAL_COLOUR, USUAL_GREY, Preprocessing
from core.models.pretrained.names import is_photographs

_FALSE_SWITCH_RATE = 0.05
_SMALLEST_GAIN = 0.01
_FIRST_ROUND = 16
_NEAR_CHANCE = 0.2
"""The share of the way from guessing to perfection that a model must pass."""
_FEWEST_TO_JUDGE = 5
_FEWEST_TO_CONFIRM = 20
_BEYOND_DOUBT = 0.9
_MISTAKES_LEFT = 0.75
"""All of these are round figures, checked on third-party MNIST and CIFAR-10 models and not tuned."""


class _Choice(NamedTuple):
    preprocessing: Preprocessing
    predicted: Tensor


def examples_to_check(shape: tuple[int, ...]) -> int:
    """Fewer of large images, which take longer and belong to models that differ more between choices."""
    return max(100, min(1000, 2**22 // math.prod(shape)))


def check_preprocessing(model: Classifier, x: Tensor, y: Tensor) -> tuple[Classifier, Tensor]:
    """The model with a usual preprocessing that is clearly better, where none was given; and its predictions.

    x (N, ...) and y (N,) must be in random order.
    """
    predicted = model.logits(x).argmax(1)
    usual = _usual_choices(model, x)
    allowed = [] if model.preprocessing_known else _within(usual, model.preprocessing, model.options)
    if better := _clearly_better(model, x, y, predicted, allowed):
        model = model.replace(preprocessing=better.preprocessing).noting(
            f"The model's file does not say how to prepare its input. Of the usual choices, this fits and is used: "
            f"{better.preprocessing.describe()}. It gets {_share(better.predicted, y)} of {len(y):,} labelled examples "
            f"right, against {_share(predicted, y)} without it."
        )
        model = as_guess(model, "it fits the labels best of the usual choices")
        predicted = better.predicted
    elif allowed and len(y) < _FEWEST_TO_CONFIRM and (predicted != y).any() and model.takes_images:
        model = as_guess(model, f"{len(y)} labelled examples are too few to check it")
    given = model.options.gives_values or model.options.gives_order
    doubted = given or (model.preprocessing_known and near_chance(model, predicted, y))
    better = _clearly_better(model, x, y, predicted, [c for c in usual if c not in allowed]) if doubted else None
    # A model that is simply weak gains a little from some choice or other. That is no reason to doubt its own file.
    if better and (given or (better.predicted != y).sum() <= _MISTAKES_LEFT * (predicted != y).sum()):
        model = model.noting(
            f"The preprocessing looks wrong. As set, with {model.preprocessing.describe()}, the model gets "
            f"{_share(predicted, y)} of {len(y):,} labelled examples right. With {better.preprocessing.describe()} it "
            f"would get {_share(better.predicted, y)}."
        )
    return model, predicted


def guess_preprocessing(model: Classifier) -> Classifier:
    """Without labels nothing can be checked. The one safe guess is made, and the user is told what is used."""
    if model.preprocessing_known or model.options.gives_values:
        return model
    is_imagenet = looks_like_imagenet(model.input_shape, len(model.class_names))
    if is_imagenet and model.preprocessing == Preprocessing() and first_step(model) == "conv2d":
        model = model.replace(preprocessing=IMAGENET)
    if model.takes_images:
        model = as_guess(model, "without labels it cannot be checked")
    return model.noting(
        "Without labels the preprocessing cannot be checked. The model is fed with "
        f"{model.preprocessing.describe()}. If it was trained otherwise, give its mean and deviation."
    )


def as_guess(model: Classifier, reason: str) -> Classifier:
    if model.options.gives_values and not (model.preprocessing.transpose or model.preprocessing.bgr):
        return model
    return model.replace(
        caveat=f"The model's preprocessing is only a guess ({model.preprocessing.describe()}): {reason}. "
        "If you know its mean and deviation, set them."
    )


def first_step(model: Classifier) -> str:
    """A network that starts with "conv2d" or "linear" does not normalise its own input."""
    fed = model.prepared(torch.zeros(1, *model.input_shape))
    with Watcher("conv2d", "linear", "sub", "sub_", "div", "mul", "add", "batch_norm") as seen, torch.no_grad():
        model.network(fed)
    return seen.first


def likely_outputs(model: Classifier, x: Tensor, y: np.ndarray) -> tuple[Assignment, np.ndarray]:
    """Which output each of the labels y is, where the preprocessing may be unknown too; and the predictions."""
    predicted = model.logits(x).argmax(1).numpy()
    found = assign_outputs(predicted, y)
    if model.preprocessing_known or found.accuracy > _BEYOND_DOUBT:
        return found, predicted
    few = slice(max(examples_to_check(model.input_shape) // 5, 8 * len(np.unique(y))))
    choices = _within(_usual_choices(model, x), model.preprocessing, model.options)
    if is_photographs(model.input_shape):
        choices = [choice for choice in choices if not choice.transpose]

    def accuracy(variant: Classifier) -> float:
        return assign_outputs(variant.logits(x[few]).argmax(1).numpy(), y[few]).accuracy

    best = max((model.replace(preprocessing=choice) for choice in choices), key=accuracy)
    others = best.logits(x).argmax(1).numpy()
    return max((found, predicted), (assign_outputs(others, y), others), key=lambda pair: pair[0].accuracy)


def near_chance(model: Classifier, predicted: Tensor, y: Tensor) -> str:
    """A warning, or "". Classes count equally, so that always naming the commonest is seen to be guessing."""
    recall = torch.bincount(y, (predicted == y).double()) / torch.bincount(y)
    accuracy, chance = recall.nanmean().item(), 1 / len(model.class_names)
    if len(y) < _FEWEST_TO_JUDGE or accuracy > chance + _NEAR_CHANCE * (1 - chance):
        return ""
    return (
        f"Do not rely on this: the model gets only {accuracy:.0%} of the average class right ({len(y):,} labelled "
        f"examples), where guessing gets {100 * chance:.2g}%. Its preprocessing, the labels or the data are probably "
        "not those that it was trained on."
    )


def is_clear_gain(before: Tensor, after: Tensor, choices: int = 1) -> bool:
    """A sign test on the examples that only one of the two gets right, allowing for the number of choices tried."""
    wins, losses = int((after & ~before).sum()), int((before & ~after).sum())
    p_value = special.bdtr(losses, wins + losses, 0.5)
    return bool(p_value * choices < _FALSE_SWITCH_RATE and wins - losses >= _SMALLEST_GAIN * len(before))


def _share(predicted: Tensor, y: Tensor) -> str:
    return f"{(predicted == y).float().mean():.1%}"


def _usual_choices(model: Classifier, x: Tensor) -> list[Preprocessing]:
    if not model.takes_images:
        low, high = x.amin(0), x.amax(0)
        scalings = ((x.mean(0), x.std(0, correction=0)), (low, high - low))
        columns = [Preprocessing(tuple(a.tolist()), tuple(b.where(b > 0, 1).tolist())) for a, b in scalings]
        return [Preprocessing(), Preprocessing(std=(255.0,)), *columns]
    channels, height, width = model.input_shape
    start = model.preprocessing
    # Only a flat input leaves it open whether the channels come first or last.
    may_be_last = channels > 1 and len(getattr(model.network, "fed", model.input_shape)) < 3
    values = (USUAL_COLOUR if channels == 3 else USUAL_GREY).values()
    orders = product({False, height == width}, {start.channels_last, start.channels_last or may_be_last})
    choices = [replace(each, transpose=turned, channels_last=last) for (turned, last), each in product(orders, values)]
    return choices + [
        replace(each, bgr=True) for each in choices if channels == 3 and not each.bgr and not each.transpose
    ]


def _within(usual: list[Preprocessing], start: Preprocessing, options: ModelOptions) -> list[Preprocessing]:
    """The choices, with what the user has given kept."""
    if options.gives_values:
        usual = [replace(each, mean=start.mean, std=start.std) for each in usual]
    if options.gives_order:
        usual = [replace(start, mean=each.mean, std=each.std) for each in usual]
    return list(dict.fromkeys(usual))


def _clearly_better(
    model: Classifier, x: Tensor, y: Tensor, predicted: Tensor, choices: list[Preprocessing]
) -> _Choice | None:
    """The best of the choices and its predictions, if it beats the model's present ones beyond doubt."""
    start, right = model.preprocessing, predicted == y
    logits = {choice: torch.empty(0, len(model.class_names)) for choice in choices if choice != start}
    tried = len(logits)
    if not logits or not is_clear_gain(right, torch.ones_like(right), tried):
        return None
    variants = {choice: model.replace(preprocessing=choice) for choice in logits}
    # Successive halving: each round drops the worse half and doubles the examples.
    seen, count = 0, max(_FIRST_ROUND, len(y) // 2 ** tried.bit_length())
    while seen < len(y):
        for choice in logits:
            logits[choice] = torch.cat([logits[choice], variants[choice].logits(x[seen:count])])
        ranked = sorted(logits, key=lambda choice: _calibrated_loss(logits[choice], y[:count]))
        logits = {choice: logits[choice] for choice in ranked[: (len(ranked) + 1) // 2]}
        seen, count = count, 2 * count
    best, found = ranked[0], logits[ranked[0]].argmax(1)
    if is_clear_gain(right, found == y, tried) and not near_chance(model, found, y):
        return _Choice(best, found)
    return None


def _calibrated_loss(logits: Tensor, y: Tensor) -> float:
    """Cross-entropy at the best temperature. It is steadier than accuracy, and blind to the logits' scale."""
    spread = logits.std(1).median().clamp_min(1e-12)
    losses = [nn.functional.cross_entropy(logits * (gain / spread), y) for gain in torch.logspace(-1, 1.2, 23)]
    return torch.stack(losses).nan_to_num(math.inf).min().item()
