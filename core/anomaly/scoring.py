"""From a reconstruction to a score, and to the share of it that each feature or pixel bears."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from core.anomaly.image_errors import image_errors, usual_errors
from core.anomaly.networks import ConvMemAAE, DenseMemAAE, MemAAE, Pass

_NEIGHBOURS = 8
"""How many slots fill in a missing cell. A round number, with no recorded tuning."""
_WORST_SHARE = 0.015
"""A photograph's score is the mean error of this share of its patches, so that one small defect decides it."""


class Inspection(NamedTuple):
    scores: Tensor
    """(B,)."""
    errors: Tensor
    """Of each feature (B, D), adding up to the score; or of each pixel or patch (B, H, W)."""
    rebuilt: Tensor
    """As the members see it, (K, B, ...)."""
    network: Pass


def inspect(network: MemAAE, x: Tensor, usual: dict[str, Tensor]) -> Inspection:
    """`usual` is what `measure_usual` found on the training data. A photograph comes alone, as its grid."""
    if isinstance(network, ConvMemAAE):
        return _inspect_images(network, x, usual)
    if not isinstance(network, DenseMemAAE):
        return _inspect_patches(network, x, usual)
    squares, rebuilt, done = _row_errors(network, x)
    errors = (squares / (usual["errors"] * len(squares) * x.shape[1])[:, None, None]).sum(0)
    return Inspection(errors.sum(1), errors, rebuilt, done)


def measure_usual(network: MemAAE, x: Tensor) -> dict[str, Tensor]:
    """The errors of training data. For tables they are each member's mean, so that all members have an equal say."""
    if isinstance(network, ConvMemAAE):
        images = network.present(x[: 16 * network.hyper.batch_size])[0]
        rebuilt = torch.cat([network(part[None]).rebuilt[0] for part in images.split(network.hyper.batch_size)])
        return usual_errors(images, rebuilt)
    if not isinstance(network, DenseMemAAE):
        return {"errors": _patch_errors(network, x)[0].mean(1) + 1e-4}
    return {"errors": torch.cat([_row_errors(network, part)[0].mean(2) for part in x.split(128)], 1).mean(1) + 1e-4}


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


def _inspect_images(network: ConvMemAAE, x: Tensor, usual: dict[str, Tensor]) -> Inspection:
    inputs = network.present(x)
    done = network(inputs)
    if network.hyper.paper:
        errors = (inputs - done.rebuilt)[0].square().mean(1)
        return Inspection(errors.mean((1, 2)), errors, done.rebuilt, done)
    return Inspection(*image_errors(inputs[0], done.rebuilt[0], usual), done.rebuilt, done)


def _patch_errors(network: MemAAE, x: Tensor) -> tuple[Tensor, Pass]:
    """1 − cos(x, x̂) for each member and patch, (K, B). A blend of slots is short, so only its direction counts."""
    inputs = network.present(x)
    done = network(inputs)
    return (1 - torch.cosine_similarity(inputs, done.rebuilt, -1)).clamp(min=0), done


def _inspect_patches(network: MemAAE, grid: Tensor, usual: dict[str, Tensor]) -> Inspection:
    errors, done = _patch_errors(network, grid.flatten(0, 1))
    errors = (errors / usual["errors"][:, None]).mean(0)
    worst = errors.topk(math.ceil(_WORST_SHARE * len(errors))).values
    return Inspection(worst.mean()[None], errors.view(1, *grid.shape[:2]), done.rebuilt, done)
