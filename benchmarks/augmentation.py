"""Recipes compared at equal time on CIFAR-10, magnetic tiles and photographs, and models hardened."""

import argparse
import itertools
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

from benchmarks.tables import print_table
from core.augmentation.api import compare_augmentations
from core.augmentation.config import AugmentConfig
from core.augmentation.labels import kinds_of
from core.augmentation.preparation import read
from core.augmentation.result import AugmentResult
from core.data.dataset import Dataset
from core.data.together import Input
from core.runs.spread import Spread

TASKS = ["cifar", "tiles", "flowers", "neu_steel", "harden-cnn", "harden-photos"]
_TIMED = ("training", "students", "teachers", "pretrained_teacher", "patches", "hardening")


def split_tiles(folder: Path) -> tuple[Dataset, Dataset]:
    """One fold of five, by group, is for testing. Settings were chosen by cross-validation on the others."""
    tiles = read(Input(folder), None, AugmentConfig())[0]
    assert tiles.masks is not None
    groups = pd.read_csv(folder / "index.csv", index_col="name").group[[Path(name).stem for name in tiles.names]]
    splitter = StratifiedGroupKFold(5, shuffle=True, random_state=0)
    folds = [part for _, part in splitter.split(tiles.x, kinds_of(tiles.masks), groups)]
    return tiles.take(np.concatenate(folds[1:])), tiles.take(folds[0])


@contextmanager
def processor_time() -> Iterator[None]:
    """Runs count the seconds that this process computes, which other work on the machine hardly changes."""
    with ExitStack() as patches:
        for module in _TIMED:
            patches.enter_context(patch(f"core.augmentation.{module}.perf_counter", time.process_time))
        yield


def report(title: str, result: AugmentResult) -> None:
    print(f"\n### {title}\n\n{result.finding}\n", *result.notes, "", sep="\n")
    if result.arms:
        extra = [
            {"Epochs": len(found.losses), "Each": found.scores[result.measure].values} for found in result.arms.values()
        ]
        print_table([row | more for row, more in zip(result.arm_rows(), extra, strict=True)])
        print("Noise margins:", None if result.noise is None else result.noise.round(2).tolist())
    if result.before_after:
        print_table(result.change_rows())
    print(result.exported, result.seconds, flush=True)


def run(task: str, folder: Path, settings: dict[str, Any], spread: Spread) -> AugmentResult:
    if task == "cifar":
        return compare_augmentations(folder / "cifar10.npz", None, AugmentConfig(flip=True, **settings), spread=spread)
    if task == "tiles":
        tiles, test = split_tiles(folder / "magnetic_tile")
        return compare_augmentations(tiles, test, AugmentConfig(flip=True, **settings), spread=spread)
    if task == "harden-cnn":
        config = AugmentConfig.model_validate({"harden": 8 / 255} | settings)
        return compare_augmentations("sample:fashion-mnist", None, config, spread=spread, model="sample:cnn")
    if task == "harden-photos":
        config = AugmentConfig.model_validate({"harden": 2 / 255, "flip": True} | settings)
        return compare_augmentations("sample:flowers", None, config, spread=spread, model="sample:flowers-cnn")
    return compare_augmentations(folder / "photos" / task, None, AugmentConfig(**settings), spread=spread)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=TASKS, help=f"Some of: {', '.join(TASKS)}.")
    parser.add_argument("--data", type=Path, required=True, help="The folder with cifar10.npz, magnetic_tile, photos.")
    parser.add_argument("--arms", type=lambda text: text.split(","))
    parser.add_argument("--repeats", type=int)
    parser.add_argument("--label-noise", type=float, nargs="+", default=[0.0])
    parser.add_argument("--harden", help="In place of the task's own budget.")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="Each is a run, with a split of its own.")
    parser.add_argument("--checkpoints", type=Path, help="A folder in which finished networks are kept and found.")
    arguments = parser.parse_args()
    given = {name: getattr(arguments, name) for name in ("arms", "repeats", "harden")}
    settings = {name: value for name, value in given.items() if value is not None}
    # Heat maps cost more than a head does, and are not reported.
    with processor_time(), patch("core.augmentation.evidence.predictions", return_value=None):
        for task in arguments.tasks:
            for seed, noise in itertools.product(arguments.seeds, arguments.label_noise):
                chosen = settings | {"seed": seed, "label_noise": noise}
                result = run(task, arguments.data, chosen, Spread(checkpoints=arguments.checkpoints))
                report(f"{task}, seed {seed}, {noise:.0%} wrong labels", result)


if __name__ == "__main__":
    main()
