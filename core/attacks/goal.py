"""What an attack tries to achieve, and the best that it has found."""

from dataclasses import dataclass

import torch
from torch import Tensor

from core.attacks.norms import lengths, per_row
from core.base.norms import Norm
from core.models.classifier import Classifier


@dataclass(frozen=True)
class Goal:
    """Move each of `inputs` (B, ...) out of its class in `classes` (B,) or, if `targeted`, into it."""

    model: Classifier
    inputs: Tensor
    classes: Tensor
    norm: Norm
    targeted: bool = False

    def __getitem__(self, rows: Tensor) -> "Goal":
        return Goal(self.model, self.inputs[rows], self.classes[rows], self.norm, self.targeted)

    def shortfall(self, logits: Tensor) -> Tensor:
        """(B, ..., K) -> (B, ...): how far the logits are from the goal. Negative where it is reached."""
        classes = per_row(self.classes, logits).expand(*logits.shape[:-1], 1)
        lead = logits.gather(-1, classes)[..., 0] - logits.scatter(-1, classes, -torch.inf).amax(-1)
        return -lead if self.targeted else lead

    def reached(self, logits: Tensor) -> Tensor:
        """By more than rounding error, so that the example also fools the model in another batch or runtime."""
        return self.shortfall(logits) < -2e-5 * logits.abs().amax(-1)

    def clip(self, points: Tensor) -> Tensor:
        return points.clamp(*self.model.bounds)


@dataclass(frozen=True)
class Found:
    """The closest example for each input. Where there is none, the distance is infinite."""

    examples: Tensor
    distances: Tensor

    @classmethod
    def nothing(cls, goal: Goal) -> "Found":
        return cls(goal.inputs, torch.full((len(goal.inputs),), torch.inf, device=goal.inputs.device))

    @classmethod
    def at(cls, goal: Goal, points: Tensor, logits: Tensor) -> "Found":
        """The points that reach the goal."""
        distances = lengths(points.detach() - goal.inputs, goal.norm)
        return cls(points.detach(), distances.where(goal.reached(logits.detach()), torch.inf))

    def closer(self, other: "Found") -> "Found":
        better = other.distances < self.distances
        examples = other.examples.where(per_row(better, self.examples), self.examples)
        return Found(examples, other.distances.where(better, self.distances))

    def closer_in(self, rows: Tensor, other: "Found") -> "Found":
        """`other` holds only these rows."""
        best = Found(self.examples[rows], self.distances[rows]).closer(other)
        return Found(self.examples.index_put((rows,), best.examples), self.distances.index_put((rows,), best.distances))


def input_gradient(values: Tensor, points: Tensor, weights: Tensor | None = None, keep_graph: bool = False) -> Tensor:
    """∇ Σ weights·values. It is zero, not an error, where the model cuts its output off from its input."""
    if not values.requires_grad:
        return torch.zeros_like(points)
    weights = torch.ones_like(values) if weights is None else weights
    return torch.autograd.grad(values, points, weights, retain_graph=keep_graph, materialize_grads=True)[0]
