"""Random search in the manner of Square Attack (Andriushchenko et al., 2020), which needs only the model's scores."""

import math

import torch
from torch import Tensor

from core.attacks.goal import Goal
from core.attacks.norms import lengths, per_row, project
from core.base.progress import SILENT, Progress

_P_INIT = 0.3
"""The share of the values that the first windows cover. The paper takes 0.05 to 0.8, by data set."""
_P_LAST = 0.003


def square(
    goal: Goal,
    *,
    eps: float,
    queries: int,
    generator: torch.Generator,
    start: Tensor | None = None,
    progress: Progress = SILENT,
) -> tuple[Tensor, Tensor]:
    """Push a random window of the change to the edge of the budget, and keep it unless the shortfall grows.

    It starts from the points `start`, or else from random stripes. Returns the best points, and their logits.
    Cost: `queries` forward passes an input, or fewer if the goal is reached.
    """
    if start is None:
        stripes = _signs(goal.inputs[:, :, :1] if goal.inputs.ndim == 4 else goal.inputs, generator)
        start = _in_budget(goal, _of_length(stripes.expand_as(goal.inputs), eps, goal), eps)
    points, logits = start.clone(), goal.logits(start)
    rows, some = goal.rows, goal
    for query in range(1, queries):
        going = ~some.reached(logits[rows])
        if not going.any():
            break
        if not going.all():
            rows, some = rows[going], some[going]
        share = _P_INIT * (_P_LAST / _P_INIT) ** math.sqrt(query / queries)
        change = points[rows] - some.inputs
        window = change[_window(change.shape, share, generator)]
        signs = _signs(window[:, :, :1, :1] if window.ndim == 4 else window, generator).expand_as(window)
        # In L1 and L2 the window gets a part of the budget, which the projection takes from the other values.
        window += _of_length(
            signs, {"inf": 2, "2": 1.5 * math.sqrt(share), "1": math.sqrt(share)}[goal.norm] * eps, goal
        )
        trial = _in_budget(some, change, eps)
        trial_logits = some.logits(trial)
        better = some.shortfall(trial_logits) <= some.shortfall(logits[rows])
        points[rows[better]], logits[rows[better]] = trial[better], trial_logits[better]
        progress(query / queries)
    return points, logits


def _window(shape: torch.Size, share: float, generator: torch.Generator) -> tuple[slice, ...]:
    """A square across all channels of an image, or a run of columns, that holds about this share of the values."""
    axes = shape[2:] if len(shape) == 4 else shape[1:]
    window = []
    for size in axes:
        side = max(1, round(size * share ** (1 / len(axes))))
        first = int(torch.randint(size - side + 1, (), generator=generator))
        window.append(slice(first, first + side))
    return (*[slice(None)] * (len(shape) - len(axes)), *window)


def _signs(like: Tensor, generator: torch.Generator) -> Tensor:
    return (2 * torch.randint(2, like.shape, generator=generator) - 1).to(like)


def _of_length(vectors: Tensor, length: float, goal: Goal) -> Tensor:
    return vectors * per_row(length / lengths(vectors, goal.norm), vectors)


def _in_budget(goal: Goal, change: Tensor, eps: float) -> Tensor:
    return goal.clip(goal.inputs + project(change, change.new_full((len(change),), eps), goal.norm, *goal.box))
