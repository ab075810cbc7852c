"""What an attack tries to achieve, and the best that it has found."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from core.attacks.norms import lengths, per_row
from core.attacks.passes import in_chunks
from core.base.norms import Norm
from core.models.classifier import Classifier

_ROUNDING = 4e-5
"""The lead that an example needs, as a share of the largest logit: some 300 times float32's precision."""


@dataclass(frozen=True)
class Goal:
    """Move each of `inputs` (B, ...) out of its class in `classes` (B,) or, if `targeted`, into it."""

    model: Classifier
    inputs: Tensor
    classes: Tensor
    norm: Norm
    targeted: bool = False
    bounds: tuple[Tensor | float, Tensor | float] | None = None
    """The lowest and highest that each value may become, broadcastable to `inputs`. Equal ends freeze a value.

    The default is the model's range. A value that starts outside its bounds may stay there or move towards them.
    """
    rivals: Tensor | None = None
    """(B,) the class that an untargeted attack steers towards, in place of the runner-up. Any other still counts."""

    def __getitem__(self, rows: Tensor | slice) -> "Goal":
        bounds = None if self.bounds is None else (self.low[rows], self.high[rows])
        rivals = None if self.rivals is None else self.rivals[rows]
        return replace(self, inputs=self.inputs[rows], classes=self.classes[rows], bounds=bounds, rivals=rivals)

    def towards(self, rivals: Tensor) -> "Goal":
        """One row for each input and each of its `rivals` (B, T), input by input."""
        return replace(self[self.rows.repeat_interleave(rivals.shape[1])], rivals=rivals.flatten())

    def likeliest_rivals(self, logits: Tensor, count: int) -> Tensor:
        """(B, K) -> (B, T): the other classes with the highest logits, `count` of them if there are as many."""
        others = logits.nan_to_num().scatter(1, self.classes[:, None], -torch.inf)
        return others.topk(min(count, logits.shape[1] - 1)).indices

    @property
    def rows(self) -> Tensor:
        return torch.arange(len(self.inputs), device=self.inputs.device)

    @cached_property
    def low(self) -> Tensor:
        return self.inputs.minimum(torch.as_tensor((self.bounds or self.model.bounds)[0]).to(self.inputs))

    @cached_property
    def high(self) -> Tensor:
        return self.inputs.maximum(torch.as_tensor((self.bounds or self.model.bounds)[1]).to(self.inputs))

    @cached_property
    def box(self) -> tuple[Tensor, Tensor]:
        """The bounds on a change to the inputs."""
        return self.low - self.inputs, self.high - self.inputs

    def clip(self, points: Tensor) -> Tensor:
        return points.clamp(self.low, self.high)

    @torch.no_grad()
    def logits(self, points: Tensor) -> Tensor:
        """(N, ...) -> (N, K), for any N ≥ 1."""
        return torch.cat(in_chunks(self.model, points, lambda rows: self.model(points[rows])))

    def shortfall(self, logits: Tensor) -> Tensor:
        """(B, ..., K) -> (B, ...): how far the logits are from the goal. Negative where it is reached."""
        classes = per_row(self.classes, logits).expand(*logits.shape[:-1], 1)
        lead = logits.gather(-1, classes)[..., 0] - logits.scatter(-1, classes, -torch.inf).amax(-1)
        return -lead if self.targeted else lead

    def loss(self, logits: Tensor, rows: slice = slice(None)) -> Tensor:
        """(N, K) -> (N,): what an attack drives below zero. The logits are of these `rows`, or all of one row."""
        own = self.classes[rows, None].expand(len(logits), 1)
        if self.rivals is None:
            other = logits.detach().scatter(1, own, -torch.inf).argmax(1, keepdim=True)
        else:
            other = self.rivals[rows, None].expand(len(logits), 1)
        lead = (logits.gather(1, own) - logits.gather(1, other))[:, 0]
        return -lead if self.targeted else lead

    def reached(self, logits: Tensor, slack: float = 1.0) -> Tensor:
        """By more than rounding error, so that the example also fools the model in another batch or runtime."""
        return self.shortfall(logits) < -slack * needed_lead(logits)


def needed_lead(logits: Tensor) -> Tensor:
    """(..., K) -> (...)."""
    return _ROUNDING * logits.abs().amax(-1)


@dataclass(frozen=True)
class Found:
    """The closest example for each input. Where there is none, the distance is infinite."""

    examples: Tensor
    distances: Tensor

    @classmethod
    def nothing(cls, goal: Goal) -> "Found":
        return Found(goal.inputs, torch.full((len(goal.inputs),), torch.inf, device=goal.inputs.device))

    @classmethod
    def at(cls, goal: Goal, points: Tensor, logits: Tensor) -> "Found":
        """The points that reach the goal."""
        distances = lengths(points.detach() - goal.inputs, goal.norm)
        return Found(points.detach(), distances.where(goal.reached(logits.detach()), torch.inf))

    def __getitem__(self, rows: Tensor) -> "Found":
        return Found(self.examples[rows], self.distances[rows])

    def closer(self, other: "Found") -> "Found":
        better = other.distances < self.distances
        examples = other.examples.where(per_row(better, self.examples), self.examples)
        return Found(examples, other.distances.where(better, self.distances))

    def closer_in(self, rows: Tensor, other: "Found") -> "Found":
        """`other` holds only these rows, which may repeat."""
        better = improving(rows, other.distances, self.distances)
        where = (rows[better],)
        return Found(
            self.examples.index_put(where, other.examples[better]),
            self.distances.index_put(where, other.distances[better]),
        )

    def verified(self, goal: Goal) -> "Found":
        """Only the examples that reach the goal in a plain pass of their own. The rest become the inputs again."""
        real = self.distances.isfinite() & goal.reached(goal.logits(self.examples), slack=0.5)
        return Found.nothing(goal).closer(Found(self.examples, self.distances.where(real, torch.inf)))


def improving(owners: Tensor, values: Tensor, so_far: Tensor) -> Tensor:
    """Positions in `values` (N,): for each of `owners` (N,), its lowest, if it is below its entry in `so_far` (B,)."""
    lowest = so_far.scatter_reduce(0, owners, values.nan_to_num(torch.inf, torch.inf), "amin")
    better = ((values == lowest[owners]) & (values < so_far[owners])).nonzero()[:, 0]
    # Of equal values the last is taken, whatever the device.
    chosen = torch.full_like(so_far, -1, dtype=torch.long).scatter_reduce(0, owners[better], better, "amax")
    return chosen[chosen >= 0]


def input_gradient(values: Tensor, points: Tensor, weights: Tensor | None = None, keep_graph: bool = False) -> Tensor:
    """∇ Σ weights·values. It is zero, not an error, where the model cuts its output off from its input."""
    if not values.requires_grad:
        return torch.zeros_like(points)
    # A sum needs no weights, and so spares PyTorch a slow import to check their shape.
    total = values.sum() if weights is None else values
    try:
        return torch.autograd.grad(total, points, weights, retain_graph=keep_graph, materialize_grads=True)[0]
    except RuntimeError as error:
        # PyTorch gives some steps, such as x // 16, no derivative at all.
        if "derivative for" not in str(error):
            raise
        return torch.zeros_like(points)
