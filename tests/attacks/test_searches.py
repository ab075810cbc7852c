"""The two searches, against distances that are known in closed form or from a linear programme."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from torch import nn

from core import Classifier
from core.attacks.budget import attack_within
from core.attacks.goal import Found, Goal
from core.attacks.norms import lengths
from core.attacks.smallest import smallest_example
from core.base.norms import NORMS
from core.base.progress import Progress
from tests.support.models import exact_distances, linear_model, rows

norms, seeds = st.sampled_from(NORMS), st.integers(0, 999)
quick = settings(max_examples=8, deadline=None, derandomize=True)


def untargeted(model, x, norm, **more):
    return Goal(model, x, model.logits(x).argmax(1), norm, **more)


def smallest(goal):
    others = 3 * torch.tensor(rows(32, goal.inputs.shape[1], seed=5))
    rivals = goal.likeliest_rivals(goal.logits(goal.inputs), 1)
    return smallest_example(goal, rivals, others, goal.logits(others), 0.05)


def nearest(model, x, norm):
    return np.array([exact_distances(model, point.numpy(), norm).min() for point in x])


@quick
@given(norms, seeds, st.integers(2, 10))
def test_the_smallest_example_of_a_linear_model_is_exact(norm, seed, classes):
    model, x = linear_model(classes=classes, seed=seed), torch.tensor(rows(6, seed=seed))
    distances, exact = smallest(untargeted(model, x, norm)).best.distances.numpy(), nearest(model, x, norm)
    assert (distances >= exact).all()
    assert distances == pytest.approx(exact, rel=2e-3, abs=1e-3)


@pytest.mark.parametrize("norm", ["1", "inf"])
def test_a_targeted_search_finds_the_corner_where_the_target_beats_every_class(norm):
    model, x = linear_model(classes=5), torch.tensor(rows(6))
    logits = model.logits(x)
    targets = logits.argmin(1)
    found = smallest(Goal(model, x, targets, norm, targeted=True)).best
    weight, free = model.network.weight.detach().numpy(), np.eye(12)
    shared = free if norm == "1" else np.ones((12, 1))
    for own, target, distance in zip(logits.numpy(), targets, found.distances, strict=True):
        limits = np.block([[free, -shared], [-free, -shared], [weight - weight[target], 0 * weight @ shared]])
        cost = np.r_[np.zeros(12), np.ones(shared.shape[1])]
        exact = linprog(cost, limits, np.r_[np.zeros(24), own[target] - own], bounds=(None, None)).fun
        assert exact <= distance <= 1.05 * exact


@quick
@given(norms, seeds)
def test_a_budget_breaks_the_inputs_that_lie_within_it_and_no_others(norm, seed):
    model, x = linear_model(classes=6, seed=seed), torch.tensor(rows(40, seed=seed))
    goal, exact = untargeted(model, x, norm), nearest(model, x, norm)
    eps = float(np.median(exact))
    found = attack_within(goal, eps)
    broken = found.distances.isfinite()
    assert broken[exact < 0.99 * eps].all()
    assert torch.equal(model.logits(found.examples).argmax(1) != goal.classes, broken)
    assert (lengths(found.examples - x, norm) <= eps).all()
    assert not found.suspect.any()


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("search", [lambda goal: smallest(goal).best, lambda goal: attack_within(goal, 30.0)])
def test_bounds_hold_value_by_value_and_equal_ends_freeze(norm, search):
    x = torch.tensor(rows(8))
    low, high = x - 50, torch.full((12,), 0.5)
    low[:, :4], high[:4] = torch.inf, -torch.inf
    found = search(untargeted(linear_model(), x, norm, bounds=(low, high)))
    assert found.distances.isfinite().all()
    assert torch.equal(found.examples[:, :4], x[:, :4])
    assert (found.examples <= x.clamp_min(0.5)).all()


def test_nothing_is_found_where_every_value_is_frozen():
    x = torch.tensor(rows(2))
    goal = untargeted(linear_model(), x, "2", bounds=(x, x))
    for found in (smallest(goal).best, attack_within(goal, 5.0)):
        assert found.distances.isinf().all()
        assert torch.equal(found.examples, x)


def test_wrong_inputs_are_their_own_examples_even_with_no_budget():
    model, x = linear_model(), torch.tensor(rows(9))
    goal = Goal(model, x, torch.zeros(9, dtype=torch.long), "inf")
    assert torch.equal(attack_within(goal, 0).distances == 0, model.logits(x).argmax(1) != 0)
    assert len(attack_within(goal[:0], 1).suspect) == 0


def test_a_budget_search_is_seeded_and_its_progress_only_rises():
    torch.manual_seed(0)
    model = Classifier(nn.Sequential(nn.Linear(12, 32), nn.ReLU(), nn.Linear(32, 4)), (12,), "abcd")
    goal, state, seen = untargeted(model, torch.tensor(rows(30)), "2"), torch.get_rng_state(), []
    first = attack_within(goal, 0.5, seed=3, progress=Progress(lambda fraction, _: seen.append(fraction)))
    assert torch.equal(first.examples, attack_within(goal, 0.5, seed=3).examples)
    assert torch.equal(state, torch.get_rng_state())
    assert np.diff(seen).min() > -1e-9
    assert seen[-1] == 1


def test_passes_shrink_to_fit_in_memory_and_run_without_tf32():
    model, x, precisions = linear_model(), torch.tensor(rows(20)), set()
    goal, before = untargeted(model, x, "2"), torch.backends.cudnn.conv.fp32_precision

    def small_memory(_, inputs):
        precisions.add(torch.backends.cudnn.conv.fp32_precision)
        if len(inputs[0]) > 7:
            raise RuntimeError("CUDA out of memory")

    model.register_forward_pre_hook(small_memory)
    assert attack_within(goal, 9.0).distances.isfinite().all()
    assert precisions == {"ieee"}
    assert torch.backends.cudnn.conv.fp32_precision == before


def test_an_example_that_the_model_does_not_confirm_is_dropped():
    goal = untargeted(linear_model(), torch.tensor(rows(3)), "2")
    assert Found(goal.inputs + 1e-4, torch.ones(3)).verified(goal).distances.isinf().all()
