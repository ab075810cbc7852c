"""Training batches that are attacked or damaged, so that a model learns to withstand that."""

import torch
from torch import Tensor, nn

from core.training.damage import DAMAGES

_STRIDE = 1.25
"""In budgets, from a random start, as Wong, Rice and Kolter (2020) train."""
_DAMAGED_TOGETHER = 8


def attacked(model: nn.Module, images: Tensor, targets: Tensor, eps: float, steps: int) -> Tensor:
    """Projected gradient ascent on the loss, within `eps` of each pixel and within [0, 1] (Madry et al., 2018)."""
    low, high = (images - eps).clamp_min(0), (images + eps).clamp_max(1)
    points = low.lerp(high, torch.rand_like(images))
    for _ in range(steps):
        loss = nn.functional.cross_entropy(model(points.requires_grad_()), targets)
        (gradient,) = torch.autograd.grad(loss, points)
        points = (points.detach() + _STRIDE * eps / steps**0.5 * gradient.sign()).clamp(low, high)
    return points


def damaged(images: Tensor, generator: torch.Generator, share: float = 1.0) -> Tensor:
    """This share of the images, a few at a time, with a kind and strength of everyday damage drawn at random."""
    parts = []
    for part in images.split(_DAMAGED_TOGETHER):
        chance, kind, level = torch.rand(3, generator=generator).tolist()
        damage = DAMAGES[int(kind * len(DAMAGES))]
        strength = damage.strengths[int(level * len(damage.strengths))]
        parts.append(damage(part, strength, generator) if chance < share else part)
    return torch.cat(parts)
