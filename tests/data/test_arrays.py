import gzip
import struct
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import torch
import torchvision

from core.base.errors import InputError
from core.data.load import load_data, load_table
from core.data.options import DataOptions
from core.data.sources import has_parts, is_table

IMAGES = np.random.default_rng(0).integers(0, 256, (5, 3, 6, 8), np.uint8)
ROWS = np.arange(15.0).reshape(5, 3) / 4
LABELS = np.array([0, 1, 0, 2, 1])


@pytest.fixture
def npz(tmp_path):
    def npz(**arrays):
        np.savez(tmp_path / "set.npz", **arrays)
        return tmp_path / "set.npz"

    return npz


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": IMAGES, "y": LABELS},
        {"x_mean": IMAGES[0], "x": IMAGES, "soft_labels": IMAGES / 255, "labels": LABELS},
        {"X": IMAGES.transpose(0, 2, 3, 1), "Y": LABELS[:, None].astype(float)},
        {"images": IMAGES / 255, "labels": np.eye(3)[LABELS]},
        {"x": IMAGES.astype(np.float32), "y": np.array(list("abacb"))},
        {"arr_0": IMAGES.astype(np.uint16) * 257, "arr_1": LABELS - 1},
        {"trainX": np.concatenate([IMAGES, np.full_like(IMAGES[:, :1], 255)], axis=1), "trainY": LABELS},
    ],
)
def test_every_layout_gives_the_same_images(npz, arrays):
    for source in npz(**arrays), arrays:
        data = load_data(source)
        np.testing.assert_allclose(data.tensor(), IMAGES / 255, atol=1e-6)
        assert data.y.tolist() == LABELS.tolist()


def test_pytorch_datasets_and_loaders():
    dataset = torch.utils.data.TensorDataset(torch.tensor(IMAGES), torch.tensor(LABELS))
    for source in dataset, torch.utils.data.DataLoader(dataset, batch_size=2):
        data = load_data(source)
        assert np.array_equal(data.x, IMAGES) and np.array_equal(data.y, LABELS)


def test_the_sample_has_parts_and_class_names():
    assert has_parts("sample:fashion-mnist")
    assert len(load_data("sample:fashion-mnist")) == 6000
    test = load_data("sample:fashion-mnist", part="test", limit=2)
    assert [test.class_names[number] for number in test.y] == ["Ankle boot", "Pullover"]


def test_masks_and_groups(npz):
    masks = (IMAGES[:, 0] > 128).astype(np.uint8)
    data = load_data(npz(x=IMAGES, masks=masks * 255, groups=np.array(list("ppqqp"))))
    assert np.array_equal(data.masks, masks) and data.groups.tolist() == [0, 0, 1, 1, 0]
    assert np.array_equal(load_data(npz(x=IMAGES, y=masks[..., None])).masks, masks)


def test_idx_files_alone_or_together(tmp_path):
    for part in "train", "t10k":
        images = struct.pack(">4i", 0x803, 5, 6, 8) + IMAGES[:, 0].tobytes()
        (tmp_path / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
        (tmp_path / f"{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(struct.pack(">2i5B", 0x801, 5, *LABELS)))
    assert has_parts(tmp_path)
    for source in tmp_path, tmp_path / "t10k-images-idx3-ubyte.gz":
        data = load_data(source)
        assert np.array_equal(data.x, IMAGES[:, :1]) and np.array_equal(data.y, LABELS)


def write_hdf5_mat(path, fill):
    with h5py.File(path, "w", userblock_size=512) as file:
        fill(file)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


def test_tables_of_numbers_from_files_and_memory(tmp_path, npz):
    scipy.io.savemat(tmp_path / "old.mat", {"X": ROWS, "y": LABELS[:, None]})
    new = write_hdf5_mat(tmp_path / "new.mat", lambda file: file.update(X=ROWS.T, y=LABELS[None]))
    (tmp_path / "pair").mkdir()
    np.save(tmp_path / "pair/x.npy", ROWS)
    np.save(tmp_path / "pair/y.npy", LABELS)
    in_memory = (torch.tensor(ROWS, requires_grad=True), torch.tensor(LABELS)), (pd.DataFrame(ROWS), LABELS.tolist())
    for source in tmp_path / "old.mat", new, tmp_path / "pair", npz(X=ROWS, y=LABELS), *in_memory:
        assert is_table(source)
        data, table = load_data(source), load_table(source)
        assert np.array_equal(data.x, ROWS) and np.array_equal(data.y, LABELS)
        assert np.array_equal([column.values for column in table.features], ROWS.T)
        assert np.array_equal(table.label.values, LABELS)


def test_a_mat_file_cannot_name_a_file_elsewhere(tmp_path):
    (tmp_path / "private").write_bytes(bytes(8))
    elsewhere = [(str(tmp_path / "private"), 0, 8)]
    path = write_hdf5_mat(tmp_path / "a.mat", lambda file: file.create_dataset("X", (2, 4), "u1", external=elsewhere))
    with pytest.raises(InputError, match="no array named x"):
        load_data(path)


def test_rows_of_pixels_become_the_images_that_a_model_takes():
    assert np.array_equal(load_data(IMAGES.reshape(5, -1), shape=(3, 6, 8)).x, IMAGES)


def test_arrays_are_resized_and_turned_grey_for_a_model():
    red = np.zeros((2, 3, 8, 8), np.uint8)
    red[:, 0] = 255
    assert np.array_equal(load_data(red, shape=(1, 4, 4)).x, np.full((2, 1, 4, 4), 76))


def test_normalised_pixels_need_their_range():
    with pytest.raises(InputError, match="--pixel-range"):
        load_data(IMAGES / 127.5 - 1)
    data = load_data(IMAGES / 127.5 - 1, DataOptions(pixel_range=(-1, 1)))
    np.testing.assert_allclose(data.x, IMAGES / 255, atol=1e-6)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": IMAGES, "y": LABELS[:4]}, "5 examples but 4 labels"),
        ({"x": IMAGES, "y": LABELS / 2}, "fractions"),
        ({"x": IMAGES * np.nan}, "NaN"),
        ({"x": IMAGES[:0]}, "must hold numbers"),
        ({"x": IMAGES, "masks": IMAGES[:, 0, :3]}, "masks have shape"),
        ({"x": IMAGES, "y": LABELS, "class_names": np.array(["a"])}, "only 1 class names"),
        ({"first": IMAGES, "second": LABELS}, "no array named x. It holds first, second"),
    ],
)
def test_mismatched_arrays_get_one_message(npz, arrays, message):
    with pytest.raises(InputError, match=message):
        load_data(npz(**arrays))


def test_a_pickle_in_an_array_is_never_run(npz, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with pytest.raises(InputError, match="pickled"):
        load_data(npz(x=np.array([Trap()], object)))
    assert not (tmp_path / "ran").exists()


def test_a_named_set_is_downloaded_once(monkeypatch):
    def offline(*_, **__):
        raise OSError("no network")

    def cifar(root, train, download):
        return SimpleNamespace(
            data=IMAGES.transpose(0, 2, 3, 1)[: 5 if train else 2],
            targets=LABELS[: 5 if train else 2],
            classes=list("abc"),
        )

    monkeypatch.setattr(torchvision.datasets, "CIFAR10", offline)
    with pytest.raises(InputError, match="could not be downloaded"):
        load_data("cifar10")
    monkeypatch.setattr(torchvision.datasets, "CIFAR10", cifar)
    assert np.array_equal(load_data("CIFAR-10").x, IMAGES)
    monkeypatch.setattr(torchvision.datasets, "CIFAR10", offline)
    test = load_data("cifar10", part="test")
    assert (len(test), test.class_names) == (2, ("a", "b", "c"))
