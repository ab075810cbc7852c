"""Searches that need nothing but the model's answers."""

import torch
from torch import Tensor

from core.attacks.goal import Found, Goal
from core.attacks.norms import per_row


def pull_back(goal: Goal, found: Found, steps: int = 10) -> Found:
    """Bisect the line from each input to its example for the nearest point that still reaches the goal."""
    change = found.examples - goal.inputs
    share = torch.full_like(found.distances, 0.5)
    for step in range(steps):
        points = goal.clip(goal.inputs + per_row(share, change) * change)
        trial = Found.at(goal, points, goal.model.logits(points))
        found = found.closer(trial)
        share = share + torch.where(trial.distances.isfinite(), -0.25, 0.25) / 2**step
    return found


def towards_others(goal: Goal, others: Tensor, logits: Tensor, tries: int = 2) -> Found:
    """Walk towards the nearest of `others` (M, ...) that reach the goal. `logits` (M, K) are the model's for them."""
    usable = goal.reached(logits.expand(len(goal.inputs), -1, -1))
    distances = torch.cdist(goal.inputs.flatten(1), others.flatten(1)).where(usable, torch.inf)
    best = Found.nothing(goal)
    for nearest in distances.topk(min(tries, len(others)), largest=False).indices.T:
        best = best.closer(pull_back(goal, Found.at(goal, others[nearest], logits[nearest])))
    return best
