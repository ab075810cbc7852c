"""From an example in which any value is allowed, to one that keeps to whole numbers and categories."""

from dataclasses import replace

import torch
from torch import Tensor

from core.attacks.goal import Found, Goal
from core.attacks.gradients import Linearise, best_gradients
from core.attacks.minimum_norm import minimum_norm
from core.attacks.norms import lengths, step_to_plane
from core.robustness.tables.space import TableSpace

_COARSE = 0.02
"""A column whose step is under this share of its spread is searched like any number, and rounded afterwards."""
_ROUNDS, _NEIGHBOURS, _FINALISTS, _NEAREST_ROWS = 8, 192, 2, 4
"""Enough to match an exhaustive search on the tables of the tests."""
_MOST_UNDONE, _VALUES_AT_ONCE = 256, 2**22
"""These keep time and memory in bounds for very wide tables."""
_JUST_BEYOND = (1, 1.002, 1.005, 1.01, 1.02, 1.05, 1.1, 1.2, 1.5, 2)
"""Rounding may bring an example back across the boundary, so it is tried at these multiples of its change."""


def allowed_example(
    space: TableSpace, goal: Goal, relaxed: Found, others: Tensor, other_logits: Tensor, generator: torch.Generator
) -> Found:
    """Start from `relaxed` and from real rows `others` (M, D) of other classes, then search among the coarse columns.

    Each round changes the coarse columns of the best example a little, in many ways, and completes the most promising
    of these with an attack on the remaining columns. An input leaves after two rounds without a gain.
    """
    stretches = torch.cat([torch.linspace(0.6, 2, 29), torch.logspace(0.35, 2, 20)])
    best = _along(space, goal, goal.inputs, relaxed.examples - goal.inputs, stretches)
    usable = goal.reached(other_logits.expand(len(goal.inputs), -1, -1))
    gaps = torch.cdist(goal.inputs, others).where(usable, torch.inf)
    for nearest in gaps.topk(min(_NEAREST_ROWS, len(others)), largest=False).indices.T:
        best = best.closer(_along(space, goal, goal.inputs, others[nearest] - goal.inputs, torch.linspace(0, 1, 17)))

    coarse = space.steps > _COARSE
    if not coarse.any():
        return best.closer(_along(space, goal, goal.inputs, relaxed.examples - goal.inputs, torch.tensor(_JUST_BEYOND)))
    linearise = best_gradients(goal)
    idle = torch.zeros_like(goal.classes)
    for _ in range(_ROUNDS):
        rows = goal.rows[idle < 2]
        if not len(rows):
            break
        before = best.distances
        for some in rows.split(max(1, _VALUES_AT_ONCE // (_NEIGHBOURS * len(coarse)))):
            starts = _neighbours(space, goal[some], best.examples[some], coarse, generator)
            best = best.closer_in(some, _completed(space, goal[some], best[some], starts, coarse, linearise))
        idle = torch.where(best.distances < 0.999 * before, 0, idle + 1)
    return best


def without_needless_changes(space: TableSpace, goal: Goal, found: Found) -> Found:
    """Undo, from the smallest up, each of a row's changes that the example can do without."""
    for columns in (found.examples - goal.inputs).abs().argsort(1).T[:_MOST_UNDONE, :, None]:
        undone = space.allowed(found.examples.scatter(1, columns, goal.inputs.gather(1, columns)), goal.inputs)
        trial = Found.at(goal, undone, goal.logits(undone))
        keep = trial.distances.isfinite() & (trial.distances <= found.distances)
        found = Found(undone.where(keep[:, None], found.examples), trial.distances.where(keep, found.distances))
    return found


def _along(space: TableSpace, goal: Goal, starts: Tensor, directions: Tensor, stretches: Tensor) -> Found:
    """The closest example among the allowed points near start + stretch · direction."""
    points = starts[:, None] + stretches.to(starts.device)[:, None] * directions[:, None]
    return _closest(goal, space.allowed(points, goal.inputs[:, None]))


def _closest(goal: Goal, points: Tensor) -> Found:
    """Of each input's points (B, n, D)."""
    owners = goal.rows.repeat_interleave(points.shape[1])
    points = points.flatten(0, 1)
    return Found.nothing(goal).closer_in(owners, Found.at(goal[owners], points, goal.logits(points)))


def _neighbours(space: TableSpace, goal: Goal, best: Tensor, coarse: Tensor, generator: torch.Generator) -> Tensor:
    """(B, n, D): the inputs, with the coarse columns of `best` or their own, after up to three random edits."""

    def random(*shape: int) -> Tensor:
        return torch.rand(shape, generator=generator).to(best.device)

    origins = goal.inputs[:, None]
    places = torch.arange(_NEIGHBOURS, device=best.device)[:, None]
    points = best[:, None].where(coarse & (places % 4 > 0), origins)
    for edit in range(3):
        # Columns that have changed are the likelier to be edited, so that changes are exchanged as well as added.
        changed = points != origins
        weights = coarse * (1 + changed * coarse.sum() / changed.sum(2, keepdim=True).clamp_min(1))
        chosen = (random(_NEIGHBOURS, len(coarse)) ** (1 / weights)).argmax(2, keepdim=True)
        # A step of 1.4 rounds to one, and outweighs the category that is on.
        stepped = points + torch.where(random(_NEIGHBOURS, 1) < 0.5, -1.4, 1.4) * space.steps
        edited = origins.where(changed & (random(_NEIGHBOURS, 1) < 0.4), stepped)
        applies = (torch.arange(len(coarse), device=best.device) == chosen) & (places // 4 % 3 >= edit) & (places > 1)
        points = space.allowed(edited.where(applies, points), origins)
    return points


def _completed(
    space: TableSpace, goal: Goal, best: Found, starts: Tensor, coarse: Tensor, linearise: Linearise
) -> Found:
    """The closest example that has the coarse columns of one of `starts` (B, n, D)."""
    owners = goal.rows.repeat_interleave(starts.shape[1])
    distinct = torch.cat([owners[:, None], starts.flatten(0, 1)], 1).unique(dim=0)
    owners, starts = distinct[:, 0].long(), distinct[:, 1:]
    near = lengths(starts - goal.inputs[owners], goal.norm) < best.distances[owners]
    owners, starts = owners[near], starts[near]
    if not len(owners):
        return best
    each = goal[owners]
    best = best.closer_in(owners, Found.at(each, starts, each.logits(starts)))
    if not (space.free & ~coarse).any():
        return best

    rest = replace(each, inputs=starts, bounds=(starts.where(coarse, each.low), starts.where(coarse, each.high)))
    logits, gradient = linearise(rest, starts)
    loss = rest.loss(logits).clamp_min(0)
    guess = starts + step_to_plane(loss, gradient, goal.norm, *rest.box)
    # Where the guess falls short of the boundary, the rest of the way is counted at the same rate.
    gained = (loss - rest.loss(rest.logits(guess))).clamp_min(1e-9)
    promise = lengths(starts + (guess - starts) * (loss / gained)[:, None] - each.inputs, goal.norm)
    promise = promise.where((guess != starts).any(1), torch.inf)
    order = promise.argsort(stable=True)
    order = order[owners[order].argsort(stable=True)]
    ranks = torch.arange(len(order), device=order.device) - torch.searchsorted(owners[order], owners[order])
    finalists = order[ranks < _FINALISTS]

    found = minimum_norm(rest[finalists], linearise=linearise, steps=20)
    directions = found.examples - starts[finalists]
    rounded = _along(space, each[finalists], starts[finalists], directions, torch.tensor(_JUST_BEYOND))
    return best.closer_in(owners[finalists], rounded)
