"""MemAAE on images, beside PyOD on the pixels: one-class MNIST, magnetic tile defects, and the ablation."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.anomaly_protocol import ABLATION, Split, measure, memaae, print_aucs, pyod
from core.data.load import load_data
from core.data.options import DataOptions


def digits(data: Path, seeds: int) -> Iterator[Split]:
    """Train on one digit's training images, and test on all 10,000 test images."""
    train, test = (load_data(data / "mnist.npz", part=part) for part in ("train", "test"))
    for digit in range(10):
        for seed in range(seeds):
            yield Split(f"Digit {digit}", seed, train.x[train.y == digit], test.x, np.asarray(test.y != digit))


def tiles(data: Path, seeds: int) -> Iterator[Split]:
    """Train on the sound images of 70% of the tiles, and test on every image of the tiles not trained on."""
    images = load_data(data / "magnetic_tile", DataOptions(image_size=64))
    assert images.groups is not None
    sound = np.asarray(images.y == images.class_names.index("free"))
    for seed in range(seeds):
        groups = np.random.default_rng(seed).permutation(np.unique(images.groups[sound]))
        seen = np.isin(images.groups, groups[: int(0.7 * len(groups))])
        yield Split("Magnetic tile", seed, images.x[seen & sound], images.x[~seen], ~sound[~seen])


SETS = {"mnist": digits, "tile": tiles}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("--data", type=Path, required=True, help="A folder with mnist.npz and magnetic_tile/.")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--ablation", action="store_true", help="The paper's variants instead of PyOD.")
    arguments = parser.parse_args()
    if arguments.ablation:
        scorers = {name: memaae(**ABLATION[name]) for name in ("Autoencoder", "MemAE", "`paper`")}
    else:
        scorers = {"MemAAE": memaae(), **{name: pyod(name, None) for name in ("kNN", "IForest")}}
    print_aucs(measure(SETS[arguments.set](arguments.data, arguments.seeds), scorers))
