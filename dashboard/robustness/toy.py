"""A classifier of points in a plane, where everything that CLEVER estimates can be seen and checked."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from core.attacks.goal import Goal, input_gradient
from core.attacks.gradients import by_backpropagation
from core.attacks.minimum_norm import minimum_norm
from core.attacks.norms import lengths
from core.base.norms import Norm
from core.base.seeds import borrowed_global_seed, make_generator
from core.bounds.api import Prover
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
_DIRECTIONS, _HALVINGS = 720, 20
"""For the true distance. They give it to about five digits."""


@dataclass(frozen=True)
class Look:
    """CLEVER and the truth at one point."""

    predicted: int
    estimate: Estimate
    true_distance: float
    points: np.ndarray
    gradients: np.ndarray
    """(n, 2) each: some points of the ball, and the margin's gradient there."""
    along: np.ndarray
    margins: np.ndarray
    """The margin at signed distances along the line through the point and its nearest boundary."""

    def leaves_cone(self, radius: float) -> bool:
        """Whether, within the radius, the margin changes faster than CLEVER's steepest slope allows."""
        target, near = self.estimate.targets[0], np.abs(self.along) <= radius
        rounding = 1e-5 * np.abs(self.margins).max()
        return bool(
            (np.abs(self.margins - target.margin) > target.lipschitz * np.abs(self.along) + rounding)[near].any()
        )


@dataclass(frozen=True)
class Bracket:
    """Four answers, at one point, to how large a change flips the prediction."""

    proof: float
    estimate: float
    attack: float
    truth: float
    example: np.ndarray
    """(2,): where the attack ended."""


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
        self._prover = Prover(self.model)

    def look(self, point: tuple[float, float], config: RobustnessConfig) -> Look:
        centre = torch.tensor([point])
        predicted, estimate = self._clever(centre, config)
        sign, radius = 1 if predicted else -1, config.radius or EXTENT
        distance, direction = self._nearest(centre, config.norm)
        points = centre + sample_ball(30, 2, config.norm, radius, make_generator(config.seed))
        with torch.enable_grad():
            gradients = input_gradient(sign * self.model(points.requires_grad_()).diff()[:, 0], points)
        along = torch.linspace(-radius, max(radius, 1.15 * distance), 120)
        margins = sign * self._lead(centre + along[:, None] * direction)
        arrays = (values.detach().numpy() for values in (points, gradients, along, margins))
        return Look(predicted, estimate, distance, *arrays)

    def bracket(self, point: tuple[float, float], config: RobustnessConfig) -> Bracket:
        centre = torch.tensor([point])
        predicted, estimate = self._clever(centre, config)
        goal = Goal(self.model, centre, torch.tensor([predicted]), config.norm)
        found = minimum_norm(goal, linearise=by_backpropagation, steps=24, first_radius=EXTENT / 2)
        proof = self._prover.radii(centre, goal.classes, config.norm, upper=found.distances.clamp_max(2 * EXTENT))
        truth, _ = self._nearest(centre, config.norm)
        return Bracket(proof.item(), estimate.score, found.distances.item(), truth, found.examples[0].numpy())

    def _clever(self, centre: torch.Tensor, config: RobustnessConfig) -> tuple[int, Estimate]:
        logits = self.model.logits(centre)
        predicted = int(logits.argmax())
        on_cpu = config.model_copy(update={"device": "cpu"})
        context = ScoringContext.set_up(self.model, Dataset(centre.numpy()), on_cpu)
        return predicted, clever(context, centre, logits, [[1 - predicted]])[0]

    def _lead(self, points: torch.Tensor) -> torch.Tensor:
        return self.model.logits(points).diff()[:, 0]

    def _nearest(self, centre: torch.Tensor, norm: Norm) -> tuple[float, torch.Tensor]:
        """Brute force: the smallest ball whose edge holds the other class, and the direction (2,) in which it does."""
        directions, sign = _unit_ball(norm, _DIRECTIONS), self._lead(centre).sign()
        inside, outside = 0.0, 2 * EXTENT
        for _ in range(_HALVINGS):
            middle = (inside + outside) / 2
            if (sign * self._lead(centre + middle * directions)).min() > 0:
                inside = middle
            else:
                outside = middle
        return outside, directions[(sign * self._lead(centre + outside * directions)).argmin()]


def ball_outline(centre: tuple[float, float], radius: float, norm: Norm) -> np.ndarray:
    """(n, 2) points around the edge of a ball."""
    return (torch.tensor(centre) + radius * _unit_ball(norm, 64)).numpy()


def _unit_ball(norm: Norm, count: int) -> torch.Tensor:
    """(count + 1, 2), the last like the first. With a multiple of 8, the corners are among them."""
    angle = torch.linspace(0, 2 * torch.pi, count + 1)
    directions = torch.stack([angle.cos(), angle.sin()], 1)
    return directions / lengths(directions, norm)[:, None]
