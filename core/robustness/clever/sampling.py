"""Uniform points in a ball."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from core.base.norms import Norm


def sample_ball(count: int, dimension: int, norm: Norm, radius: float, generator: torch.Generator) -> Tensor:
    """(count, dimension) points, uniform in the L_p ball around 0.

    Normal (L2) or Laplace (L1) noise, divided by its length, is uniform on the sphere. The share of the ball within
    r of the centre is (r/R)^d, so the distance is R·u^(1/d).
    """
    points = torch.empty(count, dimension, device=generator.device)
    if norm == "inf":
        return points.uniform_(-radius, radius, generator=generator)
    if norm == "2":
        length = points.normal_(generator=generator).norm(dim=1, keepdim=True)
    else:
        uniform = points.uniform_(-1, 1, generator=generator)
        size = uniform.abs().clamp_(2**-24, 1 - 2**-24).log_().neg_()
        points, length = size.copysign(uniform), size.sum(1, keepdim=True)
    distance = torch.rand(count, 1, generator=generator, device=generator.device) ** (1 / dimension)
    return points.mul_(radius * distance / length.clamp_min(1e-30))


def offsets(
    total: int, shape: Sequence[int], norm: Norm, radius: float, generator: torch.Generator, stops: Sequence[int] = ()
) -> Iterator[tuple[int, Tensor]]:
    """`total` fresh points as (position of the first, points (n, *shape)), a block at a time so that memory is flat.

    Blocks are also cut at each of `stops`, which does not change the points.
    """
    dimension = math.prod(shape)
    values = 2**26 if generator.device.type == "cuda" else 2**20
    block = 2 ** int(math.log2(max(8, min(values // dimension, 2**16))))
    for start in range(0, total, block):
        points = sample_ball(min(block, total - start), dimension, norm, radius, generator).view(-1, *shape)
        cuts = [stop - start for stop in stops if start < stop < start + len(points)]
        for first, part in zip([0, *cuts], points.tensor_split(cuts), strict=True):
            yield start + first, part


@dataclass(frozen=True)
class Domain:
    """The points that may be sampled around an input."""

    bounds: tuple[float, float] | tuple[Tensor, Tensor]
    """The lowest and highest values: one pair for all, which is quicker to apply, or (D,) each."""
    free: Tensor | None = None
    """(D,) which of a row's values may change, unless all may."""

    def clip(self, points: Tensor) -> Tensor:
        return points.clamp_(*self.bounds)

    def along_free(self, vectors: Tensor) -> Tensor:
        return vectors if self.free is None else vectors * self.free

    def offsets(
        self,
        total: int,
        shape: Sequence[int],
        norm: Norm,
        radius: float,
        generator: torch.Generator,
        stops: Sequence[int] = (),
    ) -> Iterator[tuple[int, Tensor]]:
        """As the function `offsets`, in the ball of the free values."""
        if self.free is None:
            yield from offsets(total, shape, norm, radius, generator, stops)
            return
        for first, part in offsets(total, [int(self.free.sum())], norm, radius, generator, stops):
            yield first, part.new_zeros(len(part), *shape).masked_scatter(self.free, part)
