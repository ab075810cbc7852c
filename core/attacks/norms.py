"""The geometry of the L1, L2 and L∞ norms, for batches: axis 0 counts examples and the rest is one vector."""

import torch
from torch import Tensor

from core.base.norms import DUAL, Norm

_FAR = 1e18
"""Stands for no bound. Its square is still a float32."""


def per_row(values: Tensor, like: Tensor) -> Tensor:
    """Shape (B,) so that it broadcasts against `like` (B, ...)."""
    return values.view(-1, *[1] * (like.ndim - 1))


def lengths(vectors: Tensor, norm: Norm) -> Tensor:
    """‖v‖ for each row: (B, ...) -> (B,)."""
    axes = tuple(range(1, vectors.ndim))
    if norm == "2":
        return torch.linalg.vector_norm(vectors, dim=axes)
    # vector_norm is several times slower for these two on the CPU.
    return vectors.abs().sum(axes) if norm == "1" else vectors.abs().amax(axes)


def dual_lengths(gradients: Tensor, norm: Norm) -> Tensor:
    """‖∇g‖_q with 1/p + 1/q = 1: the most that g can change over a step of length 1 in the p-norm."""
    return lengths(gradients, DUAL[norm])


def steepest(gradients: Tensor, norm: Norm) -> Tensor:
    """The step of length 1 that raises the function most. It is zero where the gradient is."""
    if norm == "inf":
        return gradients.sign()
    if norm == "1":
        gradients = gradients * (gradients.abs() == per_row(lengths(gradients, "inf"), gradients))
    return gradients / per_row(lengths(gradients, norm).clamp_min(1e-30), gradients)


def room_along(directions: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """How far each value can move the way of its direction's sign, from 0 in the box low ≤ 0 ≤ high."""
    return (directions.sign() * _FAR).clamp(low, high).abs_()


def project(vectors: Tensor, radii: Tensor, norm: Norm, low: Tensor, high: Tensor) -> Tensor:
    """The nearest point to each row that is in both the ball of its radius and the box low ≤ 0 ≤ high.

    It is exact for L∞. For the others it is close, and never lies outside either.
    """
    radii = per_row(radii, vectors)
    boxed = vectors.clamp(low, high)
    if norm == "inf":
        return boxed.clamp_(-radii, radii)

    def share(part: Tensor) -> Tensor:
        return radii / per_row(lengths(part, norm), part).clamp_min(1e-30)

    if norm == "2":
        # The answer is clamp(λ·v) for some λ ≤ 1. This guess is exact unless a bound cuts the step short.
        scale = share(boxed).clamp_max_(1)
        nearest = (scale * vectors).clamp_(low, high)
        return nearest.mul_(share(nearest).clamp_max_(1))

    # The answer is clamp(|v| − τ, 0, room) for some τ ≥ 0 (Croce and Hein, 2021). Bisection needs no sort.
    sizes, room = vectors.abs().flatten(1), boxed.abs().flatten(1)
    width, limit = sizes.amax(1, keepdim=True), radii.view(-1, 1)
    threshold, zero = torch.zeros_like(width), sizes.new_zeros(())
    for _ in range(10):
        width = width / 2
        trial = threshold + width
        threshold = trial.where((sizes - trial).clamp_(zero, room).sum(1, keepdim=True) > limit, threshold)
    kept = (sizes - threshold).clamp_(zero, room).view(vectors.shape)
    return kept.mul_(share(kept).clamp_max(1)).copysign_(vectors)


def step_to_plane(value: Tensor, gradient: Tensor, norm: Norm, low: Tensor, high: Tensor) -> Tensor:
    """The shortest δ with value + gradient·δ = 0 in the box low ≤ 0 ≤ high, or the nearest miss."""
    downhill = -gradient * per_row(value.sign(), gradient)
    gain, needed = downhill.abs().flatten(1), value.abs()[:, None]
    room = room_along(downhill, low, high).flatten(1)
    if norm == "1":
        # Spend on the most effective value until it hits the range, then on the next.
        gain, order = gain.sort(descending=True)
        room = room.gather(1, order)
        before = torch.nn.functional.pad((gain * room).cumsum(1)[:, :-1], (1, 0))
        moves = ((needed - before) / gain.clamp_min(1e-30)).clamp_min(0).minimum(room)
        moves = torch.empty_like(moves).scatter_(1, order, moves)
    else:
        # δ = min(λ·direction, room). What it gains is concave in λ, so Newton's method rises to the answer.
        direction = gain if norm == "2" else torch.ones_like(gain)
        weight, level = gain * direction, torch.zeros_like(needed)
        moves = torch.zeros_like(gain)
        for _ in range(5):
            slope = (weight * (room - moves).sign()).sum(1, keepdim=True)
            missing = needed - (gain * moves).sum(1, keepdim=True)
            level = level + (missing / slope).where(slope > 1e-30, 0)
            moves = (level * direction).minimum(room)
    return moves.view(gradient.shape) * downhill.sign()
