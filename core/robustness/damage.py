"""Accuracy under everyday damage. It needs only the model's answers."""

from collections.abc import Sequence

import numpy as np
import torch

from core.base.devices import true_float32
from core.base.progress import Progress
from core.base.records import Array, Record
from core.base.result import timed
from core.base.seeds import make_generator
from core.base.shares import share_interval
from core.data.dataset import Dataset
from core.data.images.levels import as_bytes
from core.robustness.accuracies import DamageScore, Example
from core.robustness.context import ScoringContext
from core.robustness.pieces import Models, input_name
from core.training.damage import DAMAGES

_CONDITIONS = [(damage, strength) for damage in DAMAGES for strength in damage.strengths]
_FEWEST_IN_A_CLASS = 5
"""Smaller classes are not called the worst, unless all are that small."""


class Damaged(Record):
    """One model's n inputs, under each of C kinds and strengths of damage."""

    predicted: Array
    answers: Array
    """(C, n)."""
    seconds: dict[str, float]


class DamagedGroup(Record):
    models: list[Damaged]


@true_float32()
def damage_group(models: Models, group: Sequence[Dataset], progress: Progress) -> DamagedGroup:
    outcomes = []
    for index, (context, data) in enumerate(zip(models.contexts, group, strict=True)):
        part, seconds, answers = progress.part(index / len(group), (index + 1) / len(group)), {"damage": 0.0}, []
        with timed(seconds, "damage"):
            predicted = context.logits(context.points(data)).argmax(1).cpu().numpy()
            for condition, (damage, _) in enumerate(_CONDITIONS):
                part(condition / len(_CONDITIONS), f"Trying {damage.name}")
                answers.append(context.fast.logits(_damaged(context, data, condition)).argmax(1).cpu().numpy())
        outcomes.append(Damaged(predicted=predicted, answers=np.stack(answers), seconds=seconds))
    return DamagedGroup(models=outcomes)


def _damaged(context: ScoringContext, data: Dataset, condition: int) -> torch.Tensor:
    assert data.positions is not None
    damage, strength = _CONDITIONS[condition]
    generator = make_generator(context.config.seed, 10, condition, int(data.positions[0]))
    return damage(context.points(data), strength, generator)


def damage_scores(context: ScoringContext, groups: Sequence[Dataset], parts: Sequence[Damaged]) -> list[DamageScore]:
    truths = [part.predicted if data.y is None else data.y for data, part in zip(groups, parts, strict=True)]
    truth, answers = np.concatenate(truths), np.concatenate([part.answers for part in parts], 1)
    counts = np.bincount(truth)
    judged = counts >= min(_FEWEST_IN_A_CLASS, counts.max())
    # The pictures are all of one input: of the first group's right answers, the one that is spoilt most often.
    data, first = groups[0], parts[0]
    row = int(np.where(first.predicted == truths[0], (first.answers != truths[0]).sum(0), -1).argmax())
    scores = []
    for condition, ((damage, strength), own) in enumerate(zip(_CONDITIONS, answers, strict=True)):
        held = own == truth
        by_class = np.where(judged, np.bincount(truth, held) / counts.clip(1), np.inf)
        picture = as_bytes(_damaged(context, data, condition)[row])
        example = Example(
            name=input_name(data, row), x=data.x[row], changed=picture, before=first.predicted[row], after=own[row]
        )
        scores.append(
            DamageScore(
                kind=damage.name,
                strength=damage.describe(strength),
                accuracy=held.mean(),
                interval=share_interval(held),
                worst_class=int(by_class.argmin()),
                worst_accuracy=by_class.min(),
                held=held,
                example=example,
            )
        )
    return scores
