"""The splits and models that the ownership benchmarks test. Trained models are kept in a folder and reused."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import torch

from core.base.progress import SILENT
from core.data.dataset import Dataset
from core.models.classifier import Classifier
from core.models.native import load_native
from core.ownership import thefts
from core.ownership.config import LabConfig, SplitConfig
from core.ownership.lab import build_models, save_models
from core.ownership.labels import class_names_of
from core.ownership.seal import split_data
from core.ownership.thefts import Built, LabData, Labelled
from sample_models.rebuild.fashion import full_fashion

SEEDS = range(5)
POOL, THIEFS = 6000, 9000
RIVALS_A_SEED = 20


@cache
def source(name: str, folder: Path) -> Dataset:
    if name == "fashion-mnist":
        return full_fashion()[0]
    with np.load(folder / f"{name}.npz") as stored:
        parts = ("train", "test") if name == "cifar10" else ("train",)
        x, y = (np.concatenate([stored[f"{array}_{part}"] for part in parts]) for array in "xy")
    images = x[:, None] if x.ndim == 3 else x.transpose(0, 3, 1, 2)
    return Dataset(np.ascontiguousarray(images), y.reshape(-1).astype(np.int64), name=name)


@dataclass
class Lab:
    """3,000 private and 3,000 public images. Thieves get 9,000 of the rest, and rivals draw on all of the rest."""

    data: Dataset
    seed: int
    cache: Path
    regularised: bool = False

    def __post_init__(self) -> None:
        order = np.random.default_rng(self.seed).permutation(len(self.data))
        self.pool, self.rest = self.data.take(order[:POOL]), self.data.take(order[POOL:])
        self.private, self.public, self.seal, _ = split_data(self.pool, SplitConfig(seed=self.seed))

    def models(self) -> dict[str, Classifier]:
        """The victim, the six thefts and two independent models."""
        config = LabConfig(seed=self.seed, regularised=self.regularised)
        name = "regularised" if self.regularised else "lab"
        return self._kept(name, lambda: build_models(self._shop(self.rest.take(slice(THIEFS)), config), None))

    def rivals(self) -> dict[str, Classifier]:
        """Independent models of both designs. Half train like the victim, and half regularised on 12,000 images."""

        def build() -> dict[str, Built]:
            plain = self._shop(self.rest, LabConfig())
            larger = _labelled(self.rest.take(slice(4 * len(self.private))))
            strong = replace(plain, private=larger, config=LabConfig(epochs=8, regularised=True))
            return {
                f"rival-{n:02}": thefts.independent(plain if n % 4 < 2 else strong, n, 100 * self.seed + n, SILENT)
                for n in range(RIVALS_A_SEED)
            }

        return self._kept("rivals", build)

    def _shop(self, other: Dataset, config: LabConfig) -> LabData:
        return LabData(_labelled(self.private), _labelled(other), class_names_of(self.data), config)

    def _kept(self, name: str, build: Callable[[], dict[str, Built]]) -> dict[str, Classifier]:
        folder = self.cache / f"{self.data.name}-{name}-{self.seed}"
        if not folder.exists():
            draft = folder.with_suffix(".part")
            save_models(build(), draft)
            draft.rename(folder)
        return {path.stem: load_native(path) for path in sorted(folder.iterdir())}


def _labelled(data: Dataset) -> Labelled:
    return Labelled(data.tensor(), torch.tensor(data.y))
