"""A classifier of points in a plane, where everything that CLEVER estimates can be seen and checked."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from core.attacks.goal import input_gradient
from core.attacks.norms import lengths
from core.base.norms import Norm
from core.base.seeds import borrowed_global_seed, make_generator
from core.data.dataset import Dataset
from core.models.classifier import Classifier
from core.robustness.clever.estimate import clever
from core.robustness.clever.sampling import sample_ball
from core.robustness.clever.score import Estimate
from core.robustness.config import RobustnessConfig
from core.robustness.context import ScoringContext
from core.training.loop import Schedule, train

EXTENT = 2.0
"""The plane runs from −EXTENT to EXTENT on both axes."""


@dataclass(frozen=True)
class Look:
    """CLEVER and the truth at one point."""

    predicted: int
    estimate: Estimate
    nearest: np.ndarray
    true_distance: float
    points: np.ndarray
    gradients: np.ndarray
    """(n, 2) each: some points of the ball, and the margin's gradient there."""
    along: np.ndarray
    margins: np.ndarray
    """The margin at signed distances along the line through the point and its nearest boundary."""


class Plane:
    """Two interlocking arcs of points, and a small smooth network trained to tell them apart."""

    def __init__(self) -> None:
        generator = make_generator(0)
        self.labels = torch.arange(160) % 2
        angle = torch.pi * torch.rand(160, generator=generator)
        arcs = torch.stack([angle.cos() - 0.5, 1.2 * angle.sin() - 0.25], 1) * (1 - 2 * self.labels[:, None])
        self.points = arcs + 0.13 * torch.randn(160, 2, generator=generator)
        with borrowed_global_seed(0):
            network = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 2))
        schedule = Schedule(epochs=150, batch_size=160, learning_rate=0.03, weight_decay=0.3)
        train(network, 160, lambda at: (self.points[at], self.labels[at]), schedule, seed=0)
        self.model = Classifier(network, (2,), ("Blue", "Orange")).eval()

        self.axis = torch.linspace(-EXTENT, EXTENT, 81)
        self.lead = self._lead(torch.cartesian_prod(self.axis, self.axis)).view(81, 81).T
        """(y, x): Orange's logit less Blue's."""
        self._boundary = self._trace_boundary()

    def look(self, point: tuple[float, float], config: RobustnessConfig) -> Look:
        centre = torch.tensor([point])
        logits = self.model.logits(centre)
        predicted = int(logits.argmax())
        sign = 1 if predicted else -1
        context = ScoringContext.set_up(
            self.model, Dataset(centre.numpy()), config.model_copy(update={"device": "cpu"})
        )
        (estimate,) = clever(context, centre, logits, [[1 - predicted]])

        distances = lengths(self._boundary - centre, config.norm)
        nearest, distance = self._boundary[distances.argmin()], distances.min().item()
        points = centre + sample_ball(30, 2, config.norm, context.radius, make_generator(config.seed))
        with torch.enable_grad():
            gradients = input_gradient(sign * self.model(points.requires_grad_()).diff()[:, 0], points)
        along = torch.linspace(-context.radius, max(context.radius, 1.15 * distance), 80)
        margins = sign * self._lead(centre + along[:, None] * (nearest - centre) / max(distance, 1e-6))
        arrays = (values.detach().numpy() for values in (points, gradients, along, margins))
        return Look(predicted, estimate, nearest.numpy(), distance, *arrays)

    def _lead(self, points: torch.Tensor) -> torch.Tensor:
        return self.model.logits(points).diff()[:, 0]

    def _trace_boundary(self) -> torch.Tensor:
        """Brute force: every place on a fine grid, wider than the picture, where the prediction changes."""
        axis = torch.linspace(-1.5 * EXTENT, 1.5 * EXTENT, 600)
        grid = torch.cartesian_prod(axis, axis).view(600, 600, 2)
        lead = self._lead(grid.flatten(0, 1)).view(600, 600)
        crossings = []
        for places, values in ((grid, lead), (grid.transpose(0, 1), lead.T)):
            changes = values[:-1] * values[1:] < 0
            share = (values[:-1] / (values[:-1] - values[1:]))[changes]
            crossings.append(torch.lerp(places[:-1][changes], places[1:][changes], share[:, None]))
        return torch.cat(crossings)


def ball_outline(centre: tuple[float, float], radius: float, norm: Norm) -> np.ndarray:
    """(n, 2) points around the edge of a ball."""
    angle = torch.linspace(0, 2 * torch.pi, 65)
    directions = torch.stack([angle.cos(), angle.sin()], 1)
    return (torch.tensor(centre) + radius * directions / lengths(directions, norm)[:, None]).numpy()
