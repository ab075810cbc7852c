"""Attacking the inputs that CLEVER has scored, to put an upper bound beside each estimate."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from core.attacks.classic import carlini_wagner, iterative_fgsm
from core.attacks.decisions import pull_back
from core.attacks.goal import Found, Goal
from core.attacks.smallest import smallest_example
from core.base.progress import SILENT, Progress
from core.base.seeds import derive, make_generator
from core.robustness.context import ScoringContext
from core.robustness.tables.search import allowed_example, without_needless_changes

_RIVALS = 3
_STRETCHES = (1, 1.1, 1.5)
"""Another model's example lies just across its own boundary, and so is tried a little further out as well."""


@dataclass(frozen=True)
class Attack:
    """The closest examples for a group of inputs, where a table's whole numbers and categories may take any value."""

    goal: Goal
    found: Found
    with_gradients: Tensor
    """(B,) the distance that the model's own gradients led to."""
    comparison: dict[str, list[float]]

    def helped_by(self, rows: Tensor, examples: Tensor) -> "Attack":
        """After trying another model's `examples`, which are for these rows, on this model."""
        goal = self.goal[rows]
        tried = Found.nothing(goal)
        for stretch in _STRETCHES:
            points = goal.clip(goal.inputs.lerp(examples, stretch))
            tried = tried.closer(Found.at(goal, points, goal.logits(points)))
        return replace(self, found=self.found.closer_in(rows, pull_back(goal, found=tried)))


def attack(context: ScoringContext, goal: Goal, ranked: Tensor, progress: Progress = SILENT) -> Attack:
    """`ranked` (B, T) holds each input's targets, the likeliest to be nearest first."""
    config = context.config
    search = progress.part(0, 0.1 if config.compare else 1)
    seed = derive(config.seed, 6)
    best, with_gradients = smallest_example(
        goal, ranked[:, :_RIVALS], *context.others, context.nudge, search, seed=seed
    )
    classic = {}
    if config.compare:
        first, second = progress.part(0.1, 0.8, "Carlini-Wagner"), progress.part(0.8, 1, "I-FGSM")
        classic["Carlini-Wagner"] = carlini_wagner(goal, radius=context.radius, progress=first)
        classic["I-FGSM"] = iterative_fgsm(goal, radius=context.radius, progress=second)
    for found in classic.values():
        best = best.closer(found)
    return Attack(goal, best, with_gradients, {name: found.distances.tolist() for name, found in classic.items()})


def within_rules(context: ScoringContext, goal: Goal, found: Found) -> Found:
    """The examples to report: for a table, those that keep to its whole numbers and categories."""
    if context.space is None:
        return found
    if context.space.steps.any():
        others, logits = context.others
        real = slice(len(context.sample))
        generator = make_generator(context.config.seed, 7)
        found = allowed_example(context.space, goal, found, others[real], logits[real], generator)
    return without_needless_changes(context.space, goal, found)


def shared_rows(own: list[int], other: list[int], device: torch.device) -> tuple[Tensor, Tensor]:
    """The places, in each of two lists, of the rows that both hold."""
    places = [(place, other.index(row)) for place, row in enumerate(own) if row in other]
    here, there = torch.tensor(places, dtype=torch.long, device=device).view(-1, 2).T
    return here, there
