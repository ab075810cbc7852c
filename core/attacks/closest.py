"""How near each input has come to the goal, within a budget."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from core.attacks.goal import Found, Goal, improving
from core.attacks.norms import lengths


class Closest:
    """For each input, the point within `eps` that has the lowest shortfall so far, and its logits."""

    def __init__(self, goal: Goal, eps: float) -> None:
        self.goal, self.eps = goal, eps
        self.clean_logits = goal.logits(goal.inputs)
        self.points, self.logits = goal.inputs.clone(), self.clean_logits.clone()
        self.broken = goal.reached(self.logits)
        # Adding a change to an input rounds it, which must not take it over the budget.
        rounding = 2**-23 * float(lengths(goal.inputs, goal.norm).max()) + 1e-6 * eps
        self.radius = eps - min(rounding, 0.01 * eps)
        self.block = max(16, (2**26 if goal.inputs.is_cuda else 2**18) // goal.inputs[0].numel())
        """How many rows to descend at once, which bounds the memory and keeps a CPU's work in its cache."""

    def keep(self, owners: Tensor, points: Tensor, logits: Tensor) -> None:
        """Take the points (N, ...) that come closer for their `owners` (N,), which may repeat, than any before."""
        shortfalls = replace(self.goal, classes=self.goal.classes[owners]).shortfall(logits)
        better = improving(owners, shortfalls, self.goal.shortfall(self.logits).masked_fill(self.broken, -torch.inf))
        self.points[owners[better]], self.logits[owners[better]] = points[better], logits[better]
        self.broken = self.goal.reached(self.logits)

    def keep_within(self, rows: Tensor, found: Found) -> None:
        """Take those of the examples for these rows that lie within the budget."""
        within = found.distances <= self.eps
        if within.any():
            self.keep(rows[within], found.examples[within], self.goal.logits(found.examples[within]))

    def unbroken(self) -> Tensor:
        return (~self.broken).nonzero()[:, 0]

    def nearest(self, rows: Tensor, share: float = 1.0) -> Tensor:
        """Of the unbroken among these rows, the share that has the least left of its shortfall, or at least 8."""
        rows = rows[~self.broken[rows]]
        left = self.goal.shortfall(self.logits) / self.goal.shortfall(self.clean_logits)
        return rows[left[rows].argsort(stable=True)[: max(8, math.ceil(share * len(rows)))]]

    def found(self) -> Found:
        found = Found.at(self.goal, self.points, self.logits)
        return Found(found.examples, found.distances.where(found.distances <= self.eps, torch.inf)).verified(self.goal)
