"""What a file says about itself is used, or the user is told why not."""

import argparse
import json

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision import models

from core import ModelOptions, load_model
from core.base.errors import InputError
from core.data.images.pixels import Frame, resize
from core.models.description import describe, timm_crop
from core.models.pytorch import architectures
from tests.models.support import noise, seeded, small_cnn


def blotches(size):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 9, 3), np.uint8)).resize(size)


@given(
    image=st.tuples(st.integers(20, 150), st.integers(20, 150)),
    wanted=st.sampled_from([(32, 32), (33, 33), (24, 40)]),
    crop_pct=st.sampled_from([0.875, 0.9, 0.95, 1.0, 1.15]),
    crop_mode=st.sampled_from(["center", "squash", "border"]),
    interpolation=st.sampled_from(["bilinear", "bicubic", "lanczos"]),
)
def test_a_crop_gives_timms_own_pixels(image, wanted, crop_pct, crop_mode, interpolation):
    settings = {"crop_pct": crop_pct, "crop_mode": crop_mode, "interpolation": interpolation, "mean": (0.2, 0.4, 0.6)}
    theirs = timm.data.create_transform((3, *wanted[::-1]), normalize=False, **settings)(blotches(image))
    ours = resize(blotches(image), Frame(wanted, crop=timm_crop(settings)))
    assert image == wanted or np.array_equal(ours, theirs.permute(1, 2, 0))


def test_a_very_long_image_is_cropped_without_being_enlarged_whole():
    image = Image.new("L", (1, 2_000_000), 7)
    assert (np.asarray(resize(image, Frame((224, 224), crop=timm_crop({"crop_pct": 0.875})))) == 7).all()


@pytest.mark.parametrize("name", ["resnet50.IMAGENET1K_V2", "efficientnet_v2_l", "swin_t", "inception_v3"])
def test_torchvisions_architectures_have_its_own_preprocessing(name):
    architecture, (bare, _, tag) = architectures.named(name)[0], name.partition(".")
    theirs = models.get_model_weights(bare)[tag or "IMAGENET1K_V1"].transforms()(blotches((501, 375)))
    pixels = np.asarray(resize(blotches((501, 375)), Frame(architecture.shape[1:], crop=architecture.crop)))
    ours = (pixels / 255 - architecture.preprocessing.mean) / architecture.preprocessing.std
    np.testing.assert_allclose(ours, theirs.permute(1, 2, 0), atol=1e-5)


def test_a_published_files_name_says_which_weights_it_holds():
    assert architectures.published_as("resnet50-11ad3fa6.pth") == "resnet50.IMAGENET1K_V2"


@pytest.fixture(scope="module")
def vit():
    return seeded(lambda: timm.create_model("test_vit", num_classes=3, img_size=48))


def test_a_checkpoints_architecture_size_values_and_classes_are_used(tmp_path, vit):
    args = argparse.Namespace(img_size=48, mean=[0.1, 0.2, 0.3], std=[0.5], crop_pct=0.9, interpolation="", gp=None)
    extra = {"arch": "test_vit", "args": args, "class_to_idx": {"cat": 2, "ant": 0, "bee": 1}}
    torch.save({"state_dict": vit.state_dict() | {"temperature": torch.ones(1)}, **extra}, tmp_path / "m.pt")
    model, x = load_model(tmp_path / "m.pt", data_shape=(3, 32, 32)), noise(2, 3, 48, 48)
    torch.testing.assert_close(model(x), vit((x - torch.tensor(args.mean)[:, None, None]) / 0.5))
    assert (model.class_names, model.crop.fraction, model.preprocessing_known) == (("ant", "bee", "cat"), 0.9, True)
    assert "no place for: temperature" in model.notes[0]


def test_an_architecture_that_does_not_fit_is_not_passed_over(tmp_path):
    weights = seeded(lambda: models.squeezenet1_1(num_classes=2)).state_dict()
    values = {"normalize.mean": torch.full((1, 3, 1, 1), 0.25), "normalize.std": torch.full((1, 3, 1, 1), 0.5)}
    torch.save({"arch": "alexnet", "model": weights | values}, tmp_path / "m.pt")
    model = load_model(tmp_path / "m.pt", ModelOptions(arch="squeezenet1_1"), data_shape=(3, 32, 32))
    assert "calls its architecture alexnet" in model.notes[0] and model.preprocessing.mean == (0.25,) * 3


def test_a_whole_modules_own_attributes_are_read(tmp_path):
    network = small_cnn()
    network.class_to_idx, network.img_size = dict(zip("abcde", range(5), strict=True)), 8
    torch.save(network, tmp_path / "m.pt")
    model = load_model(tmp_path / "m.pt", data_shape=(3, 100, 100))
    assert (model.class_names, model.input_shape) == (tuple("abcde"), (3, 8, 8))


def timm_folder(folder, network, **entries):
    safetensors.torch.save_file(network.state_dict(), folder / "model.safetensors")
    published = {"input_size": [3, 48, 48], "mean": [0.25] * 3, "std": [0.5] * 3, "crop_pct": 1, "crop_mode": "squash"}
    settings = {"architecture": "test_vit", "label_names": ["a", "b", "c"], "pretrained_cfg": published}
    (folder / "config.json").write_text(json.dumps(settings | entries))
    return folder


def test_a_timm_folder_is_read_with_its_settings(tmp_path, vit):
    model, x = load_model(timm_folder(tmp_path, vit, model_args={"drop_rate": 0.1})), noise(2, 3, 48, 48)
    torch.testing.assert_close(model(x), vit((x - 0.25) / 0.5))
    assert (model.class_names, model.crop.mode, model.notes) == (("a", "b", "c"), "squash", ())


@pytest.mark.parametrize(
    "entries",
    [
        {"model_args": {"pretrained": True}},
        {"model_args": {"checkpoint_path": "private"}},
        {"model_args": {"in_chans": 10**9}},
        {"architecture": "local-dir:.."},
        {"architecture": "my_net.py:Net"},
    ],
)
def test_a_timm_folder_cannot_name_downloads_files_or_code(tmp_path, vit, entries, monkeypatch):
    monkeypatch.setattr(timm, "create_model", lambda *_, **__: pytest.exit("timm was asked"))
    monkeypatch.setattr(architectures, "torchvision_families", list)
    with pytest.raises(InputError, match="--arch"):
        load_model(timm_folder(tmp_path, vit, **entries))


VALUES = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("01a", max_size=1), inner, max_size=2),
    max_leaves=4,
)


@given(st.dictionaries(st.sampled_from(["arch", "imgsz", "names", "mean", "crop_pct", "val_resize_size"]), VALUES))
def test_no_entry_makes_reading_fail(fields):
    describe(fields)
    describe({key: repr(value) for key, value in fields.items()})
