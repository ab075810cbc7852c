"""How far from a table's rows to sample gradients."""

import math

import numpy as np
import torch

from core.attacks.goal import Goal
from core.attacks.gradients import by_backpropagation
from core.base.seeds import make_generator
from core.models.classifier import Classifier
from core.robustness.tables.columns import FEWEST_ROWS, Columns

_BEYOND_BOUNDARY = 3.0
"""A round figure, so that the ball holds the boundary with room to spare and no score is just the cap."""


def l2_reach(model: Classifier, rows: np.ndarray, columns: Columns) -> float:
    """Twice the rows' typical distance from their mean. Too few rows have none, so the model is asked."""
    if len(rows) < FEWEST_ROWS:
        return _BEYOND_BOUNDARY * _to_boundary(model, torch.tensor(rows).to(model.mean))
    variances = rows.var(0, dtype=np.float64) / columns.unit**2
    return 2 * math.sqrt(variances[~columns.fixed].sum()) or 1.0


def _to_boundary(model: Classifier, rows: torch.Tensor) -> float:
    """The longest, over the rows, of the shortest step that changes the answer: downhill, or in a random direction."""
    goal = Goal(model, rows, model.logits(rows).argmax(1), "2")
    random = torch.randn(len(rows), 16, rows.shape[1], generator=make_generator(0)).to(rows)
    directions = torch.cat([-by_backpropagation(goal, rows)[1][:, None], random], 1)
    directions = torch.nn.functional.normalize(directions, dim=2, eps=1e-30)
    distances = torch.full((len(rows),), torch.inf, device=rows.device)
    for step in np.geomspace(1e-6, 1e9, 61).tolist():
        logits = model.logits((rows[:, None] + step * directions).flatten(0, 1))
        crossed = goal.reached(logits.view(len(rows), directions.shape[1], -1)).any(1)
        distances = distances.minimum(torch.where(crossed, step, torch.inf))
        if distances.isfinite().all():
            break
    return max(distances[distances.isfinite()].tolist(), default=1.0)
