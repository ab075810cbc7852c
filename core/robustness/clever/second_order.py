"""Second-order CLEVER (Weng et al., 2018, "On Extensions of CLEVER"), in L2, for twice differentiable networks.

With γ = g(x₀), b = ‖∇g(x₀)‖ and a the largest spectral norm of g's Hessian in the ball, the margin at distance r is at
least γ − b·r − a·r²/2. That first reaches zero at r = 2γ / (b + √(b² + 2aγ)).
"""

import math

import numpy as np
import torch
from torch import Tensor

from core.attacks.goal import input_gradient
from core.attacks.norms import lengths, per_row
from core.base.errors import InputError, is_out_of_memory
from core.base.seeds import make_generator
from core.robustness.clever.score import fit_rows
from core.robustness.context import ScoringContext

_POWER_STEPS = 12
_FEWER_POINTS = 8
"""A Hessian's norm costs a dozen gradients, so each batch has this many times fewer points."""
_SEGMENTS, _NODES = 4, 48
_UNEXPLAINED = 0.05
"""The share of the gradient's change along a segment that the Hessians on it may fail to explain."""


def require_smooth(context: ScoringContext) -> None:
    """At a kink the gradient jumps though the Hessian is zero on both sides, so the score would mean nothing.

    The test is that the Hessians along a few segments add up to the change in the gradient.
    """
    centre = context.points(context.sample.take(slice(1)))
    weights = torch.linspace(-1, 1, len(context.model.class_names), device=centre.device)
    generator = make_generator(0, device=centre.device)
    _, ends = next(context.domain.offsets(_SEGMENTS, centre.shape[1:], "2", context.radius / 2, generator))
    nodes, shares = (torch.tensor(part / 2).to(centre) for part in np.polynomial.legendre.leggauss(_NODES))
    missed = allowed = 0.0
    try:
        for end in context.domain.clip(centre + ends)[:, None]:
            line = centre + per_row(nodes + 0.5, centre) * (end - centre)
            products = [
                _Curvature(context, part, weights).times((end - centre).expand_as(part)) for part in line.split(8)
            ]
            first, last = _Curvature(context, torch.cat([centre, end]), weights).gradients.detach()
            missed += float((torch.tensordot(shares, torch.cat(products), 1) - (last - first)).norm())
            allowed += float(_UNEXPLAINED * (last - first).norm() + 1e-5 * first.norm())
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise
        missed = math.inf
    if not missed <= allowed:
        raise InputError(
            f"The second-order score needs a smooth network, and the slopes of {context.model.name} change in jumps, "
            "as they do behind ReLU and max-pooling. Leave out --second-order."
        )


def second_order_score(
    context: ScoringContext, point: Tensor, logits: Tensor, targets: list[int], seen: Tensor
) -> float:
    """The smallest over `targets`. The Hessians at the offsets `seen` (n, ...) count as well as the fitted endpoint."""
    batches, batch_size = context.config.budget
    batch_size = max(2, batch_size // _FEWER_POINTS)
    predicted, score = int(logits.argmax()), context.radius
    for target in targets:
        weights = torch.zeros_like(logits)
        weights[predicted], weights[target] = 1, -1
        generator = make_generator(context.config.seed, 8, device=point.device)
        blocks = context.domain.offsets(batches * batch_size, point.shape, "2", context.radius, generator)
        norms = torch.cat([_hessian_norms(context, point + offsets, weights, generator) for _, offsets in blocks])
        maxima = norms.view(batches, batch_size).amax(1).cpu().numpy()
        (fit,) = fit_rows(maxima[None])
        on_the_way = float(_hessian_norms(context, point + seen, weights, generator).max())
        a = max(fit.location if fit else float(maxima.max()), on_the_way)
        b = float(_Curvature(context, point[None], weights).gradients.detach().norm())
        margin = float(logits @ weights)
        if divisor := b + math.sqrt(b**2 + 2 * a * margin):
            score = min(score, 2 * margin / divisor)
    return score


def _hessian_norms(context: ScoringContext, points: Tensor, weights: Tensor, generator: torch.Generator) -> Tensor:
    """(n,) spectral norms, by power iteration on Hessian-vector products."""
    norms = []
    for part in context.domain.clip(points).split(max(1, context.gradients.rows // 2)):
        curvature = _Curvature(context, part, weights)
        vectors = context.domain.along_free(torch.randn(part.shape, generator=generator, device=part.device))
        for _ in range(_POWER_STEPS):
            vectors = curvature.times(vectors / per_row(lengths(vectors, "2").clamp_min(1e-30), vectors))
        norms.append(lengths(vectors, "2"))
    return torch.cat(norms).nan_to_num(0, 0, 0)


class _Curvature:
    """The derivatives of g = logits · weights at some points (n, ...)."""

    @torch.enable_grad()
    def __init__(self, context: ScoringContext, points: Tensor, weights: Tensor) -> None:
        self.domain, self.points = context.domain, points.detach().clone().requires_grad_()
        value = (context.searched(self.points) @ weights).sum()
        (gradients,) = torch.autograd.grad(value, self.points, create_graph=True, materialize_grads=True)
        self.gradients = self.domain.along_free(gradients)

    def times(self, vectors: Tensor) -> Tensor:
        """Each point's Hessian times its vector."""
        return self.domain.along_free(input_gradient(self.gradients, self.points, vectors, keep_graph=True))
