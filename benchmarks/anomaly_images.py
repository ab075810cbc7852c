"""MemAAE on thumbnails, beside PyOD on the pixels: one-class MNIST, and the ablation."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.anomaly_protocol import ABLATION, Split, measure, memaae, print_aucs, pyod
from core.data.load import load_data


def digits(data: Path, seeds: int) -> Iterator[Split]:
    """Train on one digit's training images, and test on all 10,000 test images."""
    train, test = (load_data(data / "mnist.npz", part=part) for part in ("train", "test"))
    for digit in range(10):
        for seed in range(seeds):
            yield Split(f"Digit {digit}", seed, train.x[train.y == digit], test.x, np.asarray(test.y != digit))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="A folder with mnist.npz.")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--ablation", action="store_true", help="The paper's variants instead of PyOD.")
    arguments = parser.parse_args()
    if arguments.ablation:
        scorers = {name: memaae(**ABLATION[name]) for name in ("Autoencoder", "MemAE", "`paper`")}
    else:
        scorers = {"MemAAE": memaae(), **{name: pyod(name, None) for name in ("kNN", "IForest")}}
    print_aucs(measure(digits(arguments.data, arguments.seeds), scorers))
