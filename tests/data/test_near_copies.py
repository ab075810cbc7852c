"""Resized and re-saved copies, among pictures that only look alike."""

import io

import numpy as np
import pytest
from PIL import Image

from core.data import near_copies
from core.data.dataset import Dataset
from core.data.load import load_data
from core.data.near_copies import joined, near_copy_groups


def pictures(count):
    coarse = np.random.default_rng(0).integers(0, 256, (count, 6, 6, 3), np.uint8)
    return [Image.fromarray(each).resize((48, 48), Image.Resampling.BICUBIC) for each in coarse]


def saved_again(image):
    file = io.BytesIO()
    image.resize((36, 36)).save(file, "JPEG", quality=60)
    return Image.open(file).resize(image.size)


def as_set(images):
    return Dataset(np.stack(images).transpose(0, 3, 1, 2))


@pytest.mark.parametrize(("count", "leaf"), [(3, 1024), (60, 1024), (400, 64)])
def test_copies_share_a_number_and_nothing_else_does(count, leaf, monkeypatch):
    monkeypatch.setattr(near_copies, "_LEAF", leaf)
    images = pictures(count)
    groups = near_copy_groups(as_set([*images, saved_again(images[0]), saved_again(images[1]), images[2]]))
    assert list(groups[count:]) == list(groups[:3])
    assert len(set(groups)) == count


def test_similar_clothes_are_not_copies_of_each_other():
    clothes = load_data("sample:fashion-mnist", limit=1000)
    assert len(set(near_copy_groups(clothes))) == len(clothes)


def test_flat_images_are_copies_only_if_equal():
    levels = np.array([0, 0, 90, 255], np.uint8)
    groups = near_copy_groups(Dataset(np.broadcast_to(levels[:, None, None, None], (4, 1, 8, 8))))
    assert groups[0] == groups[1]
    assert len(set(groups)) == 3


def test_joined_groups_follow_chains():
    groups = joined(np.array([5, 5, 7, 7, 9]), np.array([0, 1, 1, 2, 3]))
    assert len(set(groups[:4])) == 1
    assert groups[4] != groups[0]
