"""A proof is never wrong: it is exact where the answer is known, and no search gets inside it."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq, linprog
from torch import nn

from core.base.norms import NORMS
from core.bounds.api import Prover
from core.bounds.capture import capture
from core.bounds.graph import Node, evaluate
from core.bounds.plan import Plan
from core.bounds.propagate import Propagation
from core.bounds.region import Region
from core.models.classifier import Classifier
from tests.bounds.networks import NETWORKS, chain, classifier, conv, images, steepest
from tests.support.models import exact_distances, linear_model, rows


def radii(model, x, norm, **more):
    return Prover(model).radii(x, model.logits(x).argmax(1), norm, **more)


def assert_just_below(proved, exact):
    assert (np.asarray(proved) <= exact).all()
    np.testing.assert_allclose(proved, exact, rtol=1e-4, atol=1e-5)


def assert_encloses(propagation, loss, ranges, points):
    for point in points:
        values = evaluate(propagation.graph, point.double())
        for value, span in zip(values, ranges, strict=True):
            assert ((span.low - 1e-5 <= value) & (value <= span.high + 1e-5)).all()
        leads = values[-1][propagation.own] - values[-1][propagation.rivals]
        assert (1 - leads / propagation.lead).max() <= loss


@pytest.mark.parametrize("norm", NORMS)
def test_exact_on_a_linear_model(norm):
    model, x = linear_model(), rows(5)
    exact = np.array([exact_distances(model, row, norm) for row in x])
    assert_just_below(radii(model, torch.tensor(x), norm), exact.min(1))
    targets = exact.argsort(1)[:, 2]
    assert_just_below(radii(model, torch.tensor(x), norm, targets=torch.tensor(targets)), np.sort(exact, 1)[:, 2])


def distance_in_box(x, slope, lead, norm):
    """The smallest change in [0, 1] with slope·δ = lead."""
    room, slope = np.where(slope > 0, 1 - x, x), np.abs(slope)
    if slope @ room < lead:
        return math.inf
    if norm == "1":
        return linprog(np.ones(len(x)), A_eq=[slope], b_eq=[lead], bounds=[(0, most) for most in room]).fun
    direction = slope if norm == "2" else np.ones(len(x))
    length = brentq(lambda t: slope @ np.minimum(t * direction, room) - lead, 0, 1e6)
    return np.linalg.norm(np.minimum(length * direction, room), float(norm))


@pytest.mark.parametrize("norm", NORMS)
def test_exact_on_a_linear_model_in_a_box(norm):
    model, x = linear_model(bounds=(0.0, 1.0)), (rows(6) / 2 + 0.5).clip(0, 1)
    weight, bias = (value.detach().double().numpy() for value in model.network.parameters())
    exact = []
    for row in x.astype(float):
        logits = weight @ row + bias
        own = logits.argmax()
        rivals = [rival for rival in range(4) if rival != own]
        exact.append(min(distance_in_box(row, weight[j] - weight[own], logits[own] - logits[j], norm) for j in rivals))
    assert_just_below(radii(model, torch.tensor(x), norm), exact)


@pytest.mark.parametrize("norm", NORMS)
def test_a_scale_changes_the_units_and_freezes_columns(norm):
    model, x, scale = linear_model(classes=2), torch.tensor(rows(3)), torch.arange(12.0) % 4
    gap = (model.network.weight[0] - model.network.weight[1]).detach().double()
    dual = {"1": math.inf, "2": 2, "inf": 1}[norm]
    exact = model.logits(x).diff()[:, 0].abs() / (gap * scale).norm(dual)
    assert_just_below(radii(model, x, norm, scale=scale), exact.numpy())
    assert radii(model, x, norm, scale=0 * scale).isinf().all()


def test_caps_wrong_classes_and_no_inputs():
    model, x = classifier(NETWORKS["dense"]), images(2)
    prover, classes = Prover(model), model.logits(x).argmax(1)
    free = prover.radii(x, classes, "2")
    capped = prover.radii(x, classes, "2", upper=torch.stack([free[0] / 2, torch.tensor(math.nan)]))
    assert capped.tolist() == [free[0] / 2, free[1]]
    assert prover.radii(x, (classes + 1) % 3, "2").tolist() == [0, 0]
    assert prover.holds(x, (classes + 1) % 3, "2", 0).tolist() == [False, False]
    assert prover.holds(x, classes, "2", 0).all()
    assert prover.holds(x, classes, "2", 0.95 * float(free.min())).all()
    assert not prover.holds(x, classes, "2", 1.2 * float(free.max())).any()
    assert prover.radii(x[:0], classes[:0], "2").shape == (0,)


def test_a_lead_that_rounding_could_close_proves_nothing():
    layer = nn.Linear(1, 2)
    layer.weight.data, layer.bias.data = torch.tensor([[1.0], [1.0]]), torch.tensor([0.01, 0.0])
    model, x = Classifier(layer, (1,), "ab"), torch.tensor([[1e6]])
    assert model.logits(x).diff() == 0
    assert Prover(model).radii(x, torch.tensor([0]), "2") == 0


def test_intervals_that_overflow_prove_nothing():
    """The rival is x, by way of 50 layers that each turn an interval into one 17 times as wide."""
    step, first, last = nn.Linear(3, 3, bias=False), nn.Linear(1, 3), nn.Linear(3, 2)
    step.weight.data = torch.tensor([[1.0, 8, -8]] * 3)
    first.weight.data, first.bias.data = torch.ones(3, 1), torch.zeros(3)
    last.weight.data, last.bias.data = torch.tensor([[0.0, 0, 0], [1, 0, 0]]), torch.tensor([1.0, 0])
    network = nn.Sequential(first, *[step] * 50, nn.ReLU(), last)
    assert not Prover(Classifier(network, (1,), "ab")).holds(torch.zeros(1, 1), torch.tensor([0]), "inf", 2)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    st.integers(0, 10**6),
    st.sampled_from(NORMS),
    st.lists(st.sampled_from([nn.ReLU, nn.ReLU, nn.Tanh, nn.GELU, nn.Hardtanh, nn.PReLU]), min_size=1, max_size=3),
    st.booleans(),
)
def test_no_point_of_a_fine_grid_gets_inside(seed, norm, activations, pools):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        layers = [nn.Linear(2, 16), nn.Unflatten(1, (1, 4, 4)), nn.MaxPool2d(2), nn.Flatten()] if pools else []
        for activation in activations:
            layers += [nn.LazyLinear(6), activation()]
        model = Classifier(nn.Sequential(*layers, nn.LazyLinear(3)), (2,), "abc", bounds=(-4.0, 4.0)).eval()
        x = torch.randn(1, 2).clamp(-4, 4)
        model(x)
    for value in model.parameters():
        value.data.mul_(3)
    radius = min(float(radii(model, x, norm)), 16)
    square = torch.cartesian_prod(*[torch.linspace(-1, 1, 121)] * 2)
    ball = square / square.norm(float(norm), dim=1, keepdim=True).clamp_min(1)
    assert radius > 0
    assert (model.logits((x + radius * ball).clamp(-4, 4)).argmax(1) == model.logits(x).argmax()).all()


@pytest.mark.parametrize("name", NETWORKS)
def test_every_range_and_margin_holds_at_extreme_points(name):
    model, x = classifier(NETWORKS[name]), images(1)
    graph, own = capture(model), int(model.logits(x).argmax())
    rivals = torch.tensor([rival for rival in range(3) if rival != own])
    with torch.no_grad():
        propagation = Propagation(Plan(graph), x[0], own, rivals)
    # The directions that move each margin, and one neuron of each layer, the most.
    watched = lambda x: torch.stack([values[len(values) // 3] for values in evaluate(graph, x)])  # noqa: E731
    slopes = torch.autograd.functional.jacobian(watched, x[0])
    gaps = torch.autograd.functional.jacobian(lambda x: model(x[None])[0], x[0])
    slopes = torch.cat([slopes, -slopes, gaps[rivals] - gaps[own]])
    for norm, eps in (("inf", 0.002), ("inf", 0.05), ("2", 0.3), ("1", 0.5)):
        loss, ranges = propagation.loss(Region.around(x[0], model.bounds, norm, None).within(eps))
        assert_encloses(propagation, loss, ranges, steepest(x, slopes, norm, eps))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.integers(0, 10**6),
    st.sampled_from(NORMS),
    st.integers(2, 3),
    st.integers(1, 3),
    st.integers(0, 1),
    st.booleans(),
)
def test_ranges_hold_all_over_a_plane_of_two_free_pixels(seed, norm, kernel, stride, padding, ceil_mode):
    """A grid covers everything that a scale of 0 leaves free. Half of the batch norm's factors are negative."""
    layers = [
        *(conv(padding=2, stride=1 + seed % 2), nn.BatchNorm2d(4)),
        nn.MaxPool2d(kernel, stride, padding, ceil_mode=ceil_mode),
        *(conv(4, 4, padding=2), nn.ReLU(), nn.MaxPool2d(2, ceil_mode=ceil_mode)),
        nn.AvgPool2d(2, 1, padding, ceil_mode, count_include_pad=seed % 3 == 0),
        *(nn.Flatten(), nn.LazyLinear(8), nn.ReLU()),
    ]
    model, x = classifier(lambda: chain(*layers), seed), images(1, seed)[0]
    scale = torch.zeros_like(x)
    scale[:, 3, 4] = torch.tensor([0.5, 1.0])
    square = torch.cartesian_prod(*[torch.linspace(-1, 1, 7)] * 2)
    points = x.repeat(len(square), 1, 1, 1)
    points[:, :, 3, 4] += scale[:, 3, 4] * square / square.norm(float(norm), dim=1, keepdim=True).clamp_min(1)
    graph, own = capture(model), int(model.logits(x[None]).argmax())
    propagation = Propagation(Plan(graph), x, own, torch.tensor([rival for rival in range(3) if rival != own]))
    loss, ranges = propagation.loss(Region.around(x, model.bounds, norm, scale).within(1))
    assert_encloses(propagation, loss, ranges, points.clamp(0, 1))


@pytest.mark.parametrize("activation", [nn.Hardtanh(), nn.Tanh()], ids=str)
def test_the_search_finds_a_boundary_beyond_a_plateau(activation):
    """The rival f(x − 30) reaches the class's 0 at x = 30. Far from there it is flat, and no bound limits x."""
    first, last = nn.Linear(1, 1), nn.Linear(1, 2)
    first.weight.data, first.bias.data = torch.ones(1, 1), torch.tensor([-30.0])
    last.weight.data, last.bias.data = torch.tensor([[0.0], [1.0]]), torch.zeros(2)
    assert 29 < radii(Classifier(nn.Sequential(first, activation, last), (1,), "ab"), torch.zeros(1, 1), "inf") < 30


def test_values_that_tie_at_the_floor_of_a_logarithm_are_not_proved_apart():
    """The class's value 1 − x always leads the rival's −5, but from x = 1 on both are clamped."""
    layer = nn.Linear(1, 2)
    layer.weight.data, layer.bias.data = torch.tensor([[-1.0], [0.0]]), torch.tensor([1.0, -5.0])
    layer.register_forward_hook(lambda _, __, values: values.clamp_min(1e-35).log())
    assert 0.95 < radii(Classifier(layer, (1,), "ab"), torch.zeros(1, 1), "inf") <= 1


@pytest.mark.parametrize("name", ["strides", "overlapping pools", "residual", "signals"])
def test_windows_give_what_whole_rows_give(name, monkeypatch):
    model, x = classifier(NETWORKS[name]), images(1)
    windowed = radii(model, x, "2")
    monkeypatch.setattr(Node, "maps", None)
    assert 0 < windowed == pytest.approx(radii(model, x, "2"), rel=1e-3)


def test_a_last_layer_of_a_few_relus_is_bounded_exactly():
    """The rival is |x + y| + |x − y| = 2·max(|x|, |y|). Chords alone would stop at a radius of 1/4."""
    network = nn.Sequential(nn.Linear(2, 4), nn.ReLU(), nn.Linear(4, 2))
    weights = ([[1, 1], [-1, -1], [1, -1], [-1, 1]], [0] * 4, [[0] * 4, [1] * 4], [1, 0])
    for parameter, value in zip(network.parameters(), weights, strict=True):
        parameter.data = torch.tensor(value).float()
    assert 0.49 < radii(Classifier(network, (2,), "ab"), torch.zeros(1, 2), "inf") < 0.5
