"""What all the pieces of one model's assessment share."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from core.attacks.goal import Goal
from core.base.devices import choose_device
from core.base.errors import InputError
from core.base.seeds import make_generator
from core.bounds.api import Prover
from core.data.dataset import Dataset
from core.models.classifier import Classifier
from core.robustness.clever.gradients import GradientNorms
from core.robustness.clever.sampling import Domain
from core.robustness.config import PAPER_RADIUS, RobustnessConfig, matching_radius
from core.robustness.streamline import streamlined
from core.robustness.tables.columns import FEWEST_ROWS, Columns
from core.robustness.tables.reach import l2_reach
from core.robustness.tables.space import TableSpace


@dataclass
class ScoringContext:
    """The cached parts are made on the machine that does the work.

    Attacks and CLEVER work on *points*: images as they are, and rows in the units that changes are measured in.
    """

    model: Classifier
    config: RobustnessConfig
    radius: float
    nudge: float
    """The step of finite differences."""
    sample: Dataset
    """Some of the data, for the blind search to walk towards."""
    columns: Columns | None

    @classmethod
    def set_up(cls, model: Classifier, data: Dataset, config: RobustnessConfig) -> "ScoringContext":
        """For a table, `data` is all of it and not only the rows to score."""
        dimension = data.x[0].size
        sample = data.limited(max(8, min(256, 2**20 // dimension)))
        if data.is_images:
            radius = config.radius or matching_radius(PAPER_RADIUS, config.norm, dimension)
            return cls(model, config, radius, 8 / 255, sample, None)
        if config.units == "spread" and len(data) >= FEWEST_ROWS:
            columns = Columns.learnt(data.columns, data.x).fixing(config.fixed)
        else:
            columns = Columns.raw(data.columns, dimension).fixing(config.fixed)
        reach, free = l2_reach(model, data.x, columns), int((~columns.fixed).sum())
        radius = config.radius or matching_radius(reach, config.norm, free)
        return cls(model, config, radius, 0.02 * reach / free**0.5, sample, columns)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def device(self) -> torch.device:
        return choose_device(self.config.device)

    @cached_property
    def fast(self) -> Classifier:
        """The model on the device, in the user's units."""
        return streamlined(self.model, self.sample.take(slice(1)).tensor(self.device))

    @cached_property
    def space(self) -> TableSpace | None:
        return None if self.columns is None else TableSpace(self.columns, self.fast)

    @property
    def searched(self) -> Classifier:
        """The model as a function of points."""
        return self.space.model if self.space else self.fast

    @cached_property
    def domain(self) -> Domain:
        return self.space.domain if self.space else Domain(self.model.bounds)

    @cached_property
    def prover(self) -> Prover:
        return Prover(self.fast)

    @cached_property
    def gradients(self) -> GradientNorms:
        return GradientNorms(self.searched, self.config.norm, self.points(self.sample.take(slice(1))), self.domain)

    @cached_property
    def others(self) -> tuple[Tensor, Tensor]:
        """Points that may lie in other classes, and their logits. Made-up ones serve when there is a single input."""
        real = self.points(self.sample)
        count = max(4, min(32, 2**19 // real[0].numel()))
        noise = torch.randn(count, *real.shape[1:], generator=make_generator(self.config.seed, 4))
        strengths = torch.logspace(0, 2, count).view(-1, *[1] * (real.ndim - 1))
        noisy = real[0] + (2 * self.nudge * strengths * noise).to(self.device)
        points = self.domain.clip(torch.cat([real, noisy, 0 * real[:1], 1 - real[:1], real[:1].flip(-2, -1)]))
        return points, self.searched.logits(points)

    def points(self, data: Dataset) -> Tensor:
        values = data.tensor(self.device)
        return self.space.inward(values) if self.space else values

    def in_users_units(self, points: Tensor, data: Dataset) -> Tensor:
        """`points` are changed forms of the inputs in `data`."""
        return self.space.outward(points, data.tensor(self.device)) if self.space else points

    def logits(self, points: Tensor) -> Tensor:
        """For unchanged inputs, on which any model must work."""
        logits = self.searched.logits(points)
        if not logits.isfinite().all():
            raise InputError(f"{self.model.name} gives NaN or infinite outputs on {self.sample.name}.")
        return logits

    def goal(self, points: Tensor, classes: Tensor) -> Goal:
        bounds = self.space.bounds(points) if self.space else None
        return Goal(self.searched, points, classes, self.config.norm, self.config.targeted, bounds)
