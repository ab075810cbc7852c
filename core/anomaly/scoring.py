"""From a reconstruction to a score, and to the share of it that each feature or pixel bears."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from core.anomaly.networks import ConvMemAAE, DenseMemAAE, Pass

_WINDOW = 8
_NEIGHBOURS = 8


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
    """For tables, each member's mean error, so that all have an equal say.

    For images, their mean variance, and then the coarse and the fine error that score 1.
    """
    if isinstance(network, ConvMemAAE):
        images = network.present(x[: 8 * network.recipe.batch_size])[0]
        variance = images.flatten(1).var(1, correction=0).mean()[None] + 1e-6
        rebuilt = torch.cat([network(part[None]).rebuilt[0] for part in images.split(network.recipe.batch_size)])
        high = _image_errors(images, rebuilt, variance)[0].quantile(0.9, 0) + 1e-9
        # The fine error decides only where it is plainly too large.
        return torch.cat([variance, high[:1], 1.5 * high[1:]])
    return torch.cat([_row_errors(network, part)[0].mean(2) for part in x.split(128)], 1).mean(1) + 1e-4


def fill_gaps(network: DenseMemAAE, x: Tensor) -> Tensor:
    """Rows (B, D) with each NaN replaced by its mean in the decoded slots that are nearest in the row's other cells."""
    missing = x.isnan()
    if not (network.memory and missing.any()):
        return x.nan_to_num()
    slots, gappy = network.decoded_slots(), missing.any(1)
    guesses = torch.zeros_like(x)
    for rows in gappy.nonzero()[:, 0].split(256):
        # Σ (x − m)² over the filled cells, less the part that is the same for every slot.
        distances = (~missing[rows]).float() @ slots.square().mT - 2 * x[rows].nan_to_num() @ slots.mT
        guesses[rows] = slots[distances.topk(min(_NEIGHBOURS, len(slots)), largest=False).indices].mean(1)
    return guesses.where(missing, x)


def _row_errors(network: DenseMemAAE, x: Tensor) -> tuple[Tensor, Tensor, Pass]:
    """(x − x̂)² as each member sees it, (K, B, D), and 0 for a missing cell."""
    inputs = network.present(fill_gaps(network, x))
    done = network(inputs)
    rebuilt = network.views.pool(done.rebuilt)
    return (inputs - rebuilt).square().masked_fill(x.isnan(), 0), rebuilt, done


def _inspect_images(network: ConvMemAAE, x: Tensor, usual: Tensor) -> Inspection:
    """The paper's score is the mean squared error. The default's is the larger of a coarse error and a fine one."""
    inputs = network.present(x)
    done = network(inputs)
    if network.recipe.paper:
        errors = (inputs - done.rebuilt)[0].square().mean(1)
        return Inspection(errors.mean((1, 2)), errors, done.rebuilt, done)
    scores, maps = _image_errors(inputs[0], done.rebuilt[0], usual[0])
    scores, larger = (scores / usual[1:]).max(1)
    return Inspection(scores, maps.take_along_dim(larger[:, None, None, None], 1)[:, 0], done.rebuilt, done)


def _image_errors(images: Tensor, rebuilt: Tensor, usual_variance: Tensor) -> tuple[Tensor, Tensor]:
    """The coarse and the fine error, (B, 2), and their maps, (B, 2, H, W).

    The coarse error finds wrong shapes. It blurs x − x̂, since a network misplaces the edges of normal images by a
    pixel. It is divided by the image's own contrast, since a faint image has a small error whatever it shows. Its worst
    window is added, for small defects. The fine error is what the blur removes, and finds noise.
    """
    residuals = images - rebuilt
    blurred = _blur(residuals)
    contrast = images.flatten(1).var(1, correction=0) + usual_variance / 4
    coarse = _blur(blurred).square().mean(1) / contrast[:, None, None]
    fine = (residuals - blurred).square().mean(1)
    window = (min(_WINDOW, coarse.shape[1]), min(_WINDOW, coarse.shape[2]))
    worst = functional.avg_pool2d(coarse, window, 2).amax((1, 2))
    return torch.stack([coarse.mean((1, 2)) + worst / 4, fine.mean((1, 2))], 1), torch.stack([coarse, fine], 1)


def _blur(images: Tensor) -> Tensor:
    """The mean of each 3 × 3 neighbourhood. Slices are several times faster than pooling."""
    padded = functional.pad(images, (1, 1, 1, 1))
    across = padded[..., :-2] + padded[..., 1:-1] + padded[..., 2:]
    return (across[..., :-2, :] + across[..., 1:-1, :] + across[..., 2:, :]) / 9
