import numpy as np
import pytest
import timm
import torch

from core.base.errors import InputError
from core.base.progress import Progress
from core.models.pretrained.download import load_pretrained
from core.models.pretrained.encoder import Encoder
from core.models.pretrained.names import DEFAULT_ENCODER, EncoderUnavailable

IMAGES = np.random.default_rng(0).integers(0, 256, (5, 3, 56, 56), np.uint8)


def test_features_are_the_class_token_and_the_mean_patch_as_timm_gives_them(pretrained):
    network = timm.create_model(pretrained, pretrained=True, img_size=56).eval()
    mean, std = (torch.tensor(network.pretrained_cfg[name])[:, None, None] for name in ("mean", "std"))
    with torch.no_grad():
        tokens = network.forward_features((torch.tensor(IMAGES) / 255 - mean) / std).numpy()
    expected = [part / np.linalg.norm(part, axis=1, keepdims=True) for part in (tokens[:, 0], tokens[:, 1:].mean(1))]
    # Each half has unit length, and bfloat16 keeps two or three digits.
    assert np.linalg.norm(Encoder.load().describe(IMAGES, 56) - np.hstack(expected), axis=1).max() < 0.06


def test_only_new_or_damaged_images_are_computed_again(tiny_encoder, home):
    first = Encoder.load(tiny_encoder).describe(IMAGES[:4], 56)
    again = Encoder.load(tiny_encoder)
    assert (again.describe(IMAGES[:4][::-1], 56) == first[::-1]).all()
    assert "network" not in vars(again)

    next((home / "cache/features").iterdir()).write_bytes(b"cut short")
    computed = []
    again.network.patch_embed.register_forward_hook(lambda _, given, __: computed.append(len(given[0])))
    assert again.describe(IMAGES, 56)[:4] == pytest.approx(first, abs=1e-5)
    assert sum(computed) == 2


def test_another_size_is_not_taken_from_the_cache(tiny_encoder):
    encoder = Encoder.load(tiny_encoder)
    assert not np.allclose(encoder.describe(IMAGES, 56), encoder.describe(IMAGES, 28))


def test_patches_come_in_order_each_at_its_own_size(tiny_encoder):
    sizes = [(56, 28), (28, 70), (56, 28), (14, 14), (30, 68)]
    grids = list(Encoder.load(tiny_encoder).patches(IMAGES, sizes))
    assert [grid.shape[:2] for grid in grids] == [(4, 2), (2, 5), (4, 2), (1, 1), (2, 5)]
    assert grids[0].shape[2:] == (1, 32)
    assert np.linalg.norm(grids[1].astype(float), axis=-1) == pytest.approx(1, abs=1e-2)


def test_grey_bytes_and_colour_floats_of_one_picture_agree(tiny_encoder):
    encoder, grey = Encoder.load(tiny_encoder), IMAGES[:, :1]
    colour = grey.repeat(3, 1) / np.float32(255)
    assert encoder.describe(grey, 42) == pytest.approx(encoder.describe(colour, 42), abs=1e-5)


def test_a_convolutional_folder_gives_features_too(tmp_path):
    timm.models.save_for_hf(timm.create_model("test_resnet"), tmp_path, safe_serialization=True)
    encoder = Encoder.load(str(tmp_path))
    assert encoder.describe(IMAGES, 64).shape == (5, encoder.network.num_features)
    assert next(encoder.patches(IMAGES, [(64, 96)] * 5)).shape[:2] == (4, 6)


def test_without_a_network_the_error_is_one_that_a_method_can_go_on_from(offline):
    messages = []
    with pytest.raises(EncoderUnavailable, match="could not be downloaded"):
        load_pretrained(DEFAULT_ENCODER, Progress(lambda _, message: messages.append(message)))
    assert messages[0].startswith("Downloading")


@pytest.mark.parametrize("name", ["dinosaur", "resnet18.no_such_weights", "hf-hub:somebody/something", "."])
def test_a_wrong_name_is_an_error_and_not_a_missing_network(name):
    with pytest.raises(InputError) as caught:
        Encoder.load(name)
    assert not isinstance(caught.value, EncoderUnavailable)
