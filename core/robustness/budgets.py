"""Accuracy at a budget: attacking, and proving, one group of inputs at each budget in turn."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from core.attacks.budget import attack_within
from core.attacks.goal import Found
from core.base.devices import true_float32
from core.base.progress import Progress
from core.base.records import Array, Record
from core.base.result import timed
from core.base.seeds import derive
from core.base.shares import share_interval
from core.data.dataset import Dataset
from core.data.images.levels import as_bytes
from core.robustness.accuracies import BudgetScore, Example
from core.robustness.context import ScoringContext
from core.robustness.pieces import Models, input_name
from core.robustness.proof import proved_within
from core.robustness.refutation import attack, within_rules
from core.robustness.rounding import in_whole_levels

_EXAMPLES_SHOWN = 6


class Attacked(Record):
    """One model's n inputs, at E budgets in the config's order."""

    predicted: Array
    held: Array
    proved: Array | None
    """(E, n) booleans each."""
    suspect: Array
    """(n,) whether the attack had to do without the model's own gradients."""
    examples: Array
    """(n, ...) in the user's units, attacked at the last budget. Those not fooled by it are unchanged."""
    answers: Array
    """(n,) for the examples."""
    rounded_rows: Array
    rounded: Array
    """For these rows, the examples in whole grey levels that are still within the budget."""
    seconds: dict[str, float]


class AttackedGroup(Record):
    models: list[Attacked]


@true_float32()
def attack_group(models: Models, group: Sequence[Dataset], progress: Progress) -> AttackedGroup:
    """An example within one budget is within every larger one, so only the inputs that held go on."""
    searches = [_Search(context, data) for context, data in zip(models.contexts, group, strict=True)]
    budgets = sorted(set(models.contexts[0].config.eps))
    count = len(budgets) * len(searches)
    for step, eps in enumerate(budgets):
        for index, search in enumerate(searches, step * len(searches)):
            search.attack(eps, progress.part(0.9 * index / count, 0.9 * (index + 1) / count, "Attacking"))
        for one, other in models.exchanges():
            searches[one].try_examples(searches[other].within(eps), eps)
    progress(0.9, "Proving" if any(models.proves) else "")
    return AttackedGroup(
        models=[search.outcome(proves) for search, proves in zip(searches, models.proves, strict=True)]
    )


class _Search:
    """Holds, for each input, an example and the smallest budget at which one was found."""

    def __init__(self, context: ScoringContext, data: Dataset) -> None:
        assert data.positions is not None
        self.context, self.data, self.seed = context, data, derive(context.config.seed, 9, int(data.positions[0]))
        self.seconds = {"attack": 0.0, "certify": 0.0}
        with timed(self.seconds, "attack"):
            points = context.points(data)
            self.logits = context.logits(points)
        self.predicted = self.logits.argmax(1)
        self.goal = context.goal(points, self.predicted if data.y is None else torch.tensor(data.y).to(self.predicted))
        self.wrong = self.predicted != self.goal.classes
        self.examples = points.clone()
        self.fooled_at = torch.where(self.wrong, -1, torch.inf).double()
        self.suspect = torch.zeros_like(self.wrong)
        self._closest: Found | None = None

    def attack(self, eps: float, progress: Progress) -> None:
        rows = self.goal.rows[self.fooled_at > eps]
        if not len(rows):
            return
        with timed(self.seconds, "attack"):
            if self.context.space and self.context.space.steps.any():
                self._keep(rows, self._closest_allowed(progress)[rows], eps)
            else:
                found = attack_within(self.goal[rows], eps, seed=self.seed, progress=progress)
                self.suspect[rows] |= found.suspect
                self._keep(rows, found, eps)

    def within(self, eps: float) -> Tensor:
        """The examples that were found at this budget or a smaller one, and elsewhere the inputs."""
        points = self.goal.inputs.clone()
        points[self.fooled_at <= eps] = self.examples[self.fooled_at <= eps]
        return points

    def try_examples(self, points: Tensor, eps: float) -> None:
        rows = self.goal.rows[self.fooled_at > eps]
        if len(rows):
            with timed(self.seconds, "attack"):
                self._keep(rows, Found.at(self.goal[rows], points[rows], self.goal.logits(points[rows])), eps)

    def outcome(self, proves: bool) -> Attacked:
        context, budgets = self.context, self.context.config.eps
        with timed(self.seconds, "attack"):
            points = self.within(budgets[-1])
            logits = self.goal.logits(points)
            rounded = Found.nothing(self.goal)
            if self.data.is_images:
                fooled = (self.fooled_at <= budgets[-1]) & ~self.wrong
                rounded = in_whole_levels(self.goal, Found(points, torch.where(fooled, 0, torch.inf)), budgets[-1])
        with timed(self.seconds, "certify"):
            proved = self._proved() if proves else None
        rows = self.goal.rows[rounded.distances.isfinite()]
        return Attacked(
            predicted=self.predicted.cpu().numpy(),
            held=torch.stack([self.fooled_at > eps for eps in budgets]).cpu().numpy(),
            proved=proved,
            suspect=self.suspect.cpu().numpy(),
            examples=context.in_users_units(points, self.data).cpu().numpy(),
            answers=logits.argmax(1).cpu().numpy(),
            rounded_rows=rows.cpu().numpy(),
            rounded=as_bytes(rounded.examples[rows]),
            seconds=self.seconds,
        )

    def _keep(self, rows: Tensor, found: Found, eps: float) -> None:
        fooled = found.distances <= eps * (1 + 1e-6)
        self.examples[rows[fooled]], self.fooled_at[rows[fooled]] = found.examples[fooled], eps

    def _closest_allowed(self, progress: Progress) -> Found:
        """Whole numbers and categories cannot be reached by descent in a ball. One search serves every budget."""
        if self._closest is None:
            rows = self.goal.rows[~self.wrong]
            goal = self.goal[rows]
            relaxed = attack(self.context, goal, goal.likeliest_rivals(self.logits[rows], 3), progress)
            self.suspect[rows] = relaxed.with_gradients > 2 * relaxed.found.distances
            self._closest = Found.nothing(self.goal).closer_in(rows, within_rules(self.context, goal, relaxed.found))
        return self._closest

    def _proved(self) -> np.ndarray:
        """(E, n). Only an input that held, and was proved at the budget below, can be proved."""
        inputs, budgets = self.data.tensor(self.context.device), self.context.config.eps
        standing, proved = ~self.wrong, {}
        for eps in sorted(set(budgets)):
            rows = self.goal.rows[standing & (self.fooled_at > eps)]
            standing = torch.zeros_like(standing)
            standing[rows] = proved_within(self.context, inputs[rows], self.goal.classes[rows], eps)
            proved[eps] = standing
        return torch.stack([proved[eps] for eps in budgets]).cpu().numpy()


def joined(parts: Sequence[Attacked]) -> Attacked:
    """All of one model's groups as one. Its `seconds` are left empty."""
    starts = np.cumsum([0, *(len(part.predicted) for part in parts[:-1])])
    proofs = [part.proved for part in parts if part.proved is not None]
    by_input = ("predicted", "suspect", "examples", "answers", "rounded")
    return Attacked(
        **{name: np.concatenate([getattr(part, name) for part in parts]) for name in by_input},
        held=np.concatenate([part.held for part in parts], 1),
        proved=np.concatenate(proofs, 1) if proofs else None,
        rounded_rows=np.concatenate([part.rounded_rows + start for part, start in zip(parts, starts, strict=True)]),
        seconds={},
    )


def budget_scores(attacked: Attacked, budgets: Sequence[float]) -> list[BudgetScore]:
    return [
        BudgetScore(
            eps=eps,
            robust_accuracy=held.mean(),
            interval=share_interval(held),
            certified_accuracy=None if attacked.proved is None else attacked.proved[index].mean(),
            held=held,
        )
        for index, (eps, held) in enumerate(zip(budgets, attacked.held, strict=True))
    ]


def fooled_rows(attacked: Attacked) -> np.ndarray:
    """The inputs whose answer the last budget changed."""
    return np.flatnonzero(attacked.answers != attacked.predicted)


def examples_to_show(attacked: Attacked, data: Dataset) -> list[Example]:
    return [
        Example(
            name=input_name(data, row),
            x=data.x[row],
            changed=attacked.examples[row],
            before=attacked.predicted[row],
            after=attacked.answers[row],
        )
        for row in fooled_rows(attacked)[:_EXAMPLES_SHOWN]
    ]
