"""SLOPE (Wood and Zhang, 1996), the estimate without gradients that the paper sets beside CLEVER."""

import torch
from torch import Tensor

from core.attacks.norms import lengths
from core.base.seeds import make_generator
from core.robustness.context import ScoringContext


def slope_score(context: ScoringContext, centre: Tensor, predicted: int, targets: list[int]) -> float:
    """min over targets of g(x₀)/L, with L the largest |g(x) − g(y)|/‖x − y‖ between sampled pairs.

    A random pair almost never lines up with the gradient, so L is far too small and the score far too high.
    """
    model, config, domain = context.searched, context.config, context.domain

    def margins(points: Tensor) -> Tensor:
        logits = model.logits(points)
        return logits[:, [predicted]] - logits[:, targets]

    batches, batch_size = config.budget
    generator = make_generator(config.seed, 2, device=centre.device)
    steepest = torch.zeros(len(targets), device=centre.device)
    for _, part in domain.offsets(batches * batch_size, centre.shape, config.norm, context.radius, generator):
        points = domain.clip(centre + part)
        values = margins(points)
        runs = lengths(points - points.roll(1, 0), config.norm).clamp_min(1e-30)
        steepest = steepest.maximum(((values - values.roll(1, 0)).abs() / runs[:, None]).amax(0))
    return (margins(centre[None])[0] / steepest).nan_to_num(0, torch.inf).min().item()
