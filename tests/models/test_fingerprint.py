"""A fingerprint covers what a model computes."""

import pytest
import torch
from torch import nn

from core import export_onnx, load_model


class Scaled(nn.Module):
    def __init__(self, change):
        super().__init__()
        self.change = change
        self.linear = nn.Linear(4, 3)

    def forward(self, x):
        return self.linear(self.change(x))


def built(change):
    torch.manual_seed(0)
    return load_model(Scaled(change), data_shape=(4,))


def test_the_masked_sample_differs_from_its_twin_and_a_second_load_does_not():
    first, again, masked = (load_model(f"sample:{name}").fingerprint() for name in ("cnn", "cnn", "cnn-masked"))
    assert first == again != masked


def test_the_same_weights_behind_other_code_differ():
    changes = [torch.relu, torch.tanh, lambda x: 2 * x, lambda x: 3 * x, lambda x: x[:, [1, 0, 2, 3]], lambda x: x + x]
    changes += [lambda x: x * torch.tensor([1.0, 2, 3, 4]), lambda x: x * torch.tensor([1.0, 2, 3, 5])]
    assert len({built(change).fingerprint() for change in changes}) == len(changes)


@pytest.mark.filterwarnings("ignore")
def test_so_do_graphs_and_compiled_code(tmp_path):
    prints = set()
    for slope in 0.1, 0.2:
        model = built(nn.LeakyReLU(slope))
        export_onnx(model, tmp_path / "m.onnx")
        compiled = torch.jit.script(model.network.inner)
        prints |= {load_model(tmp_path / "m.onnx").fingerprint(), load_model(compiled, data_shape=(4,)).fingerprint()}
    assert len(prints) == 4
