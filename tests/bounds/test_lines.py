"""The lines around each activation enclose it."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from core.bounds.capture import capture
from core.bounds.nonlinear import Curve, Range
from core.models.classifier import Classifier

ACTIVATIONS = [
    *(nn.ReLU(), nn.LeakyReLU(0.1), nn.LeakyReLU(3.0), nn.LeakyReLU(-0.5), nn.ReLU6(), nn.Hardtanh(), nn.Hardsigmoid()),
    *(nn.Sigmoid(), nn.Tanh(), nn.LogSigmoid(), nn.ELU(2.0), nn.SELU(), nn.CELU(0.5), nn.Softplus(3), nn.Mish()),
    *(nn.GELU(), nn.GELU("tanh"), nn.SiLU(), nn.Hardswish()),
]


@pytest.fixture(scope="module", params=ACTIVATIONS, ids=str)
def case(request):
    return request.param, capture(Classifier(request.param, (2,), "ab"))[-1].layer


def test_curvatures_are_not_understated(case):
    activation, layer = case
    x = torch.linspace(-6, 6, 4001, dtype=torch.float64)
    torch.testing.assert_close(layer.apply(x), activation(x))
    if isinstance(layer, Curve):
        smooth = ((x[1:-1, None] - x.new_tensor(layer.kinks)).abs() > 0.004).all(1)
        curvature = activation(x).diff(n=2).abs() / 0.003**2
        assert curvature[smooth].max() <= layer.curvature + 1e-6
        if layer.tails:
            assert (curvature <= layer.tails[0] * (-layer.tails[1] * x[1:-1].abs()).exp() + 1e-8).all()
        assert not layer.rises or (activation(x).diff() >= 0).all()


@settings(max_examples=4, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6))
def test_lines_and_extremes_enclose_the_activation(case, seed):
    activation, layer = case
    place, down, up = torch.randn(3, 100, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))
    centre = 3 * place
    span = Range(centre, centre - down.clamp_min(0) ** 4, centre + up.clamp_min(0) ** 4)
    x = span.low.lerp(span.high, torch.linspace(0, 1, 333, dtype=torch.float64)[:, None])
    least, most = layer.extremes(span)
    assert ((least - 1e-9 <= activation(x)) & (activation(x) <= most + 1e-9)).all()
    for sign in (1, -1):
        (slopes,), offsets = layer.relax(span)(sign * torch.eye(100))
        line = slopes.diagonal() * (x - centre) + offsets
        assert (sign * (activation(x) - activation(centre)) <= line + 1e-6 * (1 + x.abs())).all()
