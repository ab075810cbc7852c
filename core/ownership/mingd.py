"""MinGD: the distance from an example to each class, by steepest descent under the L∞, L2 and L1 norms."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from core.attacks.norms import lengths, per_row, steepest
from core.base.errors import InputError
from core.base.norms import Norm
from core.base.progress import SILENT, Progress
from core.ownership.learners import margins

Network = Callable[[Tensor], Tensor]
STEP_SIZES: dict[Norm, float] = {"inf": 0.001, "2": 0.01, "1": 0.1}
"""The paper's."""
# Round limits on the cost, with no recorded tuning.
LONGEST_STRIDE = 50
"""The paper's steps are taken up to this many at a time, while the gradient says that the class is that far off."""
MOST_PASSES = 30
MOST_TARGETS = 20


def most_queries(classes: int) -> int:
    """For one example."""
    return 1 + len(STEP_SIZES) * min(classes, MOST_TARGETS) * MOST_PASSES


def mingd(
    network: Network, x: Tensor, y: Tensor, unit: Tensor, bounds: tuple[float, float], progress: Progress = SILENT
) -> tuple[Tensor, Tensor]:
    """Distances (n, 3, T), in multiples of `unit`, to the classes (n, T): the true one, then the likeliest others.

    The distance to the predicted class is 0, so column 0 says whether, and by how much, the model is wrong.
    """
    with torch.no_grad():
        logits = network(x)
    targets = logits.scatter(1, y[:, None], math.inf).topk(min(logits.shape[1], MOST_TARGETS)).indices
    owners, columns = (targets != logits.argmax(1, keepdim=True)).nonzero().T
    distances = x.new_zeros(len(x), len(STEP_SIZES), targets.shape[1])
    chunk = max(1, 2**18 // x[0].numel())
    for start in range(0, len(owners), chunk):
        rows, ranks = owners[start : start + chunk], columns[start : start + chunk]
        for index, norm in enumerate(STEP_SIZES):
            distances[rows, index, ranks] = distance_to_class(
                network, x[rows], targets[rows, ranks], norm, unit, bounds
            )
        progress(start / len(owners))
    return distances, targets


def distance_to_class(
    network: Network, x: Tensor, targets: Tensor, norm: Norm, unit: Tensor, bounds: tuple[float, float]
) -> Tensor:
    """‖x′ − x‖ (n,) where the descent first makes the target the top class, or as far as it got."""
    distances = x.new_zeros(len(x))
    rows = torch.arange(len(x), device=x.device)
    point, last_gap = x, x.new_zeros(len(x))
    for _ in range(MOST_PASSES):
        gap, gradient = _gap_and_gradient(network, point, targets[rows])
        arrived = gap < 0
        # The boundary lies within the last stride, where a straight line through the two gaps is zero.
        travelled = lengths((point - x[rows]) / unit, norm)
        share = (last_gap / (last_gap - gap)).where(arrived, 1.0)
        distances[rows] = distances[rows].lerp(travelled, share)
        rows, point, last_gap, gradient = (value[~arrived] for value in (rows, point, gap, gradient))
        if not len(rows):
            break
        point = _stride(point, last_gap, gradient * unit, norm, unit, bounds)
    return distances


def _gap_and_gradient(network: Network, x: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """How far the target's logit is behind the top one, and the gradient of the target's log-odds."""
    with torch.enable_grad():
        x = x.detach().requires_grad_()
        logits = network(x)
        index = targets[:, None]
        log_odds = logits.gather(1, index)[:, 0] - logits.scatter(1, index, -math.inf).logsumexp(1)
        if not log_odds.requires_grad:
            raise InputError("A model passes no gradients back, so MinGD cannot examine it. Use another method.")
        (gradient,) = torch.autograd.grad(log_odds.sum(), x)
    return -margins(logits.detach(), targets), gradient.nan_to_num(0.0)


def _stride(x: Tensor, gap: Tensor, gradient: Tensor, norm: Norm, unit: Tensor, bounds: tuple[float, float]) -> Tensor:
    """As many of the paper's steps as would close the gap if the network were linear."""
    gradient = gradient * (((x > bounds[0]) | (gradient > 0)) & ((x < bounds[1]) | (gradient < 0)))
    direction = _sparse_direction(gradient) if norm == "1" else steepest(gradient, norm)
    gain = STEP_SIZES[norm] * (gradient * direction).flatten(1).sum(1)
    steps = (gap / gain.clamp_min(1e-20) + 1).clamp_max(LONGEST_STRIDE)
    return (x + per_row(STEP_SIZES[norm] * steps, x) * direction * unit).clamp(*bounds)


def _sparse_direction(gradient: Tensor) -> Tensor:
    """Of L1 length 1, on the steepest 1% of the values: one pixel alone would reach its bound at once."""
    sizes = gradient.flatten(1).abs()
    threshold = sizes.topk(math.ceil(sizes.shape[1] / 100)).values[:, -1]
    direction = gradient.sign() * (gradient.abs() >= per_row(threshold, gradient))
    return direction / per_row(lengths(direction, "1").clamp_min(1), direction)
