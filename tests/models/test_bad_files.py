"""Damaged and hostile files each get one InputError, run nothing and take little memory."""

import json
import os
import pickle
import zipfile

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from core.base.errors import InputError
from core.base.files import locate
from core.models.load import load_model
from core.models.native import save_native
from core.models.sources import metadata
from core.training.networks import Blueprint, build_network
from tests.models.support import graph_file, node, small_cnn, traced

SHAPE = (3, 8, 8)
PLAN = Blueprint(architecture="mlp", input_shape=SHAPE, classes=2, width=3)


def write_all(folder, poison=False):
    network, native = small_cnn(), load_model(build_network(PLAN), data_shape=SHAPE)
    native.network = native.network.inner
    if poison:
        network[0].weight.data[0, 0, 0, 0] = native.network[1].weight.data[0, 0] = torch.nan
    traced(network, SHAPE, folder / "m.onnx")
    torch.save(network, folder / "m.pt")
    torch.save(network, folder / "old.pth", _use_new_zipfile_serialization=False)
    save_native(native, PLAN, folder / "m.safetensors")
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def good_files(tmp_path_factory):
    return write_all(tmp_path_factory.mktemp("good"))


@given(kept=st.floats(0, 0.999))
def test_a_truncated_file_is_refused(good_files, tmp_path_factory, kept):
    for good in good_files:
        path = tmp_path_factory.mktemp("cut") / good.name
        path.write_bytes(good.read_bytes()[: int(kept * good.stat().st_size)])
        with pytest.raises(InputError, match=rf"^{path.name} is (empty|cut short)"):
            load_model(path, data_shape=SHAPE)


@given(seed=st.integers(0, 2**16))
def test_a_corrupted_file_loads_or_is_refused_but_never_crashes(good_files, tmp_path_factory, seed):
    random = np.random.default_rng(seed)
    for good in good_files:
        content = np.frombuffer(good.read_bytes(), np.uint8).copy()
        content[random.integers(0, 600, 2)] = random.integers(0, 128, 2)
        path = tmp_path_factory.mktemp("corrupt") / good.name
        path.write_bytes(content.tobytes())
        try:
            model = load_model(path, data_shape=SHAPE)
        except InputError:
            continue
        assert model(torch.zeros(2, *model.input_shape)).shape == (2, len(model.class_names))


def test_nan_weights_are_refused(tmp_path):
    for path in write_all(tmp_path, poison=True):
        with pytest.raises(InputError, match="NaN"):
            load_model(path, data_shape=SHAPE)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.h5", b"\x89HDF\r\n\x1a\n", r"model\.export"),
        ("m.onnx", b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        ("m.csv", b"a,b\n1,2\n", "is not a model"),
        ("m.pkl", pickle.dumps({"a": 1}), "torch.save did not write"),
    ],
)
def test_other_files_are_told_apart(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / name)


class Calls:
    def __init__(self, function, *arguments):
        self.call = (function, arguments)

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize("save", [torch.save, lambda value, path: path.write_bytes(pickle.dumps(value, 0))])
def test_a_pickle_that_would_call_a_function_does_not(tmp_path, save):
    save({"state_dict": small_cnn().state_dict(), "hook": Calls(os.mkdir, str(tmp_path / "ran"))}, tmp_path / "m.pt")
    with pytest.raises(InputError, match="would run"):
        load_model(tmp_path / "m.pt")
    assert not (tmp_path / "ran").exists()


def test_not_even_functions_of_usual_packages_are_called(tmp_path):
    network = small_cnn()
    network.extras = [Calls(np.save, str(tmp_path / "ran"), 1), Calls(bytearray, 2**40), Calls(nn.Linear, 2**20, 2**20)]
    torch.save(network, tmp_path / "m.pt")
    assert load_model(tmp_path / "m.pt", data_shape=SHAPE).input_shape == SHAPE
    assert [file.name for file in tmp_path.iterdir()] == ["m.pt"]


def deflated(path):
    torch.save({"a.weight": torch.zeros(2000, 2000)}, path.with_suffix(".big"))
    with zipfile.ZipFile(path.with_suffix(".big")) as plain, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
        for name in plain.namelist():
            packed.writestr(name, plain.read(name))


def nested(path):
    network = nn.ReLU()
    for _ in range(40):
        network = nn.Sequential(network, network)
    torch.save(network, path)


def blueprint(path, **changes):
    sample = locate("sample:mlp")
    header = json.loads(metadata(sample)["netassay"])
    header["blueprint"] |= changes
    safetensors.torch.save_file(safetensors.torch.load_file(sample), path, {"netassay": json.dumps(header)})


def graph(*nodes, **constants):
    return lambda path: graph_file(path, [*nodes, node("GlobalMaxPool", "h")], [1, 3, 8, 8], **constants)


HUGE = 10**5
SMALL_FILES_THAT_ASK_FOR_MUCH = {
    "zero strides": lambda path: torch.save({"a.weight": torch.zeros(1).expand(HUGE, HUGE)}, path),
    "deflated": deflated,
    "memo": lambda path: path.write_bytes(b"\x80\x02Nr\xff\xff\xff\x7f."),
    "upsampling": lambda path: torch.save(nn.Sequential(nn.Conv2d(3, 3, 1), nn.Upsample(scale_factor=HUGE)), path),
    "upsampling, in batches": lambda path: torch.save(nn.Upsample(scale_factor=500), path),
    "onnx tiles, in batches": graph(node("Tile", "x s", "h"), s=[1, 1, 100, 100]),
    "nested": nested,
    "wide blueprint": lambda path: blueprint(path, width=HUGE**2),
    "blueprint's input": lambda path: blueprint(path, input_shape=[3, HUGE, HUGE]),
    "onnx input": lambda path: graph_file(path, [node("Relu", "x")], [1, 3, HUGE, HUGE]),
    "onnx batch": lambda path: graph_file(path, [node("Relu", "x")], [HUGE**2, 4]),
    "onnx constant": graph(node("ConstantOfShape", "s", "c"), node("Add", "x c", "h"), s=[HUGE, HUGE, 1, 1, 1]),
    "onnx tiles": graph(node("Tile", "x s", "h"), s=[1, 1, HUGE, HUGE]),
    "onnx padding": graph(
        node("Conv", "x w", "h", pads=[0, 0, HUGE, HUGE], strides=[HUGE] * 2), w=np.ones((3, 3, 1, 1))
    ),
}


@pytest.mark.parametrize("kind", SMALL_FILES_THAT_ASK_FOR_MUCH)
def test_a_small_file_cannot_ask_for_all_the_memory(tmp_path, kind):
    SMALL_FILES_THAT_ASK_FOR_MUCH[kind](tmp_path / "m.bin")
    with pytest.raises(InputError, match="too large"):
        load_model(tmp_path / "m.bin", data_shape=SHAPE)


def test_a_blueprint_is_not_built_unless_the_file_has_its_weights(tmp_path):
    blueprint(tmp_path / "m.safetensors", classes=HUGE**2)
    with pytest.raises(InputError, match="do not fit its blueprint"):
        load_model(tmp_path / "m.safetensors")
