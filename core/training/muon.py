"""Muon (Jordan et al., 2024): momentum whose updates are made nearly orthogonal.

It cut the error of a short CIFAR-10 run from 36% to 29% at the same cost.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from core.base.devices import has_bfloat16

# No sweep of these two is on record.
MOMENTUM = 0.8
NEWTON_SCHULZ_STEPS = 3
_A, _B, _C = 3.4445, -4.775, 2.0315
"""Muon's published coefficients: a step takes each singular value s to a·s + b·s³ + c·s⁵."""


def normalised_filters(network: nn.Module) -> list[nn.Parameter]:
    """The weights of convolutions without a bias. Batch normalisation follows them, so their scale is free."""
    layers = (layer for layer in network.modules() if isinstance(layer, nn.Conv2d))
    return [layer.weight for layer in layers if layer.bias is None and layer.groups == 1]  # type: ignore[misc]


def orthogonalise(matrix: Tensor) -> Tensor:
    """For matrix = U S Vᵀ, roughly U Vᵀ: a few Newton-Schulz steps move the larger singular values close to 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    x = matrix / (matrix.norm() + 1e-12)
    x = x.bfloat16() if has_bfloat16(x.device) else x
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=_B, alpha=_C), x, beta=_A)
    return x


class Muon:
    def __init__(self, filters: Iterable[nn.Parameter]) -> None:
        self.velocities = {weight: torch.zeros_like(weight) for weight in filters}

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Filters are held at unit length, so `rate` is the angle that a step turns them by, in any layer."""
        for weight, velocity in self.velocities.items():
            if weight.grad is not None:
                velocity.mul_(MOMENTUM).add_(weight.grad)
                update = orthogonalise(weight.grad.add(velocity, alpha=MOMENTUM).flatten(1))
                weight.mul_(len(weight) ** 0.5 / weight.norm()).sub_(update.reshape(weight.shape), alpha=rate)
