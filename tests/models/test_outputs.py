from collections import namedtuple
from dataclasses import make_dataclass

import pytest
import torch
from torch import nn

from core import InputError, ModelOptions, load_model
from core.base.seeds import borrowed_global_seed

X = torch.linspace(-2, 2, 24).view(6, 4).cos()
PACKINGS = {
    "tuple": lambda features, logits: (features, logits),
    "logits first": lambda features, logits: [logits, features],
    "named tuple": namedtuple("Out", "features scores"),
    "dataclass": make_dataclass("Out", ["features", "scores"]),
    "dict": lambda features, logits: {"embedding": features, "out": logits},
    "nested": lambda features, logits: ([features, None], {"head": logits}),
    "normalised features": lambda features, logits: (nn.functional.normalize(features), logits),
    "detached features": lambda features, logits: (features.detach(), logits),
    "label and confidence": lambda features, logits: (logits.argmax(1), logits.amax(1), logits),
}


class Net(nn.Module):
    def __init__(self, pack, features=8, classes=3):
        super().__init__()
        self.body, self.head, self.pack = nn.Linear(4, features), nn.Linear(features, classes), pack

    def forward(self, x):
        features = self.body(x).relu()
        return self.pack(features, self.head(features))


@pytest.fixture(autouse=True)
def seeded():
    with borrowed_global_seed(0):
        yield


def margins(logits):
    return logits - logits[:, :1]


@pytest.mark.parametrize("features", [2, 3, 8])
@pytest.mark.parametrize("packing", PACKINGS)
def test_the_logits_are_found_among_several_outputs(packing, features):
    network = Net(PACKINGS[packing], features)
    model = load_model(network, data_shape=(4,))
    assert torch.allclose(model(X), network.head(network.body(X).relu()))
    assert "outputs" in model.notes[0]


def test_a_single_logit_is_preferred_to_the_features_behind_it():
    assert len(load_model(Net(PACKINGS["tuple"], classes=1), data_shape=(4,)).class_names) == 2


def test_an_exported_program_of_fixed_batch_size_may_return_features_too(tmp_path):
    torch.export.save(torch.export.export(Net(PACKINGS["tuple"]), (X[:1],)), tmp_path / "net.pt2")
    assert load_model(tmp_path / "net.pt2", ModelOptions(trust=True))(X).shape == (6, 3)


@pytest.mark.parametrize(
    "ending",
    [
        (nn.Softmax(1), nn.Softmax(1)),
        (nn.Softmax(1), nn.LogSoftmax(1)),
        (nn.Sigmoid(), nn.Softmax(1)),
        (nn.Softmax(1), nn.Softmax(1), nn.Softmax(1)),
    ],
)
def test_repeated_squashing_is_undone(ending):
    linear = nn.Linear(4, 3)
    linear.weight.data *= 30
    assert torch.allclose(load_model(nn.Sequential(linear, *ending), data_shape=(4,))(X), linear(X))


@pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore:The .grad attribute")
@pytest.mark.parametrize("softmaxes", [1, 2])
def test_softmaxes_are_undone_in_compiled_code(softmaxes):
    linear = nn.Linear(4, 3)
    compiled = torch.jit.script(nn.Sequential(linear, *[nn.Softmax(1)] * softmaxes))
    assert torch.allclose(margins(load_model(compiled, data_shape=(4,))(X)), margins(linear(X)), atol=1e-4)


@pytest.mark.parametrize("layer", [nn.BatchNorm1d(6, track_running_stats=False), nn.Softmax(0)])
def test_a_model_that_answers_by_batch_is_refused(layer):
    with pytest.raises(InputError, match="other inputs in its batch"):
        load_model(nn.Sequential(nn.Linear(4, 6), layer, nn.Linear(6, 3, bias=False)), data_shape=(4,))
