"""From a reconstruction to a score, and to the share of it that each feature or pixel bears."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from core.anomaly.networks import ConvMemAAE, DenseMemAAE, Pass

_WINDOW = 8


class Inspection(NamedTuple):
    scores: Tensor
    """(B,)."""
    errors: Tensor
    """Of each feature (B, D), adding up to the score; or of each pixel (B, H, W)."""
    rebuilt: Tensor
    """As the members see it, (K, B, ...)."""
    network: Pass


def inspect(network: DenseMemAAE | ConvMemAAE, x: Tensor, usual: Tensor) -> Inspection:
    """`usual` is what `measure_usual` found on the training data."""
    if isinstance(network, ConvMemAAE):
        return _inspect_images(network, x, usual)
    squares, rebuilt, done = _row_errors(network, x)
    errors = (squares / (usual * len(squares) * x.shape[1])[:, None, None]).sum(0)
    return Inspection(errors.sum(1), errors, rebuilt, done)


def measure_usual(network: DenseMemAAE | ConvMemAAE, x: Tensor) -> Tensor:
    """For tables, each member's mean error, so that all have an equal say. For images, their mean variance."""
    if isinstance(network, ConvMemAAE):
        return network.present(x)[0].flatten(1).var(1, correction=0).mean()[None] + 1e-6
    return torch.cat([_row_errors(network, part)[0].mean(2) for part in x.split(128)], 1).mean(1) + 1e-4


def _row_errors(network: DenseMemAAE, x: Tensor) -> tuple[Tensor, Tensor, Pass]:
    """(x − x̂)² as each member sees it, (K, B, D). A missing cell takes the value that was rebuilt for it."""
    missing = x.isnan()
    for rounds_left in reversed(range(3 if missing.any() else 1)):
        inputs = network.present(x)
        done = network(inputs)
        rebuilt = network.views.pool(done.rebuilt)
        if rounds_left:
            x = network.views.invert(rebuilt).mean(0).where(missing, x)
    return (inputs - rebuilt).square().masked_fill(missing, 0), rebuilt, done


def _inspect_images(network: ConvMemAAE, x: Tensor, usual: Tensor) -> Inspection:
    """The paper's score is the mean squared error. The default departs from it in three ways.

    It blurs x − x̂ first, since a network misplaces the edges of normal images by a pixel. It divides by the image's
    own contrast, since faint images have small errors whatever they show. It adds the worst window, for small defects.
    """
    inputs = network.present(x)
    done = network(inputs)
    residuals = inputs[0] - done.rebuilt[0]
    if network.recipe.paper:
        errors = residuals.square().mean(1)
        return Inspection(errors.mean((1, 2)), errors, done.rebuilt, done)
    squares = (_blur(_blur(residuals)).square() + 0.02 * residuals.square()).mean(1)
    errors = squares / (inputs[0].flatten(1).var(1, correction=0) + usual / 4)[:, None, None]
    window = (min(_WINDOW, errors.shape[1]), min(_WINDOW, errors.shape[2]))
    worst = functional.avg_pool2d(errors, window, 2).amax((1, 2))
    return Inspection(errors.mean((1, 2)) + worst / 4, errors, done.rebuilt, done)


def _blur(images: Tensor) -> Tensor:
    """The mean of each 3 × 3 neighbourhood. Slices are several times faster than pooling."""
    padded = functional.pad(images, (1, 1, 1, 1))
    across = padded[..., :-2] + padded[..., 1:-1] + padded[..., 2:]
    return (across[..., :-2, :] + across[..., 1:-1, :] + across[..., 2:, :]) / 9
