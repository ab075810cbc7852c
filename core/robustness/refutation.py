"""Attacking the inputs that CLEVER has scored, to put an upper bound beside each estimate."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from core.attacks.classic import carlini_wagner, iterative_fgsm
from core.attacks.goal import Goal
from core.attacks.smallest import smallest_example
from core.base.progress import Progress
from core.robustness.context import ScoringContext
from core.robustness.score import Estimate
from core.robustness.slope import slope_score

_RIVALS = 3


@dataclass(frozen=True)
class Attack:
    """The closest adversarial example for one input. If the distance is infinite, there is none."""

    example: np.ndarray
    logits: np.ndarray
    distance: float
    distance_with_gradients: float
    comparison: dict[str, float]


def attack(
    context: ScoringContext, inputs: Tensor, predicted: Tensor, estimates: list[Estimate], progress: Progress
) -> list[Attack]:
    config, model = context.config, context.gradients.model
    ranked = [[score.target for score in found.targets] + list(found.dropped) for found in estimates]
    rivals = torch.tensor(ranked, device=inputs.device)[:, :_RIVALS]
    goal = Goal(model, inputs, rivals[:, 0] if config.targeted else predicted, config.norm, config.targeted)
    search = progress.part(0, 0.1 if config.compare else 1)
    best, with_gradients = smallest_example(goal, rivals, *context.others, context.nudge, search)

    comparison: dict[str, list[float]] = {}
    if config.compare:
        classic = {
            "Carlini-Wagner": carlini_wagner(
                goal, radius=context.radius, progress=progress.part(0.1, 0.7, "Carlini-Wagner")
            ),
            "I-FGSM": iterative_fgsm(goal, radius=context.radius, progress=progress.part(0.7, 0.9, "I-FGSM")),
        }
        for name, found in classic.items():
            best, comparison[name] = best.closer(found), found.distances.tolist()
        comparison["SLOPE"] = [
            slope_score(model, centre, own, targets, config, context.radius)
            for centre, own, targets in zip(inputs, predicted.tolist(), ranked, strict=True)
        ]
    examples, logits = best.examples.cpu().numpy(), model.logits(best.examples).cpu().numpy()
    return [
        Attack(examples[row], logits[row], *distances, {name: values[row] for name, values in comparison.items()})
        for row, distances in enumerate(zip(best.distances.tolist(), with_gradients.tolist(), strict=True))
    ]
