"""The changes that a proof covers, and the most that a linear function can gain from them."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from core.base.norms import Norm
from core.bounds.linear import Gather, Scale
from core.bounds.rows import Rows, beside, coefficients, dot, flat


@dataclass(frozen=True)
class Region:
    """Changes δ = scale·t with ‖t‖ ≤ eps and −down ≤ t ≤ up. The tensors are (n,), and none is negative."""

    norm: Norm
    eps: float
    scale: Tensor
    down: Tensor
    up: Tensor

    @classmethod
    def around(cls, x: Tensor, bounds: tuple[float, float], norm: Norm, scale: Tensor | None) -> "Region":
        """Every change that keeps x within the bounds."""
        scale = torch.ones_like(x) if scale is None else scale.to(x).expand_as(x)
        down, up = (torch.where(scale > 0, room.clamp_min(0) / scale, 0) for room in (x - bounds[0], bounds[1] - x))
        return cls(norm, torch.inf, scale.flatten(), down.flatten(), up.flatten())

    def reach(self) -> float:
        """The size of the largest change that the bounds allow."""
        return float(torch.linalg.vector_norm(self.down.maximum(self.up), float(self.norm)))

    def within(self, eps: float) -> "Region":
        return replace(self, eps=eps, down=self.down.clamp_max(eps), up=self.up.clamp_max(eps))

    def after(self, layer: Gather | Scale) -> "Region":
        """The same changes, seen after a permutation or a scaling."""
        if isinstance(layer, Gather):
            return replace(self, scale=layer.apply(self.scale), down=layer.apply(self.down), up=layer.apply(self.up))
        flipped = layer.factor < 0
        down, up = torch.where(flipped, self.up, self.down), torch.where(flipped, self.down, self.up)
        return replace(self, scale=layer.spread(self.scale), down=down, up=up)

    def gain(self, rows: Rows, *, exact: bool = False) -> Tensor:
        """(R,): at least the largest rows·δ. It is always exact in L∞, and in the other norms on request."""
        values = coefficients(rows)
        if self.norm == "inf":
            down, up = self.scale * self.down, self.scale * self.up
            return dot(values.clamp_min(0), beside(rows, up + down)) - dot(values, beside(rows, down))
        values = flat(values * beside(rows, self.scale))
        room = torch.where(values > 0, flat(beside(rows, self.up)), flat(beside(rows, self.down)))
        slopes = values.abs_().mul_(room.sign())
        if self.norm == "1":
            return _gain_in_l1(slopes, room, self.eps, exact)
        return _gain_in_l2(slopes, room, self.eps, exact)


def _gain_in_l1(slopes: Tensor, room: Tensor, eps: float, exact: bool) -> Tensor:
    """By duality, any λ ≥ 0 gives the bound λ·eps + Σ room·max(slope − λ, 0).

    The best λ is the slope at which the budget runs out, when it is spent on the steepest values first.
    """
    if exact:
        steepest, order = slopes.sort(1, descending=True)
        price = (steepest * (room.gather(1, order).cumsum(1) >= eps)).amax(1)
        return price * eps + ((slopes - price[:, None]).clamp_min(0) * room).sum(1)
    return (slopes.amax(1) * eps).minimum(torch.linalg.vecdot(slopes, room))


def _gain_in_l2(slopes: Tensor, room: Tensor, eps: float, exact: bool) -> Tensor:
    """By duality, any λ > 0 gives the bound λ·eps²/2 + Σ (slope·t − λ·t²/2), with t = min(room, slope/λ).

    The best λ has ‖t‖ = eps. Each round shares what the values at their limit leave among the others.
    """
    price = torch.linalg.vector_norm(slopes, dim=1, keepdim=True) / eps
    plain = (price[:, 0] * eps**2).minimum(torch.linalg.vecdot(slopes, room))
    if not exact:
        return plain
    slopes, room, price = slopes.double(), room.double(), price.double().clamp_min(1e-100)
    for _ in range(30):
        full = slopes >= price * room
        left = (eps**2 - (room * full).square().sum(1, keepdim=True)).clamp_min(1e-100)
        earlier, price = (
            price,
            ((slopes * ~full).square().sum(1, keepdim=True) / left).sqrt().clamp_min(1e-100).minimum(price),
        )
        if bool((price >= earlier * (1 - 1e-4)).all()):
            break
    step = room.minimum(slopes / price)
    return (price[:, 0] * eps**2 / 2 + (step * (slopes - price * step / 2)).sum(1)).float().minimum(plain)
