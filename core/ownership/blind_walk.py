"""Blind Walk: how many steps along a random ray until the model stops naming the true class. It needs labels only."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from core.attacks.norms import per_row
from core.base.progress import SILENT, Progress
from core.base.seeds import make_generator

Labeller = Callable[[Tensor], Tensor]
NOISES = ("Uniform", "Gaussian", "Laplace")
RAYS = 10
"""For each noise, as in the paper."""
MOST_STEPS = 50
"""As in the paper."""
STRIDE = 8
"""With this stride, over 99% of rays end as they would by single steps ("Blind Walk's queries" in docs/figures.md)."""
MOST_QUERIES = 1 + len(NOISES) * RAYS * (MOST_STEPS // STRIDE + int(math.log2(STRIDE)))
"""For one example."""


def directions(count: int, shape: torch.Size, generator: torch.Generator) -> Tensor:
    """(count, 3·RAYS, *shape): uniform, then Gaussian, then Laplace noise, each of variance 1."""
    size = (count, RAYS, *shape)
    uniform, for_laplace = torch.rand((2, *size), generator=generator) * 2 - 1
    laplace = for_laplace.sign() * -(1 - for_laplace.abs()).clamp_min(1e-7).log() / math.sqrt(2)
    return torch.cat([uniform * math.sqrt(3), torch.randn(size, generator=generator), laplace], 1)


def steps_to_boundary(label: Labeller, x: Tensor, y: Tensor, rays: Tensor, bounds: tuple[float, float]) -> Tensor:
    """For x (n, ...) and rays (n, R, ...), the first k with label(x + k·ray) ≠ y: (n, R).

    It is 0 where the model is wrong at x, and MOST_STEPS + 1 where the ray never leaves the class. It takes STRIDE
    steps at a time and then bisects, so it differs from a walk of single steps only if a ray leaves and soon returns.
    """
    owners = torch.arange(len(x), device=x.device).repeat_interleave(rays.shape[1])
    flat = rays.flatten(0, 1)
    inside = torch.zeros_like(owners)
    outside = (label(x) == y)[owners] * (MOST_STEPS + 1)
    while len(open_rays := (outside - inside > 1).nonzero()[:, 0]):
        low, high = inside[open_rays], outside[open_rays]
        middle = torch.where(high > MOST_STEPS, (low + STRIDE).clamp_max(MOST_STEPS), (low + high) // 2)
        points = flat[open_rays].mul_(per_row(middle, flat)).add_(x[owners[open_rays]]).clamp_(*bounds)
        holds = label(points) == y[owners[open_rays]]
        inside[open_rays], outside[open_rays] = middle.where(holds, low), high.where(holds, middle)
    return outside.view(len(x), -1)


def blind_walk(
    label: Labeller,
    x: Tensor,
    y: Tensor,
    step: Tensor,
    bounds: tuple[float, float],
    seed: int,
    progress: Progress = SILENT,
) -> Tensor:
    """Steps to the boundary, (n, 3, RAYS), on rays that depend on the seed alone. `step` broadcasts against x[0]."""
    generator = make_generator(seed, 2)
    chunk = max(1, 2**19 // (len(NOISES) * RAYS * x[0].numel()))
    walks = []
    for start in range(0, len(x), chunk):
        part = slice(start, start + chunk)
        rays = directions(len(x[part]), x.shape[1:], generator).to(x.device) * step
        walks.append(steps_to_boundary(label, x[part], y[part], rays, bounds))
        progress(start / len(x))
    return torch.cat(walks).view(len(x), len(NOISES), RAYS)


def fitted_step(label: Labeller, x: Tensor, y: Tensor, unit: Tensor, bounds: tuple[float, float], seed: int) -> float:
    """The multiple of `unit` at which a third of the rays cross within 16 steps.

    At the paper's fixed scale, 70% of rays on Fashion-MNIST never crossed. The third and the 16 are round numbers.
    """
    step = 0.02
    for _ in range(6):
        steps = blind_walk(label, x, y, step * unit, bounds, seed).float()
        if not steps.any():
            break
        ratio = steps[steps > 0].quantile(1 / 3).item() / 16
        step *= ratio
        if 0.8 < ratio < 1.25:
            break
    return step
