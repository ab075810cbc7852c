"""The ways in which members see a table. No one scaling suits all tables, so the ensemble uses three."""

import torch
from torch import Tensor, nn

from core.anomaly.hyperparameters import Scaling

# Both belong to the default preset for tables, and were chosen with it. Neither has a sweep on record.
RIDGE = 0.003
"""Whitening adds this share of the mean variance to every axis, so that empty axes are not magnified without bound."""
POOLING = 0.3
"""How far `pool` moves each reconstruction."""
_MOST_EXACT, _SPARE_AXES, _ITERATIONS = 256, 16, 3
"""For `principal_axes`. Round figures."""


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
        self.register_buffer("sharing", torch.eye(len(kinds)).lerp(alike / alike.sum(1, keepdim=True), POOLING))
        self.register_buffer("scales", torch.ones(len(kinds), 1, features))
        self.register_buffer("axes", torch.zeros(len(kinds), features, rank))
        self.register_buffer("gains", torch.ones(len(kinds), 1, rank))

    def fit(self, x: Tensor) -> None:
        filled = x.nan_to_num()
        differing = (filled != filled.median(0).values).double().mean(0)
        untied = (filled.double().square().mean(0) / differing).where(differing > 0, 1.0)
        fitted = {kind: _fit_view(kind, filled, untied, self.axes.shape[2]) for kind in dict.fromkeys(self.kinds)}
        for member, kind in enumerate(self.kinds):
            self.scales[member], self.axes[member], self.gains[member] = fitted[kind]

    def forward(self, x: Tensor) -> Tensor:
        return self._stretch(x * self.scales, self.gains)

    def invert(self, seen: Tensor) -> Tensor:
        return self._stretch(seen, 1 / self.gains) / self.scales

    def pool(self, rebuilt: Tensor) -> Tensor:
        """Move each member's reconstruction part of the way to the mean of those that share its view.

        Their mean is the better estimate, but their disagreement is itself a sign of a sparse region.
        """
        return (self.sharing @ rebuilt.flatten(1)).view_as(rebuilt)

    def _stretch(self, y: Tensor, gains: Tensor) -> Tensor:
        return y.baddbmm((y @ self.axes) * (gains - 1), self.axes.mT)


def _fit_view(kind: Scaling, x: Tensor, untied: Tensor, rank: int) -> tuple[Tensor, Tensor, Tensor]:
    """`untied` is each column's variance among the rows that differ from its median.

    A column that is nearly always the same has a tiny plain variance, and dividing by that would let its rare values
    drown every other column.
    """
    scales = untied.rsqrt() if kind == "z-score" else torch.ones_like(untied)
    y = x * scales.float()
    plain = y.double().square().mean(0)
    added = (untied - plain) / 20 if kind == "whitened" else torch.zeros_like(plain)
    variances, axes = principal_axes(y, added, rank)
    total = (plain + added).sum()
    gains = torch.ones_like(variances)
    if kind == "whitened":
        padded = variances + RIDGE * total / len(plain)
        gains = (padded[-1] / padded).sqrt()
    # Libraries differ in the sign that they give an axis.
    axes = axes * axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()
    mean_variance = (total - (variances * (1 - gains**2)).sum()) / len(plain)
    return scales / mean_variance.sqrt(), axes, gains


def principal_axes(y: Tensor, added: Tensor, rank: int) -> tuple[Tensor, Tensor]:
    """The leading eigenvalues (rank,) and eigenvectors (D, rank) of yᵀy / N + diag(added), in float64.

    A wide table's come from subspace iteration (Halko et al., 2011), which costs N·D·rank where `eigh` costs D³.
    """
    features = y.shape[1]
    if features <= _MOST_EXACT:
        variances, axes = torch.linalg.eigh(y.double().mT @ y.double() / len(y) + added.diag())
    else:
        basis = torch.randn(features, rank + _SPARE_AXES, generator=torch.Generator().manual_seed(0)).to(y.device)
        for _ in range(_ITERATIONS):
            basis = torch.linalg.qr(y.mT @ (y @ basis) / len(y) + added.float()[:, None] * basis).Q
        projected, basis = (y @ basis).double(), basis.double()
        variances, turn = torch.linalg.eigh(projected.mT @ projected / len(y) + basis.mT @ (added[:, None] * basis))
        axes = basis @ turn
    return variances.flip(0)[:rank].clamp(min=0), axes.flip(1)[:, :rank]
