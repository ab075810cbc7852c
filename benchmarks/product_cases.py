"""The commands of the whole-product benchmark, and their inputs. No default was chosen on them."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sample_models.rebuild.fashion import full_fashion


@dataclass(frozen=True)
class Case:
    command: str
    """A word in braces is one of `Inputs`' methods."""
    small: int
    unit: str


CASES = {
    "audit": Case("audit sample:flowers-cnn {photographs} --time-budget 30", 30, "photographs"),
    "distances": Case("robustness sample:cnn {images} --preset quick", 5, "images"),
    "budgets": Case("robustness sample:cnn {images} --norm inf --eps 2/255,8/255", 20, "images"),
    "damage": Case("robustness sample:flowers-cnn {photographs} --damage", 20, "photographs"),
    "ownership": Case("ownership sample:cnn --private {images} --public {other_images}", 3000, "images a set"),
    "ownership-photographs": Case(
        "ownership sample:flowers-cnn --private {photographs} --public {other_photographs}", 60, "photographs a set"
    ),
    "forecast": Case("forecast --victim sample:cnn --private {images} --public {other_images}", 200, "images a set"),
    "theft-lab": Case(
        "theft-lab --private {images} --public {other_images} --other {further_images} --epochs 3", 200, "images a set"
    ),
    "anomaly-table": Case("anomaly {table}", 10_000, "rows of 24"),
    "anomaly-images": Case("anomaly {unlabelled_images}", 2000, "images"),
    "anomaly-photographs": Case("anomaly {unlabelled_photographs}", 15, "photographs"),
    "augment": Case("augment {images} --arms cutmix,best --repeats 1 --epochs 1", 500, "images"),
    "fine-tune": Case("augment {photographs} --arms best --repeats 1", 30, "photographs"),
    "harden": Case("augment {images} --from sample:cnn --harden 8/255", 300, "images"),
    "check-table": Case("check {labelled_table}", 2000, "rows of 24"),
    "check-photographs": Case("check {photographs}", 30, "photographs"),
}


@dataclass(frozen=True)
class Inputs:
    """Each method writes `count` examples into `folder`, and returns their path."""

    folder: Path
    count: int
    flowers: Path

    def images(self) -> Path:
        return self._fashion("images", 0)

    def other_images(self) -> Path:
        return self._fashion("other", 1)

    def further_images(self) -> Path:
        return self._fashion("further", 2)

    def unlabelled_images(self) -> Path:
        return self._fashion("unlabelled", 0, labelled=False)

    def photographs(self) -> Path:
        return self._flowers("flowers", 0)

    def other_photographs(self) -> Path:
        return self._flowers("other", 1)

    def unlabelled_photographs(self) -> Path:
        (target := self.folder / "daisies").mkdir()
        for file in sorted((self.flowers / "daisy").iterdir())[: self.count]:
            shutil.copy(file, target)
        return target

    def table(self) -> Path:
        self._readings().to_csv(path := self.folder / "readings.csv", index=False)
        return path

    def labelled_table(self) -> Path:
        rows = self._readings()
        rows.assign(label=rows.iloc[:, :3].idxmax(axis=1)).to_csv(path := self.folder / "labelled.csv", index=False)
        return path

    def _flowers(self, name: str, first: int) -> Path:
        """Every second one, and as many of each class."""
        classes = sorted(path for path in self.flowers.iterdir() if path.is_dir())
        for one in classes:
            (target := self.folder / name / one.name).mkdir(parents=True)
            for file in sorted(one.iterdir())[first::2][: self.count // len(classes)]:
                shutil.copy(file, target)
        return self.folder / name

    def _readings(self) -> pd.DataFrame:
        random = np.random.default_rng(7)
        signal = np.tanh(random.normal(size=(self.count, 5)) @ random.normal(size=(5, 24)))
        return pd.DataFrame(signal + random.normal(0, 0.05, signal.shape)).add_prefix("sensor ").round(4)

    def _fashion(self, name: str, place: int, labelled: bool = True) -> Path:
        """Counted from the end of Fashion-MNIST, since the samples come from its start."""
        data = full_fashion()[0].take(slice(None, None, -1)).take(slice(place * self.count, (place + 1) * self.count))
        assert data.y is not None
        path = self.folder / f"{name}.npz"
        if labelled:
            np.savez(path, x=data.x, y=data.y)
        else:
            np.savez(path, x=data.x)
        return path
