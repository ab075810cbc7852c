import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.ownership_walk import step_by_step
from core.base.seeds import make_generator
from core.data.load import load_data
from core.models.load import load_model
from core.ownership import blind_walk, mingd

UNBOUNDED = (-math.inf, math.inf)
ONE = torch.ones(())


def plane(seed):
    """Two classes divided by w·x = 0, and points on both sides."""
    generator = make_generator(seed)
    w, x = torch.randn(8, generator=generator), 0.2 * torch.randn(12, 8, generator=generator)
    return w, x, lambda points: torch.stack([-points @ w, points @ w], 1)


@given(st.integers(0, 1000))
def test_a_walk_ends_at_the_first_step_past_a_plane(seed):
    w, x, network = plane(seed)
    rays = 0.01 * blind_walk.directions(len(x), x.shape[1:], make_generator(seed, 1))
    y = torch.ones(len(x), dtype=torch.long)
    steps = blind_walk.steps_to_boundary(lambda points: network(points).argmax(1), x, y, rays, UNBOUNDED)
    crossing = -(x @ w)[:, None] / (rays @ w)
    truth = crossing.ceil().where(crossing > 0, math.inf).clamp_max(51) * (x @ w > 0)[:, None]
    assert torch.equal(steps, truth.long())


def test_the_three_noises_have_their_textbook_moments():
    rays = blind_walk.directions(100, torch.Size([300]), make_generator(0)).view(100, 3, -1).transpose(0, 1).flatten(1)
    assert rays.square().mean(1).tolist() == pytest.approx([1, 1, 1], rel=0.02)
    assert rays.pow(4).mean(1).tolist() == pytest.approx([1.8, 3, 6], rel=0.05)


def test_the_search_saves_two_thirds_of_the_queries_on_a_real_model():
    model, data = load_model("sample:ownership/victim"), load_data("sample:ownership/public", limit=50)
    x, y, asked = data.tensor(), torch.tensor(data.y), []

    def label(points):
        asked.append(len(points))
        return model.logits(points).argmax(1)

    step = blind_walk.fitted_step(label, x, y, ONE, (0, 1), 0)
    rays, results, costs = step * blind_walk.directions(50, x.shape[1:], make_generator(0)), [], []
    for walk in (blind_walk.steps_to_boundary, step_by_step):
        asked.clear()
        results.append(walk(label, x, y, rays, (0, 1)))
        costs.append(sum(asked))
    assert costs[0] <= min(costs[1] / 3, 50 * blind_walk.MOST_QUERIES)
    assert (results[0] == results[1]).float().mean() >= 0.99
    assert (results[0] <= blind_walk.MOST_STEPS).float().mean() > 0.6


@given(st.integers(0, 1000))
def test_mingd_finds_the_distance_to_a_plane_and_keeps_its_sign(seed):
    w, x, network = plane(seed)
    distances, targets = mingd.mingd(network, x, torch.ones(len(x), dtype=torch.long), ONE, UNBOUNDED)
    truth = (x @ w)[:, None] / torch.stack([w.abs().sum(), w.norm(), w.abs().max()])
    assert targets.tolist() == [[1, 0]] * len(x)
    torch.testing.assert_close(distances, torch.stack([-truth, truth], 2).clamp_min(0), atol=1e-4, rtol=1e-3)


def test_mingd_stays_inside_the_bounds():
    """From (1, ½), only the second value can rise, so x₁ + x₂ = 1.7 is 0.2 away under every norm."""

    def network(x):
        return torch.stack([1.7 - x.sum(1), torch.zeros(len(x))], 1)

    distances, _ = mingd.mingd(network, torch.tensor([[1.0, 0.5]]), torch.tensor([0]), ONE, (0, 1))
    assert distances[0, :, 1].tolist() == pytest.approx([0.2] * 3, abs=1e-3)
