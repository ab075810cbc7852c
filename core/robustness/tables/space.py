"""Rows in the units that changes are measured in, where the attacks and CLEVER work."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from core.models.classifier import Classifier
from core.robustness.clever.sampling import Domain
from core.robustness.tables.columns import Columns

_WEIGHT_BITS = 14
"""With so short a weight w, (k·w)/w gives back a whole number k exactly, for models that count on one."""


class _InUsersUnits(nn.Module):
    weights: Tensor

    def __init__(self, model: Classifier, weights: Tensor) -> None:
        super().__init__()
        self.model = model
        self.register_buffer("weights", weights)

    def forward(self, points: Tensor) -> Tensor:
        return self.model(points / self.weights)


class TableSpace:
    """A point is a row divided by its columns' units."""

    def __init__(self, columns: Columns, model: Classifier) -> None:
        def placed(values: np.ndarray) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=model.mean.device)

        fractions, exponents = np.frexp(1 / columns.unit)
        self.weights = placed(np.ldexp(np.round(fractions * 2**_WEIGHT_BITS), exponents - _WEIGHT_BITS))
        self.free = placed(columns.fixed) == 0
        self.categories = columns.categories
        self._low, self._high = (placed(end).clamp(*model.bounds) for end in (columns.low, columns.high))
        self._step = placed(columns.step)
        self.steps = self._step * self.weights * self.free
        """(D,) the smallest change that each column allows, or 0."""
        self._ends = self.inward(self._low), self.inward(self._high)
        self.domain = Domain(self._ends, None if self.free.all() else self.free)
        network = _InUsersUnits(model, self.weights)
        self.model = Classifier(network, model.input_shape, model.class_names, bounds=(-math.inf, math.inf))
        self.model.to(model.mean.device).eval()

    def inward(self, rows: Tensor) -> Tensor:
        return rows * self.weights

    def outward(self, points: Tensor, rows: Tensor) -> Tensor:
        """Allowed points in the user's units. What has not changed from `rows` keeps its exact value."""
        changed = self._allowed_rows(points / self.weights)
        return changed.where(points != self.inward(rows), rows)

    def bounds(self, points: Tensor) -> tuple[Tensor, Tensor]:
        low, high = self._ends
        return low.where(self.free, points), high.where(self.free, points)

    def allowed(self, points: Tensor, origins: Tensor) -> Tensor:
        """The nearest to `points` (..., D) that keep to the columns' ranges, steps and categories."""
        nearest = self.inward(self._allowed_rows(points / self.weights))
        return nearest.where(self.free & ((points != origins) | (self.steps > 0)), origins)

    def _allowed_rows(self, rows: Tensor) -> Tensor:
        counts = (rows - self._low) / self._step
        nearest = (self._low + self._step * counts.round()).where(self._step > 0, rows).clamp(self._low, self._high)
        for category in self.categories:
            strengths = counts[..., category.members]
            on = nn.functional.one_hot(strengths.argmax(-1), len(category.members)).bool()
            if category.may_be_none:
                on &= strengths > 0.5
            nearest[..., category.members] = self._high[category.members].where(on, self._low[category.members])
        return nearest
