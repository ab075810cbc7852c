"""Searches that need nothing but the class that the model chooses."""

import torch
from torch import Tensor

from core.attacks.goal import Found, Goal
from core.attacks.norms import lengths, per_row, step_to_plane
from core.base.progress import SILENT, Progress


def pull_back(goal: Goal, *, found: Found, steps: int = 10, lowest: float = 0.0) -> Found:
    """Bisect the line from each input to its example, above the share `lowest`. Cost: `steps` forward passes."""
    change = found.examples - goal.inputs
    width = (1 - lowest) / 2
    share = torch.full_like(found.distances, lowest + width)
    for _ in range(steps):
        points = goal.clip(goal.inputs + per_row(share, change) * change)
        trial = Found.at(goal, points, goal.logits(points))
        found, width = found.closer(trial), width / 2
        share = share + torch.where(trial.distances.isfinite(), -width, width)
    return found


def towards_others(goal: Goal, *, others: Tensor, logits: Tensor, within: Tensor, tries: int = 2) -> Found:
    """Walk towards the nearest of `others` (M, ...) that reach the goal. `logits` (M, K) are the model's for them.

    Cost: one forward pass a try, and ten more where the goal is reached `within` (B,) of the input.
    """
    usable = goal.reached(logits.expand(len(goal.inputs), -1, -1))
    distances = torch.cdist(goal.inputs.flatten(1), others.flatten(1)).where(usable, torch.inf)
    best = Found.nothing(goal)
    for nearest in distances.topk(min(tries, len(others)), largest=False).indices.T:
        change = goal.clip(others[nearest]) - goal.inputs
        share = (within / lengths(change, goal.norm).clamp_min(1e-30)).clamp_max(1)
        points = goal.clip(goal.inputs + per_row(share, change) * change)
        trial = Found.at(goal, points, goal.logits(points))
        rows = goal.rows[trial.distances.isfinite()]
        if len(rows):
            best = best.closer_in(rows, pull_back(goal[rows], found=trial[rows]))
    return best


def walk_boundary(
    goal: Goal,
    *,
    found: Found,
    generator: torch.Generator,
    rounds: int = 10,
    queries: int = 100,
    enough: float = 0.0,
    progress: Progress = SILENT,
) -> Found:
    """Shorten examples that lie on the boundary, until they are within `enough`, as GeoDA does (Rahmati et al., 2020).

    The answers at random points around an example give the boundary's normal. The next example is sought towards the
    nearest point of that plane. Cost: about rounds·(queries + 24) forward passes.
    """
    normals = torch.zeros_like(goal.inputs)
    for round_ in range(rounds):
        rows = goal.rows[found.distances.isfinite() & (found.distances > enough)]
        if not len(rows):
            break
        some, examples = goal[rows], found.examples[rows]
        # Earlier normals still count, since a boundary curves little and each estimate is noisy.
        normals[rows] = 0.8 * normals[rows] + _normals(some, examples, queries, generator)
        height = (normals[rows] * (examples - some.inputs)).flatten(1).sum(1).abs()
        nearest = step_to_plane(-height, normals[rows], goal.norm, *some.box)
        beyond = some.clip(some.inputs + 2 * nearest)
        for share in (0.7, 0.3, 0.1):
            points = examples.lerp(beyond, share)
            trial = Found.at(some, points, some.logits(points))
            found = found.closer_in(rows, pull_back(some, found=trial, steps=7, lowest=0.3))
        progress((round_ + 1) / rounds)
    return found


def _normals(goal: Goal, examples: Tensor, queries: int, generator: torch.Generator) -> Tensor:
    """The mean of random directions, each signed by whether a short step along it stays an example."""
    noise = torch.randn(queries, *examples.shape[1:], generator=generator).to(examples.device)
    sizes = 0.3 * lengths(examples - goal.inputs, "2") / examples[0].numel() ** 0.5
    normals = []
    for row, (example, size) in enumerate(zip(examples, sizes, strict=True)):
        one = goal[row : row + 1]
        votes = one.reached(one.logits(one.clip(example + size * noise))[None])[0].float()
        normals.append(torch.tensordot(votes - votes.mean(), noise, 1))
    return torch.stack(normals)
