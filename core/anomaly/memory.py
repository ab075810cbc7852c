"""The memory: a few prototypes of normal data, from which every reconstruction must be built."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# Cosines are good to about 1e-7 in float32, so a lower temperature would only magnify rounding.
LOWEST_TEMPERATURE = 1e-6


class Memory(nn.Module):
    """N slots of C numbers for each of K members: ẑ = shrink(softmax(cos(z, mᵢ) / T))·M.

    `anchor` is a constant that codes and slots gain as one more coordinate before they are compared. It makes the
    cosine see a code's length as well as its direction. With `relative`, a code's temperature is `temperature` times
    1 − cos to its nearest slot, so that it draws on a few slots in dense and sparse regions alike.
    """

    def __init__(self, shape: tuple[int, int, int], temperature: float, relative: bool, anchor: float) -> None:
        super().__init__()
        self.slots = nn.Parameter((2 * torch.rand(shape) - 1) / shape[2] ** 0.5)
        self.temperature, self.relative, self.anchor = temperature, relative, anchor

    def forward(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        """Codes (K, B, C) to what the memory makes of them (K, B, C), and the weights (K, B, N)."""
        cosines = self._direction(codes) @ self._direction(self.slots).mT
        nearest = cosines.detach().amax(-1, keepdim=True)
        temperature = (
            self.temperature * (1 - nearest).clamp(min=0) + LOWEST_TEMPERATURE if self.relative else self.temperature
        )
        # Weights under e⁻³⁰ are shrunk to nothing anyway, and denormal numbers are very slow.
        logits = cosines.sub_(nearest).div_(temperature).clamp_(min=-30)
        weights = shrink(logits.softmax(-1), 1 / self.slots.shape[1])
        return weights @ self.slots, weights

    def _direction(self, vectors: Tensor) -> Tensor:
        return functional.normalize(functional.pad(vectors, (0, 1), value=self.anchor), dim=-1)


def shrink(weights: Tensor, limit: float) -> Tensor:
    """Hard shrinkage: ŵᵢ = relu(wᵢ − λ)·wᵢ / (|wᵢ − λ| + ε) as ε → 0, rescaled to sum to 1.

    The largest of N weights is at least 1/N, so a λ just under that never empties a row.
    """
    kept = functional.threshold(weights, min(limit, 0.999 / weights.shape[-1]), 0.0)
    return kept / kept.sum(-1, keepdim=True)


def entropy(weights: Tensor) -> Tensor:
    """The mean over rows of −Σ ŵᵢ log ŵᵢ."""
    return -(weights * (weights + 1e-12).log()).sum(-1).mean()
