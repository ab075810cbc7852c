"""An example within a budget for each of many inputs, by a search that spends little on those that it cannot break."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from core.attacks.decisions import towards_others, walk_boundary
from core.attacks.descent import Descent
from core.attacks.differences import by_differences
from core.attacks.goal import Found, Goal, improving
from core.attacks.gradients import Linearise, best_gradients, by_backpropagation
from core.attacks.norms import lengths, per_row, project
from core.attacks.passes import true_float32
from core.attacks.square import square
from core.base.progress import SILENT, Progress
from core.base.seeds import make_generator

_RIVALS = 9
"""As in AutoAttack."""
_STAGES = ((9.0, 4), (2.0, 12), (0.6, 30), (0.3, 60))
"""For each unbroken input, how many (input, rival) pairs a stage takes, the closest first, and its steps."""
_FIRST_STEPS = 3
_PROBES = 6
_SQUARE_STAGES = ((0.1, 100), (0.03, 1000))
_FEWEST = 8
"""Pairs in a stage, since a pass of fewer inputs is hardly quicker."""
_ALPHA = {"1": 2.0, "2": 2.0, "inf": 2.0}
"""The first step's size as a share of the budget, as in APGD (Croce and Hein, 2020)."""


@dataclass(frozen=True)
class FoundWithin(Found):
    """Examples within the budget. They are not the closest that there are."""

    suspect: Tensor
    """(B,) whether the model's own gradients failed for this input, so that BPDA or a search without them was used."""


@true_float32()
def attack_within(goal: Goal, eps: float, *, seed: int = 0, progress: Progress = SILENT) -> FoundWithin:
    """Search for an example within `eps` of each input. One that already reaches the goal is its own, at distance 0.

    A few steps towards the runner-up break the easy inputs. The rest get a few towards each of nine rivals, and the
    pairs that came closest get longer runs from random starts. Where random points do half as well as the gradients,
    those are suspect, and the search goes on without them.

    Cost: about 3 gradients for an easy input and 110 for an unbroken one. A suspect one takes thousands of forward
    passes.
    """
    if not len(goal.inputs):
        return FoundWithin(goal.inputs, goal.inputs.new_zeros(0), goal.inputs.new_zeros(0, dtype=torch.bool))
    search = _StagedSearch(goal, eps, make_generator(seed))
    if eps > 0 and len(search.unbroken):
        linearise = best_gradients(goal[search.unbroken])
        if linearise is not by_backpropagation:
            search.suspect[search.unbroken] = True
        search.with_gradients(linearise, progress.part(0, 0.8))
        search.without_gradients(progress.part(0.8, 1))
    progress(1)
    found = Found.at(goal, search.points, search.logits)
    found = Found(found.examples, found.distances.where(found.distances <= eps, torch.inf)).verified(goal)
    return FoundWithin(found.examples, found.distances, search.suspect)


class _StagedSearch:
    """Holds, for each input, the point within the budget that has the lowest shortfall so far, and its logits."""

    def __init__(self, goal: Goal, eps: float, generator: torch.Generator) -> None:
        self.goal, self.generator = goal, generator
        self.clean_logits = goal.logits(goal.inputs)
        self.points, self.logits = goal.inputs.clone(), self.clean_logits.clone()
        self.suspect = torch.zeros_like(goal.classes, dtype=torch.bool)
        # Adding a change to an input rounds it, which must not take it over the budget.
        rounding = 2**-23 * float(lengths(goal.inputs, goal.norm).max()) + 1e-6 * eps
        self.radius = eps - min(rounding, 0.01 * eps)

    @property
    def unbroken(self) -> Tensor:
        return self.goal.rows[~self.goal.reached(self.logits)]

    def with_gradients(self, linearise: Linearise, progress: Progress) -> None:
        goal, rows = self.goal, self.unbroken
        self._descend(rows, None, linearise, _FIRST_STEPS, progress.part(0, 0.05))
        rows = self.unbroken
        if not len(rows):
            return
        rivals = None if goal.targeted else goal[rows].likeliest_rivals(self.clean_logits[rows], _RIVALS)
        owners = rows if rivals is None else rows.repeat_interleave(rivals.shape[1])
        left = torch.full_like(owners, torch.inf, dtype=torch.float)
        for stage, (pairs, steps) in enumerate(_STAGES):
            rows = self.unbroken
            open_ = torch.isin(owners, rows).nonzero()[:, 0]
            if not len(open_):
                return
            count = max(_FEWEST, math.ceil(pairs * len(rows)))
            chosen = open_[left[open_].argsort(stable=True)[:count]]
            if stage > 0:
                chosen = chosen.repeat(max(1, _FEWEST // len(chosen)))
            part = progress.part(0.05 + 0.95 * stage / len(_STAGES), 0.05 + 0.95 * (stage + 1) / len(_STAGES))
            aims = None if rivals is None else rivals.flatten()[chosen]
            reached = self._descend(owners[chosen], aims, linearise, steps, part, random_start=stage > 0)
            left.scatter_reduce_(0, chosen, reached, "amin")

    def without_gradients(self, progress: Progress) -> None:
        """Probe each unbroken input with a few random points, and search on where they rival the gradients."""
        goal, rows = self.goal, self.unbroken
        if not len(rows):
            return
        clean = goal[rows].shortfall(self.clean_logits[rows])
        gain = clean - goal[rows].shortfall(self.logits[rows])
        points, logits = square(goal[rows], eps=self.radius, queries=_PROBES, generator=self.generator)
        self._keep(rows, points, logits)
        misled = rows[clean - goal[rows].shortfall(logits) >= gain / 2]
        self.suspect[misled] = True

        for stage, (share, queries) in enumerate(_SQUARE_STAGES):
            rows = self._closest(self.goal.rows[self.suspect], share)
            rows = torch.cat([rows, self._closest(misled, 10 * share)]).unique()
            if len(rows):
                part = progress.part(0.2 * stage, 0.2 * (stage + 1))
                start = self.points[rows]
                found = square(
                    goal[rows], eps=self.radius, queries=queries, generator=self.generator, start=start, progress=part
                )
                self._keep(rows, *found)

        rows = self._closest(misled, 1)
        flat = (self.logits[rows] == self.clean_logits[rows]).all(1)
        if not flat.all():
            # About the size of each value's change, if a sixteenth of them shared the budget.
            spread = self.radius / float(lengths(torch.ones_like(goal.inputs[:1]).flatten(1)[:, ::16], goal.norm))
            self._descend(rows[~flat], None, by_differences(spread / 2), 6, progress.part(0.4, 0.7))
        if flat.any():
            self._by_decisions(rows[flat], progress.part(0.7, 1))

    def _by_decisions(self, rows: Tensor, progress: Progress) -> None:
        """For outputs that say only which class won: from inputs of other classes, along the boundary."""
        goal = self.goal[rows]
        noise = torch.randn(8, *goal.inputs.shape[1:], generator=self.generator).to(goal.inputs)
        made_up = goal[:1].clip(goal.inputs[:1] + 4 * self.radius * noise)
        others = torch.cat([self.goal.inputs[:256], made_up])
        anywhere = Found.nothing(goal).distances
        found = towards_others(goal, others=others, logits=goal.logits(others), within=anywhere)
        found = walk_boundary(
            goal, found=found, generator=self.generator, rounds=20, enough=self.radius, progress=progress
        )
        points = found.examples.where(per_row(found.distances <= self.radius, goal.inputs), goal.inputs)
        self._keep(rows, points, goal.logits(points))

    def _closest(self, rows: Tensor, share: float) -> Tensor:
        """Of the unbroken among these rows, the share that has the least left of its shortfall."""
        rows = rows[torch.isin(rows, self.unbroken)]
        left = self.goal.shortfall(self.logits) / self.goal.shortfall(self.clean_logits)
        return rows[left[rows].argsort(stable=True)[: math.ceil(share * len(rows))]]

    def _descend(
        self,
        owners: Tensor,
        rivals: Tensor | None,
        linearise: Linearise,
        steps: int,
        progress: Progress,
        random_start: bool = False,
    ) -> Tensor:
        """Run each (input, rival) pair until its input is broken. Returns the least share of its loss that was left."""
        left = torch.full_like(owners, torch.inf, dtype=torch.float)
        values = 2**26 if owners.is_cuda else 2**18
        blocks = torch.arange(len(owners), device=owners.device).split(max(16, values // self.points[0].numel()))
        for index, pairs in enumerate(blocks):
            goal = replace(self.goal[owners[pairs]], rivals=None if rivals is None else rivals[pairs])
            clean = goal.loss(self.clean_logits[owners[pairs]]).clamp_min(1e-30)
            descent = Descent(goal, self._start(goal, random_start), torch.zeros_like(goal.inputs))
            for step in range(steps + 1):
                points = descent.points
                logits, gradient = linearise(descent.goal, points) if step < steps else (goal.logits(points), points)
                self._keep(owners[pairs], points, logits)
                left[pairs] = left[pairs].fmin(descent.goal.loss(logits) / clean)
                going = ~self.goal.reached(self.logits)[owners[pairs]]
                if step == steps or not going.any():
                    break
                if not going.all():
                    descent, gradient, pairs, clean = descent[going], gradient[going], pairs[going], clean[going]
                alpha = _ALPHA[goal.norm] * (1 + math.cos(math.pi * step / steps)) / 2
                descent = descent.stepped(gradient, torch.full_like(clean, self.radius), alpha)
                progress((index + (step + 1) / steps) / len(blocks))
        return left

    def _start(self, goal: Goal, random: bool) -> Tensor:
        if not random:
            return torch.zeros_like(goal.inputs)
        noise = torch.randn(goal.inputs.shape, generator=self.generator).to(goal.inputs)
        return project(self.radius * noise, noise.new_full((len(noise),), self.radius), goal.norm, *goal.box)

    def _keep(self, owners: Tensor, points: Tensor, logits: Tensor) -> None:
        """Take the points that come closer than any before them. Owners may repeat."""
        judge = replace(self.goal, classes=self.goal.classes[owners])
        better = improving(owners, judge.shortfall(logits), self.goal.shortfall(self.logits))
        self.points[owners[better]], self.logits[owners[better]] = points[better], logits[better]
