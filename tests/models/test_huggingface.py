"""Folders in the hub's layout give transformers' own logits, and can make it neither fetch nor run anything."""

import json
import socket

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image

from core import ModelOptions, load_model, load_pair
from core.base.errors import InputError
from core.base.files import watching_inputs
from core.models.sources import hub_name
from tests.models.support import assert_behaves_like, seeded, traced

NAMES = {"id2label": {0: "ant", 1: "bee", 2: "cat"}}
VIT = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8, "patch_size": 8}
RESNET = {"embedding_size": 4, "hidden_sizes": [8], "depths": [1]}
SMALL = {"height": 32, "width": 32}
PROCESSORS = {
    "ConvNext": {"size": {"shortest_edge": 32}, "crop_pct": 0.8},
    "ViT": {"size": SMALL},
    "DeiT": {"size": {"height": 40, "width": 40}, "crop_size": SMALL},
    "MobileViT": {"size": {"shortest_edge": 37}, "crop_size": SMALL},
    "Levit": {"size": {"shortest_edge": 32}, "crop_size": SMALL},
    "EfficientNet": {"size": SMALL, "resample": 2},
}


@pytest.fixture(autouse=True)
def connections(monkeypatch):
    attempts = []

    def refuse(*arguments):
        attempts.append(arguments)
        raise OSError("no network in this test")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    yield
    assert attempts == []


def saved(folder, kind="ResNet", processing="ConvNext", **saving):
    import transformers

    config = getattr(transformers, f"{kind}Config")(**NAMES, **(VIT | {"image_size": 32} if kind == "ViT" else RESNET))
    network = seeded(lambda: getattr(transformers, f"{kind}ForImageClassification")(config))
    processor = getattr(transformers, f"{processing}ImageProcessor")(**PROCESSORS[processing])
    network.save_pretrained(folder, **saving)
    processor.save_pretrained(folder)
    return network, processor


def edit(file, **entries):
    file.write_text(json.dumps(json.loads(file.read_text()) | entries))


@pytest.fixture
def photographs(tmp_path):
    (tmp_path / "photos").mkdir()
    for number, size in enumerate([(91, 60), (50, 77), (400, 300)]):
        blotches = np.random.default_rng(number).integers(0, 256, (9, 9, 3), np.uint8)
        Image.fromarray(blotches).resize(size).save(tmp_path / f"photos/{'abc'[number]}.jpg")
    return tmp_path / "photos"


@pytest.mark.parametrize("processing", PROCESSORS)
def test_photographs_get_transformers_own_logits(tmp_path, photographs, processing):
    network, processor = saved(tmp_path / "insects", "ViT" if processing == "ViT" else "ResNet", processing)
    model, data = load_pair(tmp_path / "insects", photographs)
    pixels = processor([Image.open(file) for file in sorted(photographs.iterdir())], return_tensors="pt").pixel_values
    torch.testing.assert_close(model.prepared(data.tensor()), pixels, rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(model.logits(data.tensor()), network(pixels).logits.detach(), rtol=1e-4, atol=1e-5)
    assert (model.name, model.class_names, model.notes, model.opening) == ("insects", ("ant", "bee", "cat"), (), "")


@pytest.mark.parametrize("form", ["shards", "pickle", "onnx"])
def test_the_other_forms_of_a_folder_load_alike(tmp_path, form):
    network, _ = saved(tmp_path, "ViT", "ViT", max_shard_size="4KB" if form == "shards" else "1GB")
    if form != "shards":
        weights = safetensors.torch.load_file(tmp_path / "model.safetensors")
        (tmp_path / "model.safetensors").unlink()
    if form == "pickle":
        torch.save(weights, tmp_path / "pytorch_model.bin")
    elif form == "onnx":
        traced(network, (3, 32, 32), tmp_path / "model.onnx")
    located = []
    with watching_inputs(located.append):
        model = load_model(tmp_path)
    assert_behaves_like(model, lambda x: network(2 * x - 1).logits, (3, 32, 32))
    assert model.class_names[2] == "cat" and set(located) == {tmp_path, *tmp_path.iterdir()} - {
        tmp_path / name for name in ("pytorch_model.bin", "model.onnx", "model.safetensors.index.json")
    }


def test_a_folder_cannot_name_code_kernels_or_other_places(tmp_path):
    network, _ = saved(tmp_path, "ViT", "ViT")
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "adapter_config.json").write_text('{"base_model_name_or_path": "some/other"}')
    code = {"auto_map": dict.fromkeys(["AutoConfig", "AutoModelForImageClassification", "AutoImageProcessor"], "own.A")}
    kernels = dict.fromkeys(["attn_implementation", "_attn_implementation", "_attn_implementation_internal"], "a/b")
    edit(tmp_path / "config.json", transformers_weights="../other.safetensors", **code, **kernels)
    edit(tmp_path / "preprocessor_config.json", **code)
    model = load_model(tmp_path, ModelOptions(trust=True))
    assert_behaves_like(model, lambda x: network(2 * x - 1).logits, (3, 32, 32))
    assert "never run" in model.notes[0] and not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("file", "entries", "message"),
    [
        ("config.json", {"model_type": "mine", "auto_map": {"AutoConfig": "own.A"}}, "code of its own"),
        ("config.json", {"architectures": ["ResNetModel"]}, "not one of transformers' image classifiers"),
        ("config.json", {"depths": [10**5]}, "too large"),
        ("config.json", {"hidden_sizes": [10**5]}, "too large"),
        ("config.json", {"depths": [2]}, "do not fit config.json"),
        ("config.json", {"id2label": {"0": "a", "1": "b"}}, "do not fit config.json"),
        ("config.json", {"depths": "many"}, "could not build"),
        ("preprocessor_config.json", {"size": {"shortest_edge": 10**5}}, "too large"),
        ("preprocessor_config.json", {"image_processor_type": "pipeline"}, "could not be used"),
    ],
)
def test_settings_that_do_not_fit_are_refused(tmp_path, file, entries, message):
    saved(tmp_path)
    edit(tmp_path / file, **entries)
    with pytest.raises(InputError, match=message):
        load_model(tmp_path)


def test_shards_are_not_read_from_elsewhere(tmp_path):
    saved(tmp_path / "m", max_shard_size="1KB")
    edit(tmp_path / "m/model.safetensors.index.json", weight_map={"a": "../private.safetensors"})
    with pytest.raises(InputError, match="outside its own folder"):
        load_model(tmp_path / "m")


def test_a_name_on_the_hub_fetches_settings_and_weights_alone(tmp_path, monkeypatch):
    saved(tmp_path)
    asked = []

    def kept(name, file, revision):
        asked.append(file)
        return str(tmp_path / file)

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", kept)
    assert load_model("someone/insects").name == "someone/insects"
    assert asked == ["config.json", "preprocessor_config.json", "model.safetensors"]


def test_a_slip_in_a_path_is_not_a_name_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()
    assert [hub_name(source) for source in ("models/net", "gone/net.onnx", "../net", "a/b/c")] == [None] * 4
