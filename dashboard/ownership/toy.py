"""Dataset inference in two dimensions, for the lesson. The models are kernel votes, so that they train at once.

Its numbers serve the lesson's pictures alone. No analysis uses them.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from core.base.seeds import make_generator
from core.data.dataset import Dataset
from core.ownership import blind_walk
from core.ownership.config import OwnershipConfig
from core.ownership.fairness import check_difficulty, check_looks
from core.ownership.learners import margins
from core.ownership.pool import pool_sets
from core.ownership.result import Check
from core.ownership.statistics import welch_test

ALPHA = 0.01
STEP = 0.02
REACH = 3.0
SMOOTH = 0.5
Flaw = Literal["noise", "labels", "picked"]


class Points(NamedTuple):
    x: Tensor
    y: Tensor


def draw(count: int, seed: int) -> Points:
    """Two round clouds that overlap, so that some points can only be got right by remembering them."""
    generator = make_generator(seed)
    y = torch.arange(count) % 2
    x = 0.8 * torch.randn(count, 2, generator=generator)
    x[:, 0] += 1.2 * y - 0.6
    return Points(x, y)


def hardest_first(points: Points) -> Points:
    order = (points.x[:, 0] * (2 * points.y - 1)).argsort()
    return Points(points.x[order], points.y[order])


@dataclass(frozen=True)
class Vote:
    """Each training point votes with the weight exp(−distance² / 2·width²). A narrow one remembers every point."""

    points: Points
    width: float

    def logits(self, x: Tensor, *, leave_out_own: bool = False) -> Tensor:
        closeness = torch.cdist(x, self.points.x).square_().mul_(-0.5 / self.width**2)
        if leave_out_own:
            closeness.fill_diagonal_(-math.inf)
        weights = closeness.sub_(closeness.amax(1, keepdim=True)).clamp_min_(-60).exp_()
        return (weights @ torch.eye(2)[self.points.y]).log()

    def label(self, x: Tensor) -> Tensor:
        return torch.cat([self.logits(part).argmax(1) for part in x.split(2048)])

    def regions(self, cells: int = 90) -> tuple[np.ndarray, np.ndarray]:
        """An axis (cells,), and the class at each (row, column) of the square that it spans."""
        axis = torch.linspace(-REACH, REACH, cells)
        return axis.numpy(), self.label(torch.cartesian_prod(axis, axis)).view(cells, cells).T.numpy()


class Walks(NamedTuple):
    steps: np.ndarray
    """(n, R)."""
    ends: np.ndarray
    """(n, R, 2)."""

    @property
    def scores(self) -> np.ndarray:
        """The mean of ln(1 + steps) for each point."""
        return np.log1p(self.steps).mean(1)


def walk(model: Vote, points: Points) -> Walks:
    rays = STEP * blind_walk.directions(len(points.x), points.x.shape[1:], make_generator(0))[:, ::2]
    steps = blind_walk.steps_to_boundary(model.label, *points, rays, (-math.inf, math.inf))
    return Walks(steps.numpy(), (points.x[:, None] + steps[..., None] * rays).numpy())


class Gap(NamedTuple):
    """Welch's t-test of two sets' scores."""

    private: float
    public: float
    """The means."""
    error: float
    p_value: float


def gap(private: Walks, public: Walks) -> Gap:
    sides = private.scores, public.scores
    scores = np.concatenate(sides)
    test = welch_test(scores, np.arange(len(scores)) < len(sides[0]), ALPHA)
    error = math.sqrt(sum(side.var(ddof=1) / len(side) for side in sides))
    return Gap(float(sides[0].mean()), float(sides[1].mean()), error, test.p_value)


def spoil(public: Points, flaw: Flaw, share: float, suspect: Vote) -> Points:
    """Give a share of the points extra noise or a wrong label, or swap them for ones that the suspect finds hard."""
    x, y = public.x.clone(), public.y.clone()
    count = round(share * len(x))
    if flaw == "noise":
        x[:count] += 1.5 * torch.randn(count, 2, generator=make_generator(7))
    elif flaw == "labels":
        y[:count] = 1 - y[:count]
    else:
        spare = draw(3 * len(x), 8)
        hardest = margins(suspect.logits(spare.x), spare.y).argsort()[:count]
        x[:count], y[:count] = spare.x[hardest], spare.y[hardest]
    return Points(x, y)


def fairness(private: Points, public: Points) -> list[Check]:
    """The product's own checks, with a vote of all the other points as each point's reference."""
    first, second = (Dataset(x.numpy(), y.numpy()) for x, y in (private, public))
    pool = pool_sets(first, second, OwnershipConfig())
    everything = Points(pool.small, torch.from_numpy(pool.labels))
    held_out = Vote(everything, SMOOTH).logits(everything.x, leave_out_own=True)
    return [*check_looks(pool), check_difficulty(pool, margins(held_out, everything.y)[None].numpy())]
