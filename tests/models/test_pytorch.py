import argparse
import collections
import pathlib

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torchvision import models

from core.base.errors import InputError
from core.base.files import watching_inputs
from core.models.load import load_model
from core.models.options import ModelOptions
from core.models.pretrained import download
from core.models.pytorch.pickles import Checkpoint
from tests.models.support import assert_behaves_like, gradient, noise, seeded, small_cnn

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

SHAPE = (3, 8, 8)
RAW = {"mean": (0.0,), "std": (1.0,)}
SOURCE = """
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.fc = nn.Conv2d(3, 2, 3), nn.Linear(72, 4)

    def forward(self, x):
        return self.fc(self.conv(x).relu().view(len(x), -1))
"""


@pytest.fixture(scope="module")
def squeezenet():
    return seeded(lambda: models.squeezenet1_1(num_classes=7))


def prefixed(prefix, network):
    return {prefix + key: value for key, value in network.state_dict().items()}


def lightning(network):
    settings = argparse.Namespace(folder=pathlib.PurePosixPath("/data"), rate=np.float64(0.1), sizes=np.arange(3))
    return {
        "optimizer_states": [{"state": {0: {"exp_avg": torch.ones(2, 2)}}}],
        "state_dict": prefixed("model.", network) | {"criterion.weight": torch.ones(7)},
        "hyper_parameters": settings,
        "history": collections.defaultdict(list, loss=collections.deque([1.0, 0.5])),
    }


WAYS_TO_SAVE = {
    "bare": lambda network, path: torch.save(network.state_dict(), path),
    "stacked prefixes": lambda network, path: torch.save({"net": prefixed("module._orig_mod.", network)}, path),
    "old, in a list": lambda network, path: torch.save(
        {"state_dict": [network.state_dict()]}, path, _use_new_zipfile_serialization=False
    ),
    "lightning": lambda network, path: torch.save(lightning(network), path),
    "protocol 5": lambda network, path: torch.save(lightning(network), path, pickle_protocol=5),
    "safetensors": lambda network, path: safetensors.torch.save_file(prefixed("backbone.", network), path),
    "whole": torch.save,
    "whole and old": lambda network, path: torch.save(network, path, _use_new_zipfile_serialization=False),
    "whole, parallel, nested": lambda network, path: torch.save({"model": nn.DataParallel(network)}, path),
}


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_a_torchvision_network_loads_however_it_was_saved(tmp_path, squeezenet, way):
    WAYS_TO_SAVE[way](squeezenet, tmp_path / "m.pt")
    model, x = load_model(tmp_path / "m.pt", ModelOptions(**RAW), data_shape=(3, 32, 32)), noise(2, 3, 32, 32)
    torch.testing.assert_close(model(x), squeezenet(x))


@given(
    shape=st.lists(st.integers(0, 4), max_size=3),
    dtype=st.sampled_from([torch.float32, torch.float64, torch.bfloat16, torch.int64, torch.bool]),
    zipped=st.booleans(),
)
def test_tensors_and_their_views_are_read_as_torch_wrote_them(tmp_path_factory, shape, dtype, zipped):
    whole = (9 * noise(3, *shape)).to(dtype)
    saved, path = [whole, whole[1:].transpose(0, -1)], tmp_path_factory.mktemp("views") / "m.pt"
    torch.save(saved, path, _use_new_zipfile_serialization=zipped)
    checkpoint = Checkpoint(path)
    torch.testing.assert_close([checkpoint.tensor(stub) for stub in checkpoint.content], saved, rtol=0, atol=0)


def test_a_resnet_fine_tuned_for_grey_images_is_recognised(tmp_path):
    network = seeded(lambda: models.resnet18(num_classes=3))
    network.conv1 = seeded(lambda: nn.Conv2d(1, 64, 7, 2, 3, bias=False))
    torch.save({"ema": models.resnet18().state_dict(), "model": network.state_dict()}, tmp_path / "m.pt")
    model, x = load_model(tmp_path / "m.pt", data_shape=(1, 28, 28)), noise(2, 1, 28, 28)
    assert "resnet18" in model.origin and "2 sets of weights" in model.notes[1]
    torch.testing.assert_close(model(x), network(x))


def test_a_layer_beside_a_known_backbone_is_not_dropped(tmp_path, squeezenet):
    torch.save(prefixed("backbone.", squeezenet) | {"head.weight": torch.ones(2, 7)}, tmp_path / "m.pt")
    with pytest.raises(InputError, match="do not fit squeezenet1_1"):
        load_model(tmp_path / "m.pt", ModelOptions(arch="squeezenet1_1"))


def test_a_timm_name_gives_the_network_and_its_preprocessing(tmp_path):
    network = seeded(lambda: timm.create_model("test_vit", num_classes=4))
    safetensors.torch.save_file(network.state_dict(), tmp_path / "m.safetensors")
    model = load_model(tmp_path / "m.safetensors", ModelOptions(arch="test_vit"), data_shape=(3, 500, 375))
    x = noise(2, 3, 160, 160)
    torch.testing.assert_close(model(x), network(2 * x - 1))


def test_a_hub_model_has_imagenets_names_and_its_own_crop(monkeypatch):
    monkeypatch.setattr(download, "load_pretrained", lambda name: timm.create_model(name.removeprefix("timm/")))
    model = load_model("timm/test_resnet.r160_in1k")
    assert (model.input_shape, model.crop.fraction, model.preprocessing.mean) == ((3, 160, 160), 0.95, (0.5,) * 3)
    assert model.class_names[:2] == ("tench", "goldfish")


def test_when_two_architectures_fit_the_user_is_asked(tmp_path):
    sample = load_model("sample:cnn-bounded-relu")
    torch.save(sample.network.state_dict(), tmp_path / "m.pt")
    with pytest.raises(InputError, match=r"fit .*sample:cnn-bounded-relu.*--arch"):
        load_model(tmp_path / "m.pt")
    model, x = load_model(tmp_path / "m.pt", ModelOptions(arch="sample:cnn-bounded-relu")), noise(2, 1, 28, 28)
    torch.testing.assert_close(model(x), sample(x))


def test_unknown_weights_get_the_ways_on(tmp_path):
    torch.save({"a.weight": torch.ones(2, 2)}, tmp_path / "m.pt")
    with pytest.raises(InputError, match=r"(?s)--arch.*torch\.onnx\.export"):
        load_model(tmp_path / "m.pt")


def test_own_code_runs_only_with_trust(tmp_path):
    ran, defined = tmp_path / "ran", {}
    exec(SOURCE, defined)
    network = seeded(defined["Net"])
    (tmp_path / "my_net.py").write_text(f"{SOURCE}\nopen({str(ran)!r}, 'w').close()")
    torch.save(prefixed("module.", network), tmp_path / "m.pt")
    with pytest.raises(InputError, match="--trust"):
        load_model(tmp_path / "m.pt", ModelOptions(arch="my_net.py:Net"), data_shape=SHAPE)
    assert not ran.exists()
    located = []
    with watching_inputs(located.append):
        model = load_model(tmp_path / "m.pt", ModelOptions(arch="my_net.py:Net", trust=True), data_shape=SHAPE)
    assert tmp_path / "my_net.py" in located
    x = noise(3, *SHAPE)
    torch.testing.assert_close(model(x.contiguous(memory_format=torch.channels_last)), network(x))


class Custom(nn.Sequential):
    pass


CODE_FORMATS = {
    "script": lambda network, path: torch.jit.trace(network, noise(1, *SHAPE)).save(path),
    "export": lambda network, path: torch.export.save(torch.export.export(network, (noise(2, *SHAPE),)), path),
    "custom class": lambda network, path: torch.save(Custom(network), path),
}


@pytest.mark.parametrize("kind", CODE_FORMATS)
def test_formats_that_are_code_need_trust(tmp_path, kind):
    CODE_FORMATS[kind](small_cnn(), tmp_path / "m.pt2")
    with pytest.raises(InputError, match=r"(?s)--trust.*torch\.onnx\.export"):
        load_model(tmp_path / "m.pt2", data_shape=SHAPE)
    assert_behaves_like(load_model(tmp_path / "m.pt2", ModelOptions(trust=True), data_shape=SHAPE), small_cnn(), SHAPE)


def test_the_callers_module_and_seed_are_left_alone():
    network = small_cnn().double().train()
    before = torch.get_rng_state()
    assert_behaves_like(load_model(network, data_shape=SHAPE), small_cnn(), SHAPE)
    assert network.training and network[0].weight.dtype == torch.float64 and not network[1].running_mean.any()
    assert torch.equal(torch.get_rng_state(), before)


class Careless(nn.Linear):
    def forward(self, x):
        return super().forward(nn.functional.dropout(x.sub_(0.5)))


def test_a_module_cannot_overwrite_its_input_and_is_noted_to_be_random():
    model, x = load_model(Careless(8, 2)), noise(3, 8)
    model(x)
    assert torch.equal(x, noise(3, 8)) and "differently each time" in model.notes[0]


def test_a_saturated_softmax_in_a_module_keeps_its_gradients():
    linear = seeded(lambda: nn.Linear(4, 3))
    linear.weight.data *= 1e4
    assert_behaves_like(load_model(nn.Sequential(linear, nn.Softmax(1))), linear, (4,))


@pytest.mark.parametrize("ending", [nn.Identity(), nn.Sigmoid()])
def test_a_single_output_is_the_margin_between_two_classes(ending):
    linear, x = seeded(lambda: nn.Linear(4, 1)), noise(5, 4)
    logits = load_model(nn.Sequential(linear, ending))(x)
    torch.testing.assert_close(logits[:, 1:] - logits[:, :1], linear(x))


def test_a_network_for_vectors_is_given_flattened_images():
    linear, x = seeded(lambda: nn.Linear(784, 3)), noise(2, 1, 28, 28)
    model = load_model(linear, data_shape=(3, 50, 50))
    torch.testing.assert_close(gradient(model, x)[0].flatten(), linear.weight[0])


def test_mean_and_deviation_may_be_given_on_the_scale_of_bytes():
    network, x = small_cnn(), noise(2, *SHAPE)
    model = load_model(network, ModelOptions(mean=(120, 110, 100), std=(60,), bgr=True), data_shape=SHAPE)
    torch.testing.assert_close(
        model(x), network(((255 * x - torch.tensor([120, 110, 100])[:, None, None]) / 60).flip(1))
    )
    with pytest.raises(InputError, match="mean has 2 numbers"):
        load_model(network, ModelOptions(mean=(0.1, 0.2)), data_shape=SHAPE)
