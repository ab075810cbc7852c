import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog, minimize

from core.attacks.classic import carlini_wagner, iterative_fgsm
from core.attacks.differences import by_differences
from core.attacks.goal import Goal
from core.attacks.minimum_norm import minimum_norm
from core.attacks.norms import dual_lengths, lengths, project, steepest, step_to_plane
from core.base.norms import NORMS
from tests.support.models import exact_distances, linear_model, rows

norms, seeds = st.sampled_from(NORMS), st.integers(0, 999)


@given(norms, seeds)
def test_the_steepest_step_attains_the_dual_norm(norm, seed):
    gradients = torch.tensor(rows(4, seed=seed))
    step = steepest(gradients, norm)
    assert lengths(step, norm) == pytest.approx(1, rel=1e-5)
    assert torch.allclose((step * gradients).sum(1), dual_lengths(gradients, norm))


@given(norms, seeds, st.floats(0.01, 20))
def test_projection_is_the_nearest_point_of_the_ball(norm, seed, radius):
    vectors = torch.tensor(rows(4, seed=seed))
    nearest = project(vectors, torch.full((4,), radius), norm, torch.tensor(-99.0), torch.tensor(99.0))
    assert (lengths(nearest, norm) <= radius * 1.001).all()
    # No point of the ball lies further than this one along the direction of what was cut off.
    rest = vectors - nearest
    assert torch.allclose((rest * nearest).sum(1), radius * dual_lengths(rest, norm), atol=0.03)


def shortest_step(norm, point, value, gradient):
    """By SciPy's solvers, over δ and the bounds t ≥ |δ|."""
    count, box = len(point), list(zip(-point, 1 - point, strict=True))
    if norm == "2":
        on_plane = {"type": "eq", "fun": lambda step: value + gradient @ step}
        return minimize(lambda step: step @ step, 0 * point, bounds=box, constraints=on_plane, tol=1e-12).fun ** 0.5
    shared = np.eye(count) if norm == "1" else np.ones((count, 1))
    free, extra = np.eye(count), shared.shape[1]
    cost, plane = np.r_[np.zeros(count), np.ones(extra)], np.r_[gradient, np.zeros(extra)]
    limits = np.block([[free, -shared], [-free, -shared]])
    return linprog(cost, limits, np.zeros(2 * count), [plane], [-value], box + [(0, None)] * extra).fun


@given(norms, seeds, st.floats(0.05, 0.8))
def test_the_step_to_a_plane_is_the_shortest_that_stays_in_range(norm, seed, share):
    rng = np.random.default_rng(seed)
    point, gradient = rng.uniform(size=8).round(1), rng.normal(size=8)
    value = share * np.where(gradient > 0, gradient * point, gradient * (point - 1)).sum()
    points = torch.tensor(point)[None]
    goal = Goal(linear_model(8, bounds=(0.0, 1.0)), points, torch.tensor([0]), norm)
    step = step_to_plane(torch.tensor([value]), torch.tensor(gradient)[None], norm, *goal.box)
    assert lengths(step, norm).item() == pytest.approx(shortest_step(norm, point, value, gradient), rel=1e-3)
    assert torch.allclose(goal.clip(points + step), points + step)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize(
    ("attack", "tolerance"),
    [
        (lambda goal: minimum_norm(goal, linearise=by_differences(0.05), steps=12), 0.01),
        (lambda goal: iterative_fgsm(goal, radius=5), 0.03),
        (lambda goal: carlini_wagner(goal, radius=5), 0.25),
    ],
    ids=["differences", "i-fgsm", "carlini-wagner"],
)
def test_attacks_come_close_to_the_exact_distance_from_above(norm, attack, tolerance):
    model, x = linear_model(classes=2), torch.tensor(rows(3))
    found = attack(Goal(model, x, model.logits(x).argmax(1), norm))
    exact = np.array([exact_distances(model, point.numpy(), norm).min() for point in x])
    assert (found.distances.numpy() >= exact).all()
    assert found.distances.numpy() == pytest.approx(exact, rel=tolerance)
