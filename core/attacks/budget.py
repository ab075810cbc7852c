"""An example within a budget for each of many inputs, by a search that spends little on those that it cannot break.

The stages with gradients were sized to a 25th of AutoAttack's passes, and adjusted beside it on the MATLAB TRADES
model, the six-layer sigmoid model and sample:cnn-adversarial. The numbers of queries without gradients are judgements.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from core.attacks.closest import Closest
from core.attacks.decisions import towards_others, walk_boundary
from core.attacks.differences import by_differences
from core.attacks.goal import Found, Goal
from core.attacks.gradients import Linearise, best_gradients, by_backpropagation, tells_the_truth
from core.attacks.minimum_norm import minimum_norm
from core.attacks.norms import lengths, per_row
from core.attacks.pgd import pgd
from core.attacks.square import square
from core.base.devices import true_float32
from core.base.progress import SILENT, Progress
from core.base.seeds import make_generator

_RIVALS = 9
"""As in AutoAttack."""
_STAGES = ((9.0, 6), (3.0, 16), (1.0, 30), (0.25, 80))
"""For each unbroken input, how many (input, rival) pairs a stage takes, the closest first, and its steps."""
_MOST_ROUNDS = 4
"""The later stages run again, from new starts, for as long as their long runs break inputs."""
_LEAST_SHARE = 0.4
"""Stages are sized as if this share of the inputs were unbroken, so that a few hard ones get a thorough search."""
_FEWEST = 12
"""Pairs in a stage, since a pass of fewer is hardly quicker."""


@dataclass(frozen=True)
class FoundWithin(Found):
    """Examples within the budget. They are not the closest that there are."""

    suspect: Tensor
    """(B,) whether the model's own gradients failed for this input, so that BPDA or a search without them was used."""


@true_float32()
def attack_within(goal: Goal, eps: float, *, seed: int = 0, progress: Progress = SILENT) -> FoundWithin:
    """Search for an example within `eps` of each input. One that already reaches the goal is its own, at distance 0.

    A few steps towards the runner-up break the easy inputs. The rest get a few towards each of nine rivals, and the
    pairs that came closest get longer runs from random starts. Where the gradients are suspect, the search ends
    without them.

    Cost: about 3 gradients for an easy input, and 150 to 400 for an unbroken one. Where BPDA does not mend the
    gradients, thousands of forward passes.
    """
    suspect = torch.zeros_like(goal.classes, dtype=torch.bool)
    if not len(suspect):
        return FoundWithin(goal.inputs, suspect.float(), suspect)
    closest, generator = Closest(goal, eps), make_generator(seed)
    rows = closest.unbroken()
    if eps > 0 and len(rows):
        linearise = best_gradients(goal[rows])
        suspect[rows] = linearise is not by_backpropagation
        _with_gradients(closest, linearise, generator, progress.part(0, 0.8))
        misled = _misled(closest, linearise, generator)
        if linearise is by_backpropagation:
            _without_gradients(closest, misled, generator, progress.part(0.8, 1))
        else:
            _after_bpda(closest, misled, generator, progress.part(0.8, 1))
        suspect[misled] = True
    progress(1)
    found = closest.found()
    return FoundWithin(found.examples, found.distances, suspect)


def _with_gradients(closest: Closest, linearise: Linearise, generator: torch.Generator, progress: Progress) -> None:
    goal = closest.goal
    pgd(closest, owners=closest.unbroken(), linearise=linearise, steps=3, progress=progress.part(0, 0.05))
    owners, rivals = _pairs(closest, closest.unbroken(), _RIVALS)
    left = torch.full_like(owners, torch.inf, dtype=torch.float)

    def run(stage: int, progress: Progress) -> int:
        """How many inputs the stage broke."""
        rows, (share, steps) = closest.unbroken(), _STAGES[stage]
        pairs = torch.isin(owners, rows).nonzero()[:, 0]
        if not len(pairs):
            return 0
        count = math.ceil(share * max(len(rows), _LEAST_SHARE * len(goal.inputs)))
        pairs = pairs[left[pairs].argsort(stable=True)[: max(_FEWEST, count)]]
        if stage > 0:
            pairs = pairs.repeat(max(1, _FEWEST // len(pairs)))
        shares = pgd(
            closest,
            owners=owners[pairs],
            rivals=None if rivals is None else rivals[pairs],
            linearise=linearise,
            steps=steps,
            generator=generator if stage > 0 else None,
            progress=progress,
        )
        left.scatter_reduce_(0, pairs, shares, "amin")
        return len(rows) - len(closest.unbroken())

    start = 0.25
    run(0, progress.part(0.05, start))
    for _ in range(_MOST_ROUNDS):
        # Each round takes the larger part of what is left of the progress bar.
        width = (1 - start) / 5
        broken = [run(stage, progress.part(start + (stage - 1) * width, start + stage * width)) for stage in (1, 2, 3)]
        start += 3 * width
        if not any(broken[1:]):
            break
        # Long runs still pay, so the loss is bumpy. A search from the inside out falls into other dips.
        _from_inside(closest, closest.nearest(owners.unique(), 0.5), linearise, generator)


def _pairs(closest: Closest, rows: Tensor, count: int) -> tuple[Tensor, Tensor | None]:
    """Each of these rows with each of its likeliest rivals. A targeted search has no choice of them."""
    if closest.goal.targeted:
        return rows, None
    rivals = closest.goal.likeliest_rivals(closest.clean_logits, count)[rows]
    return rows.repeat_interleave(rivals.shape[1]), rivals.flatten()


def _from_inside(closest: Closest, rows: Tensor, linearise: Linearise, generator: torch.Generator) -> None:
    for first in range(0, len(rows), closest.block):
        some = rows[first : first + closest.block]
        goal, seed = closest.goal[some], int(torch.randint(2**31, (), generator=generator))
        rivals = None if goal.targeted else goal.likeliest_rivals(closest.clean_logits[some], _RIVALS)
        found = minimum_norm(
            goal, linearise=linearise, steps=42, rivals=rivals, first_radius=closest.radius / 2, seed=seed
        )
        closest.keep_within(some, found)


def _misled(closest: Closest, linearise: Linearise, generator: torch.Generator) -> Tensor:
    """The unbroken rows where a few random points did as well as the gradients, or all if those are mostly false."""
    rows = closest.unbroken()
    if not len(rows):
        return rows
    goal = closest.goal[rows]
    # BPDA's gradients are false over short steps by design.
    if linearise is by_backpropagation:
        truthful = tells_the_truth(closest.goal[:32], linearise, closest.radius / 100)
        if truthful.float().mean() < 0.5:
            return rows
    clean = goal.shortfall(closest.clean_logits[rows])
    gain = clean - goal.shortfall(closest.logits[rows])
    points, logits = square(goal, eps=closest.radius, queries=4, generator=generator)
    closest.keep(rows, points, logits)
    return rows[(clean - goal.shortfall(logits) >= gain) | (gain <= 0)]


def _after_bpda(closest: Closest, misled: Tensor, generator: torch.Generator, progress: Progress) -> None:
    """BPDA is only an approximation, so near misses get a search that sees the real steps.

    Behind a saturated output every input seems misled, though BPDA did well. So the dear search must first succeed on
    the nearest few.
    """
    near = closest.nearest(closest.unbroken(), 0.1)
    before = closest.goal.shortfall(closest.logits)[near]
    _by_scores(closest, near, 150, generator, progress.part(0, 0.2))
    if (closest.goal.shortfall(closest.logits)[near] < 0.7 * before).sum() > len(near) / 4:
        # Coarse steps reward a change that is spent on just crossing them, which BPDA cannot see.
        _by_scores(closest, closest.nearest(closest.unbroken(), 0.3), 1500, generator, progress.part(0.2, 1))
        return
    misled = closest.nearest(misled)
    count = max(4, len(misled) // 10)
    _without_gradients(closest, misled[:count], generator, progress.part(0.2, 0.5))
    if closest.broken[misled[:count]].any():
        _without_gradients(closest, misled[count:], generator, progress.part(0.5, 1))


def _without_gradients(closest: Closest, rows: Tensor, generator: torch.Generator, progress: Progress) -> None:
    _by_scores(closest, closest.nearest(rows), 100, generator, progress.part(0, 0.05))
    rows = closest.nearest(rows)
    flat = (closest.logits[rows] == closest.clean_logits[rows]).all(1)
    if flat.any():
        _by_decisions(closest, rows[flat], generator, progress.part(0.05, 0.4))
    rows = rows[~flat]
    if len(rows):
        # Half of each value's change, if one in sixteen shared the budget: wide enough to see across rounding.
        few = torch.ones(1, math.ceil(closest.points[0].numel() / 16))
        differences = by_differences(closest.radius / float(lengths(few, closest.goal.norm)) / 2)
        pgd(closest, owners=rows, linearise=differences, steps=2, progress=progress.part(0.4, 0.6))
        owners, rivals = _pairs(closest, closest.nearest(rows, 0.5), 3)
        pgd(closest, owners=owners, rivals=rivals, linearise=differences, steps=5, progress=progress.part(0.6, 0.8))
        _by_scores(closest, closest.nearest(rows, 0.3), 2000, generator, progress.part(0.8, 1))


def _by_scores(closest: Closest, rows: Tensor, queries: int, generator: torch.Generator, progress: Progress) -> None:
    if len(rows):
        goal, start = closest.goal[rows], closest.points[rows]
        # The columns of a small table are soon all tried.
        queries = min(queries, 20 * start[0].numel())
        found = square(goal, eps=closest.radius, queries=queries, generator=generator, start=start, progress=progress)
        closest.keep(rows, *found)


def _by_decisions(closest: Closest, rows: Tensor, generator: torch.Generator, progress: Progress) -> None:
    """For outputs that say only which class won. It starts from inputs of other classes, or from strong noise."""
    goal = closest.goal[rows]
    noise = torch.randn(16, *goal.inputs.shape[1:], generator=generator).to(goal.inputs)
    strengths = closest.radius * torch.logspace(0, 2, len(noise), device=noise.device)
    others = torch.cat([closest.goal.inputs[:256], goal[:1].clip(goal.inputs[:1] + per_row(strengths, noise) * noise)])
    found = towards_others(goal, others=others, logits=goal.logits(others), within=Found.nothing(goal).distances)
    found = walk_boundary(goal, found=found, generator=generator, rounds=20, enough=closest.radius, progress=progress)
    closest.keep_within(rows, found)
