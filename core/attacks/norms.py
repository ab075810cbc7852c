"""The geometry of the L1, L2 and L∞ norms, for batches: axis 0 counts examples and the rest is one vector."""

import math

import torch
from torch import Tensor

from core.base.norms import DUAL, Norm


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


def project(vectors: Tensor, radii: Tensor, norm: Norm) -> Tensor:
    """The nearest point to each row in the ball of its radius. For L1, the method of Duchi et al. (2008)."""
    if norm == "inf":
        return vectors.clamp(-per_row(radii, vectors), per_row(radii, vectors))
    if norm == "2":
        return vectors * per_row((radii / lengths(vectors, norm).clamp_min(1e-30)).clamp_max(1), vectors)
    ordered = vectors.flatten(1).abs().sort(descending=True).values
    counts = torch.arange(1, math.prod(vectors.shape[1:]) + 1, device=vectors.device)
    threshold = ((ordered.cumsum(1) - radii[:, None]) / counts).amax(1).clamp_min(0)
    return vectors.sign() * (vectors.abs() - per_row(threshold, vectors)).clamp_min(0)
