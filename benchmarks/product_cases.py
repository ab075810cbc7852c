"""The inputs of the whole-product benchmark. No default was chosen on them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

from core.anomaly.request import AnomalyRequest
from core.augmentation.config import AugmentConfig
from core.augmentation.request import AugmentRequest
from core.ownership.request import OwnershipRequest, Sets
from core.robustness.config import RobustnessConfig
from core.robustness.request import RobustnessRequest
from core.runs.request import Request
from sample_models.rebuild.fashion import full_fashion


@dataclass(frozen=True)
class Case:
    size: str
    request: Request
    peer: Callable[[], str] | None = None


def _images(path: Path, count: int, first: int = 0, labelled: bool = True) -> str:
    """Counted from the end of Fashion-MNIST, since the samples come from its start."""
    data = full_fashion()[0].take(slice(None, None, -1)).take(slice(first, first + count))
    assert data.y is not None
    np.savez(path, x=data.x, y=data.y) if labelled else np.savez(path, x=data.x)
    return str(path)


def robustness(folder: Path, large: bool) -> Case:
    count, config = 200 if large else 2, RobustnessConfig(preset="quick")
    request = RobustnessRequest(model="sample:cnn", data=_images(folder / "x.npz", count), config=config)

    def art() -> str:
        from benchmarks.robustness_speed import art_seconds
        from core import load_pair

        model, data = load_pair(request.model, request.data, limit=2)
        each = art_seconds(model, data, config.budget)
        return f"ART {each * count:.0f} s{' (scaled from 2 inputs)' * large}"

    return Case(f"{count} images, CNN, quick", request, art)


def ownership(folder: Path, large: bool) -> Case:
    count = 30_000 if large else 500
    sets = Sets(private=_images(folder / "a.npz", count), public=_images(folder / "b.npz", count, count))
    return Case(f"{count:,} + {count:,} images", OwnershipRequest(suspects=("sample:cnn",), sets=sets))


def anomaly_table(folder: Path, large: bool) -> Case:
    count, rng = 100_000 if large else 1_000, np.random.default_rng(7)
    rows = np.tanh(rng.normal(size=(count, 5)) @ rng.normal(size=(5, 24))) + rng.normal(0, 0.05, (count, 24))
    pd.DataFrame(rows).add_prefix("sensor ").round(4).to_csv(folder / "rows.csv", index=False)

    def pyod() -> str:
        from pyod.models.auto_encoder import AutoEncoder

        start = perf_counter()
        AutoEncoder(verbose=0).fit(pd.read_csv(folder / "rows.csv").to_numpy())
        return f"PyOD {perf_counter() - start:.1f} s"

    return Case(f"{count:,} rows of 24", AnomalyRequest(data=str(folder / "rows.csv")), pyod)


def anomaly_images(folder: Path, large: bool) -> Case:
    count = 20_000 if large else 200
    return Case(f"{count:,} images", AnomalyRequest(data=_images(folder / "x.npz", count, labelled=False)))


def augment(folder: Path, large: bool) -> Case:
    count = 50_000 if large else 500
    config = AugmentConfig(arms=("cutmix", "best"), repeats=1, epochs=1, equal="steps", teacher="same-network")
    return Case(
        f"{count:,} images, 2 arms, 1 epoch", AugmentRequest(data=_images(folder / "x.npz", count), config=config)
    )


CASES = {
    "robustness": robustness,
    "ownership": ownership,
    "anomaly-table": anomaly_table,
    "anomaly-images": anomaly_images,
    "augment": augment,
}
