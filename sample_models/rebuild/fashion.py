"""Fashion-MNIST in full, and the subset that ships."""

import gzip
from pathlib import Path

import numpy as np

from core.base.files import SAMPLES
from core.data.dataset import Dataset

DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")
CLASSES = ("T-shirt", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot")


def full_fashion(folder: Path = DEBIAN_FOLDER) -> tuple[Dataset, Dataset]:
    """The 60,000 training and 10,000 test images, from the four original files."""

    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / f"{name}-ubyte.gz").read_bytes()), np.uint8, offset=header)

    train, test = (
        Dataset(
            read(f"{part}-images-idx3", 16).reshape(-1, 1, 28, 28),
            read(f"{part}-labels-idx1", 8).astype(np.int64),
            class_names=CLASSES,
            name="fashion-mnist",
        )
        for part in ("train", "t10k")
    )
    return train, test


def rebuild(folder: Path) -> None:
    train, test = full_fashion(folder)
    assert train.y is not None and test.y is not None
    np.savez_compressed(
        SAMPLES / "fashion-mnist.npz",
        x_train=train.x[:6000, 0],
        y_train=train.y[:6000].astype(np.uint8),
        x_test=test.x[:2000, 0],
        y_test=test.y[:2000].astype(np.uint8),
        class_names=np.array(CLASSES),
    )
