"""Recipes compared on CIFAR-10 and on magnetic tiles, and wrong labels found in Fashion-MNIST."""

import argparse
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

from core.augmentation.api import compare_augmentations
from core.augmentation.config import Arm, AugmentConfig
from core.augmentation.labels import kinds_of
from core.augmentation.result import MEASURE_TITLES, AugmentResult
from core.data.dataset import Dataset
from core.data.load import load_data
from core.data.options import DataOptions
from core.runs.spread import Spread

TASKS = ["cifar", "cifar-noisy", "tiles", "wrong-labels"]


def split_tiles(folder: Path, validate: bool) -> tuple[Dataset, Dataset]:
    """One fold of five, by group, is for testing. Settings were chosen on the next one."""
    tiles = load_data(folder, DataOptions(image_size=96))
    assert tiles.masks is not None
    groups = pd.read_csv(folder / "index.csv", index_col="name").group[[Path(name).stem for name in tiles.names]]
    splitter = StratifiedGroupKFold(5, shuffle=True, random_state=0)
    folds = [part for _, part in splitter.split(tiles.x, kinds_of(tiles.masks), groups)][validate:]
    return tiles.take(np.concatenate(folds[1:])), tiles.take(folds[0])


def report(title: str, result: AugmentResult) -> None:
    """The arms' measures, and each one's gap from `best` beside the gap that chance alone would give."""
    measures = list(result.arms[result.leader].scores)
    print(f"\n### {title}\n\n{result.finding}\n", *result.notes, "", sep="\n")
    print("| Arm |", " | ".join(MEASURE_TITLES[measure] for measure in measures), "| `best` minus this | Noise |")
    print("|---" * (len(measures) + 3) + "|")
    arms = list(result.arms)
    for arm, found in result.arms.items():
        gap = " | "
        if arm != "best" and "best" in arms and result.noise is not None:
            margin = result.noise[arms.index("best"), arms.index(arm)]
            gap = f"{result.score('best').mean - result.score(arm).mean:+.2f} | {margin:.2f}"
        print(f"| `{arm}` |", " | ".join(str(found.scores[measure]) for measure in measures), f"| {gap} |")
    if result.sweep:
        print("\n`paper` by mask size:", "; ".join(f"{size:g}: {score}" for size, score in result.sweep.items()))
    if result.patches:
        print(f"\nHeld-out patch error {result.patches.errors[-1]:.3f}, mean colour {result.patches.fill_error:.3f}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=TASKS, help=f"Some of: {', '.join(TASKS)}.")
    parser.add_argument("--data", type=Path, required=True, help="The folder with cifar10.npz and magnetic_tile.")
    parser.add_argument("--arms", default=",".join(get_args(Arm)))
    parser.add_argument("--sweep", type=float, nargs="*", default=[])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--epochs", type=int, help="By default 15 on CIFAR-10 and 30 on the tiles.")
    parser.add_argument("--validate", action="store_true", help="Test on a part of the training data instead.")
    parser.add_argument("--checkpoints", type=Path, help="A folder in which finished networks are kept and found.")
    arguments = parser.parse_args()
    spread = Spread(checkpoints=arguments.checkpoints)
    shared: dict[str, Any] = {"arms": arguments.arms.split(","), "repeats": arguments.repeats, "sweep": arguments.sweep}

    for task in arguments.tasks:
        if task == "wrong-labels":
            print("\n| Seed | AUROC | Called wrong | Of these, planted | Planted |\n|---|---|---|---|---|")
            for seed in range(arguments.repeats):
                config = AugmentConfig(arms=("labels",), repeats=1, label_noise=0.2, seed=seed + 1)
                found = compare_augmentations("sample:fashion-mnist", None, config, spread=spread).labels
                assert found
                counts = f"{found.suspects} | {found.planted_found} | {found.planted_total}"
                print(f"| {config.seed} | {found.planted_auroc:.4f} | {counts} |")
        elif task == "tiles":
            tiles, test = split_tiles(arguments.data / "magnetic_tile", arguments.validate)
            config = AugmentConfig(epochs=arguments.epochs or 30, flip=True, **shared)
            report(task, compare_augmentations(tiles, test, config, spread=spread))
        else:
            options = DataOptions(part="train" if arguments.validate else None)
            noise = 0.2 if task == "cifar-noisy" else 0
            config = AugmentConfig(epochs=arguments.epochs or 15, flip=True, label_noise=noise, **shared)
            source = arguments.data / "cifar10.npz"
            report(task, compare_augmentations(source, None, config, spread=spread, data_options=options))


if __name__ == "__main__":
    main()
