"""The memory: a few prototypes of normal data, from which every reconstruction must be built."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from core.base.devices import has_bfloat16

# Cosines are good to about 1e-7 in float32, so a lower temperature would only magnify rounding.
LOWEST_TEMPERATURE = 1e-6
_CLUSTERING_ROUNDS = 4
_CANDIDATES = 8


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
        weights = self._weights(self._direction(codes) @ self._direction(self.slots).mT)
        return weights @ self.slots, weights

    def _weights(self, cosines: Tensor) -> Tensor:
        nearest = cosines.detach().amax(-1, keepdim=True)
        temperature = (
            self.temperature * (1 - nearest).clamp(min=0) + LOWEST_TEMPERATURE if self.relative else self.temperature
        )
        # Weights under e⁻³⁰ are shrunk to nothing anyway, and denormal numbers are very slow.
        logits = cosines.sub_(nearest).div_(temperature).clamp_(min=-30)
        return shrink(logits.softmax(-1), 1 / self.slots.shape[1])

    def _direction(self, vectors: Tensor) -> Tensor:
        return functional.normalize(functional.pad(vectors, (0, 1), value=self.anchor), dim=-1)


class LargeMemory(Memory):
    """For thousands of slots. Only the nearest few are weighed, since shrinkage would drop the rest."""

    def forward(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        """The weights (K, B, 8) are those of each code's own nearest slots."""
        blends, weights = zip(*map(self._recall, codes, self.slots), strict=True)
        return torch.stack(blends), torch.stack(weights)

    def _recall(self, codes: Tensor, slots: Tensor) -> tuple[Tensor, Tensor]:
        wanted, directions = self._direction(codes), self._direction(slots)
        with torch.no_grad():
            rough = _quick(wanted) @ _quick(directions).T
            chosen = rough.topk(min(_CANDIDATES, len(slots)), sorted=False).indices
        weights = self._weights((functional.embedding(chosen, directions) * wanted[:, None]).sum(-1))
        return functional.embedding_bag(chosen, slots, per_sample_weights=weights, mode="sum"), weights


def shrink(weights: Tensor, limit: float) -> Tensor:
    """Hard shrinkage: ŵᵢ = relu(wᵢ − λ)·wᵢ / (|wᵢ − λ| + ε) as ε → 0, rescaled to sum to 1.

    The largest of N weights is at least 1/N, so a λ just under that never empties a row.
    """
    kept = functional.threshold(weights, min(limit, 0.999 / weights.shape[-1]), 0.0)
    return kept / kept.sum(-1, keepdim=True)


def cluster_centres(points: Tensor, count: int) -> Tensor:
    """k-means by cosine: (count, C), from points (n, C) of one length and in random order."""
    centres = points[torch.arange(count, device=points.device) % len(points)]
    compared = _quick(points)
    for _ in range(_CLUSTERING_ROUNDS):
        directions = _quick(functional.normalize(centres, dim=1))
        nearest = torch.cat([(part @ directions.T).max(1).indices for part in compared.split(1024)])
        sizes = nearest.bincount(minlength=count)[:, None]
        means = torch.zeros_like(centres).index_add_(0, nearest, points) / sizes.clamp(min=1)
        centres = means.where(sizes > 0, centres)
    return centres


def _quick(vectors: Tensor) -> Tensor:
    """Good enough to find which slots are near, and three times as fast where the hardware has it."""
    return vectors.bfloat16() if has_bfloat16(vectors.device) else vectors


def entropy(weights: Tensor) -> Tensor:
    """The mean over rows of −Σ ŵᵢ log ŵᵢ."""
    return -(weights * (weights + 1e-12).log()).sum(-1).mean()
