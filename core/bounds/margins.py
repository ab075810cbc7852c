"""What the last backward pass shows: how much of a class's lead a change can take away."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from core.bounds.nonlinear import Range, Substitution
from core.bounds.region import Region
from core.bounds.rows import Rows, dense

WIDENING = 1 + 2**-17
"""Every bound on a change is widened by 128 roundings of float32, for the arithmetic of the proof itself."""
_CASES_A_ROUND = 12
_NEURONS_A_ROUND = 2
_WORTHWHILE = 0.01
"""Cases are tried if the neurons that they would settle account for this share of the lead.

All three were the best of a few values, by radius and time, on the networks with max-pooling.
"""
_EXTRA_ROUNDS = 3
_NEARLY = 1.12
"""A loss between 1 and this gets extra rounds, which cost less than a try at another radius and often save one."""


def widened(gain: Tensor, constant: Tensor) -> Tensor:
    return gain * WIDENING + constant + (WIDENING - 1) * constant.abs()


class Margins(NamedTuple):
    """Within the region that they were made for, each rival's logit gains at most rows·δ + constant on the class."""

    rows: Tensor
    constant: Tensor
    lead: Tensor
    """(R,): the class's lead over each rival at the unchanged input, less what rounding could take from it."""

    def losses(self, region: Region) -> Tensor:
        """(R,): the share of each lead that can be lost in their region, or in a smaller one. Below 1 is a proof."""
        lost = widened(region.gain(self.rows, exact=True).double(), self.constant.double())
        return torch.where(self.lead > 0, lost / self.lead, torch.inf).nan_to_num(torch.inf, torch.inf, torch.inf)


def loss_by_cases(
    losses: Tensor,
    weights: Tensor,
    span: Range,
    lines: Substitution,
    losses_with: Callable[[Tensor, Substitution], Tensor],
    rounds: int,
) -> float:
    """A lower figure for the largest of `losses` (R,), from taking the last layer's ReLUs case by case.

    `weights` (R, n) are those ReLUs' weights in each loss. For w > 0, w·ReLU(z) is the larger of 0 and w·z, so the
    worse of two cases can stand in for the chord, and neither case needs a constraint.
    `losses_with(rivals, substitution)` is the backward pass for some of the R rivals, with other lines for that layer.
    """
    bends = (span.low < 0) & (span.high > 0)
    slack = weights.clamp_min(0) * torch.where(bends, -span.low * span.high / (span.high - span.low), 0)
    rivals = torch.arange(len(losses), device=losses.device)
    cases = torch.full_like(weights, torch.nan)
    """For each row, the slope that each ReLU has been given, if any."""
    for done in range(rounds + _EXTRA_ROUNDS):
        order = losses.argsort(descending=True)
        worst = order[:_CASES_A_ROUND]
        left = slack[rivals[worst]] * cases[worst].isnan()
        top = left.topk(min(rounds * _NEURONS_A_ROUND, left.shape[1]), dim=1)
        gain, loss = float(top.values[0].sum()), float(losses[worst[0]])
        if gain < _WORTHWHILE or loss - gain > 1 or (done >= rounds and not 1 <= loss < _NEARLY):
            break
        # Splitting a case is of no use if it is already below where the worst one could get to.
        useful = (losses[worst] > loss - gain / 2) & (top.values[:, 0] > 0)
        parents, neurons, real = worst[useful], top.indices[useful], top.values[useful] > 0
        children = cases[parents]
        for place in range(min(_NEURONS_A_ROUND, neurons.shape[1])):
            splits = real[:, place].nonzero()[:, 0]
            children[splits, neurons[splits, place]] = 0
            active = children[splits].scatter_(1, neurons[splits, place, None], 1)
            children = torch.cat([children, active])
            parents, neurons, real = (torch.cat([values, values[splits]]) for values in (parents, neurons, real))
        found = losses_with(rivals[parents], _in_cases(children, span, lines)).minimum(losses[parents])
        kept = torch.ones_like(losses, dtype=torch.bool).index_fill_(0, parents, False)
        losses, rivals = torch.cat([losses[kept], found]), torch.cat([rivals[kept], rivals[parents]])
        cases = torch.cat([cases[kept], children])
    return float(losses.max())


def _in_cases(cases: Tensor, span: Range, lines: Substitution) -> Substitution:
    def substitute(rows: Rows) -> tuple[list[Rows], Tensor]:
        values, free, slopes = dense(rows), cases.isnan(), cases.nan_to_num(0)
        (moved,), constant = lines(values * free)
        fixed, centre = values * ~free, span.centre.float()
        return [dense(moved) + fixed * slopes], constant + (fixed * (slopes * centre - centre.clamp_min(0))).sum(1)

    return substitute
