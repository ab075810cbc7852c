"""What applying patches and labels adds to a training step, and how long the page's quick runs take."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from unittest.mock import patch

import numpy as np

from benchmarks.tables import print_table
from core.augmentation.api import compare_augmentations
from core.augmentation.arms import augment_of
from core.augmentation.config import Arm, AugmentConfig
from core.augmentation.preparation import prepare
from core.augmentation.training import Training
from core.base.progress import SILENT, Progress
from core.data.load import load_data
from core.data.options import DataOptions
from core.runs.spread import LOCAL

ARMS: tuple[Arm, ...] = ("none", "cutmix", "paper", "best")
ROUNDS = 20
QUICK_RUNS = {"sample:fashion-mnist": 3000, "sample:augmentation/synthetic-parts": None}


def step_times(training: Training) -> dict[Arm, float]:
    """The mean milliseconds a step of each arm's fastest epoch. Arms take turns, so that drift affects all alike."""
    experiment = training.experiment
    augments = {arm: augment_of(experiment, training.trial(arm, experiment.mask_size, 0)) for arm in ARMS}
    times: dict[Arm, list[float]] = {arm: [] for arm in ARMS}
    ticks: list[float] = []
    clock = Progress(lambda fraction, message: ticks.append(perf_counter()))
    for seed in range(ROUNDS):
        for arm, augment in augments.items():
            ticks.clear()
            experiment.fit(experiment.training, augment, seed, clock, "", epochs=1)
            times[arm].append(1000 * float(np.diff(ticks).mean()))
    return {arm: min(epochs) for arm, epochs in times.items()}


def quick_run(source: str, limit: int | None) -> dict[str, str]:
    """Default settings and all the files to take home, with a pool and then with PyTorch's own threads."""

    def seconds() -> str:
        start = perf_counter()
        with TemporaryDirectory() as folder:
            compare_augmentations(source, limit=limit, output=folder)
        return f"{perf_counter() - start:.0f}"

    crewed = seconds()
    with patch("core.augmentation.training.pool_size", return_value=1):
        return {"Quick run": source, "A process a core (s)": crewed, "One process, all cores (s)": seconds()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="The folder with cifar10.npz and magnetic_tile.")
    folder = parser.parse_args().data
    print("| Data | Plain step (ms) |", " | ".join(f"`{arm}`" for arm in ARMS[1:]), "|\n|---|---|---|---|---|")
    for name, side, limit in (("cifar10.npz", 32, 5200), ("magnetic_tile", 96, None)):
        data = load_data(folder / name, DataOptions(image_size=side), limit=limit)
        config = AugmentConfig(arms=("best",), repeats=1, epochs=1, generator_epochs=1, folds=2)
        times = step_times(Training(prepare(data, None, config), LOCAL).run(SILENT))
        added = " | ".join(f"{times[arm] / times['none'] - 1:+.1%}" for arm in ARMS[1:])
        print(f"| {name} | {times['none']:.1f} | {added} |")
    print()
    print_table([quick_run(source, limit) for source, limit in QUICK_RUNS.items()])


if __name__ == "__main__":
    main()
