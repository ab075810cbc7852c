"""What all the pieces of one assessment share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from core.base.devices import choose_device
from core.base.seeds import make_generator
from core.data.dataset import Dataset
from core.models.classifier import Classifier
from core.robustness.config import PAPER_RADIUS, RobustnessConfig, matching_radius
from core.robustness.gradients import GradientNorms
from core.robustness.streamline import streamlined


@dataclass
class ScoringContext:
    """The cached parts are made on the machine that does the work."""

    model: Classifier
    config: RobustnessConfig
    radius: float
    nudge: float
    """The step of finite differences."""
    sample: Dataset
    """Some of the data, for the blind search to walk towards."""

    @classmethod
    def set_up(cls, model: Classifier, data: Dataset, config: RobustnessConfig) -> "ScoringContext":
        dimension = data.x[0].size
        l2_radius = PAPER_RADIUS if data.is_images else 2 * _spread(data.x)
        radius = config.radius or matching_radius(l2_radius, config.norm, dimension)
        nudge = 8 / 255 if data.is_images else 0.02 * l2_radius / dimension**0.5
        return cls(model, config, radius, nudge, data.take(slice(max(8, min(256, 2**20 // dimension)))))

    @cached_property
    def gradients(self) -> GradientNorms:
        example = self.sample.take(slice(1)).tensor(choose_device(self.config.device))
        return GradientNorms(streamlined(self.model, example), self.config.norm, example)

    @cached_property
    def others(self) -> tuple[Tensor, Tensor]:
        """Points that may lie in other classes, and their logits. Made-up ones serve when there is a single input."""
        real = self.sample.tensor()
        count = max(4, min(32, 2**19 // real[0].numel()))
        noise = torch.randn(count, *real.shape[1:], generator=make_generator(self.config.seed, 4))
        strengths = torch.logspace(0, 2, count).view(-1, *[1] * (real.ndim - 1))
        made_up = [real[0] + 2 * self.nudge * strengths * noise, 0 * real[:1], 1 - real[:1], real[:1].flip(-2, -1)]
        points = torch.cat([real, *made_up]).clamp(*self.model.bounds).to(self.gradients.model.mean.device)
        return points, self.gradients.model.logits(points)


def _spread(rows: np.ndarray) -> float:
    """The typical distance of a row from the mean row or, for a single row, from zero."""
    return float(np.sqrt(rows.var(0, dtype=np.float64).sum()) or np.linalg.norm(rows[0]) or 1.0)
