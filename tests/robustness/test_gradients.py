import pytest
import torch
from torch import nn

from core import Classifier
from core.base.norms import DUAL, NORMS
from core.base.seeds import borrowed_global_seed
from core.robustness.clever.gradients import GradientNorms
from core.robustness.clever.sampling import Domain
from core.robustness.streamline import streamlined

SHAPE = (3, 6, 6)
PIXELS = Domain((0.0, 1.0))
ANYWHERE = Domain((-torch.inf, torch.inf))


class Net(nn.Module):
    def __init__(self, reuses_conv=False, views=False):
        super().__init__()
        self.conv, self.norm, self.head = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Linear(64, 30)
        self.norm.running_mean.normal_()
        self.norm.running_var.uniform_(0.5, 2)
        self.reuses_conv, self.views = reuses_conv, views

    def forward(self, x):
        raw = self.conv(x)
        hidden = self.norm(raw).tanh() + (raw if self.reuses_conv else 0)
        return self.head(hidden.view(len(x), -1) if self.views else hidden.flatten(1))


@pytest.fixture(autouse=True)
def seeded():
    with borrowed_global_seed(0):
        yield


def classifier(**quirks):
    return Classifier(Net(**quirks), SHAPE, list(map(str, range(30)))).eval()


@pytest.mark.parametrize(("quirks", "folded"), [({}, True), ({"reuses_conv": True}, False), ({"views": True}, False)])
def test_streamlining_never_changes_the_logits(quirks, folded):
    model, x = classifier(**quirks), torch.rand(5, *SHAPE)
    fast = streamlined(model, x[:1])
    assert torch.allclose(fast(x), model(x), atol=1e-5)
    assert isinstance(fast.network.norm, nn.Identity) == folded


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("rows", [1, 4, 64])
def test_norms_match_one_jacobian_at_a_time_however_they_are_chunked(norm, rows):
    model, centres, offsets = classifier(), torch.rand(3, *SHAPE), 0.3 * torch.randn(2, *SHAPE)
    classes, targets = torch.tensor([0, 1, 2]), torch.arange(3, 30).expand(3, -1)
    gradients = GradientNorms(streamlined(model, centres), norm, centres, PIXELS)
    gradients.rows = rows
    norms = gradients.norms(centres, offsets, classes, targets, False)
    for row, point in [(0, 0), (2, 1)]:
        jacobian = torch.autograd.functional.jacobian(model, (centres[row] + offsets[point]).clamp(0, 1)[None])[0]
        expected = (jacobian[classes[row]] - jacobian[3:]).flatten(1).norm(float(DUAL[norm]), dim=1)
        assert torch.allclose(norms[row, :, point], expected, rtol=1e-4)


def test_chunks_shrink_until_they_fit_in_memory():
    def little_memory(module, inputs):
        if len(inputs[0]) > 8:
            raise torch.OutOfMemoryError("CUDA out of memory")

    model, centres, offsets = classifier(), torch.rand(1, *SHAPE), torch.randn(50, *SHAPE)
    gradients = GradientNorms(model, "2", centres, PIXELS)
    asked = (centres, offsets, torch.tensor([0]), torch.tensor([[1]]), False)
    expected = gradients.norms(*asked)
    model.register_forward_pre_hook(little_memory)
    assert torch.allclose(gradients.norms(*asked), expected, rtol=1e-5)
    assert gradients.rows == 8


def test_bfloat16_is_refused_where_it_would_lose_the_signal(monkeypatch):
    monkeypatch.setattr("core.robustness.clever.gradients.has_bfloat16", lambda device: True)
    network = nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, 2))

    def agrees(mean):
        centres = torch.full((1, 4), mean)
        gradients = GradientNorms(Classifier(network, (4,), "ab", mean=(mean,)), "2", centres, ANYWHERE)
        return gradients.bfloat16_agrees(centres, torch.randn(32, 4), torch.tensor([0]), torch.tensor([[1]]))

    assert (agrees(0.0), agrees(10_000.0)) == ([True], [False])
