"""The ways in which members see a table. No one scaling suits all tables, so the ensemble uses three."""

import torch
from torch import Tensor, nn

from core.anomaly.recipes import Scaling

# Whitening adds this share of the mean variance to every axis, so that empty axes are not magnified without bound.
RIDGE = 0.003


class Views(nn.Module):
    """Rows (B, D), centred and divided by their range, to (K, B, D) with a mean variance of 1.

    A view is y + ((y·U) ⊙ (g − 1))·Uᵀ, where y = x ⊙ scales, U holds the leading principal axes of y, and the gains g
    are 1 unless it whitens. It does not rotate, so each coordinate still stands for its own column.
    """

    sharing: Tensor
    scales: Tensor
    axes: Tensor
    gains: Tensor

    def __init__(self, kinds: tuple[Scaling, ...], features: int, rank: int) -> None:
        super().__init__()
        self.kinds = kinds
        alike = torch.tensor([[float(kind == other) for other in kinds] for kind in kinds])
        self.register_buffer("sharing", alike / alike.sum(1, keepdim=True), persistent=False)
        self.register_buffer("scales", torch.ones(len(kinds), 1, features))
        self.register_buffer("axes", torch.zeros(len(kinds), features, rank))
        self.register_buffer("gains", torch.ones(len(kinds), 1, rank))

    def fit(self, x: Tensor) -> None:
        filled = x.nan_to_num().double()
        covariance = filled.mT @ filled / len(x)
        fitted = {kind: _fit_view(kind, covariance, self.axes.shape[2]) for kind in set(self.kinds)}
        for member, kind in enumerate(self.kinds):
            self.scales[member], self.axes[member], self.gains[member] = fitted[kind]

    def forward(self, x: Tensor) -> Tensor:
        return self._stretch(x * self.scales, self.gains)

    def invert(self, seen: Tensor) -> Tensor:
        return self._stretch(seen, 1 / self.gains) / self.scales

    def pool(self, rebuilt: Tensor) -> Tensor:
        """Members that share a view remember different rows, and their mean is better than any one of them."""
        return (self.sharing @ rebuilt.flatten(1)).view_as(rebuilt)

    def _stretch(self, y: Tensor, gains: Tensor) -> Tensor:
        return y.baddbmm((y @ self.axes) * (gains - 1), self.axes.mT)


def _fit_view(kind: Scaling, covariance: Tensor, rank: int) -> tuple[Tensor, Tensor, Tensor]:
    deviations = covariance.diagonal().sqrt()
    scales = torch.ones_like(deviations)
    if kind == "z-score":
        scales = 1 / deviations.where(deviations > 0, deviations.mean())
    variances, axes = torch.linalg.eigh(covariance * scales * scales[:, None])
    variances, axes = variances.flip(0).clamp(min=0), axes.flip(1)[:, :rank]
    gains = torch.ones_like(variances)
    if kind == "whitened":
        padded = variances + RIDGE * variances.mean()
        gains[:rank] = (padded[rank - 1] / padded[:rank]).sqrt()
    # Libraries differ in the sign that they give an axis.
    axes = axes * axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()
    return scales / (variances * gains**2).mean().sqrt(), axes, gains[:rank]
