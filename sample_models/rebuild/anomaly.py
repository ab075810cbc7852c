"""Made-up taxi rides with planted faults, and Fashion-MNIST photos of which some are spoiled."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage

from core.anomaly.config import AnomalyConfig
from core.anomaly.request import AnomalyRequest
from core.base.files import SAMPLES
from core.runs.request import Request
from sample_models.rebuild.fashion import full_fashion

FOLDER = SAMPLES / "anomaly"

DEMOS: dict[str, Request] = {
    "anomaly": AnomalyRequest(
        data="sample:anomaly/synthetic-taxi-normal",
        test="sample:anomaly/synthetic-taxi-new",
        config=AnomalyConfig(false_alarm_rate=0.01, sweep=True),
    ),
    "anomaly-images": AnomalyRequest(
        data="sample:fashion-mnist",
        test="sample:anomaly/spoiled-photos",
        config=AnomalyConfig(false_alarm_rate=0.01, sweep=True),
    ),
}


def taxi_rides(count: int, faults: int, seed: int) -> pd.DataFrame:
    """Most faulty values would be ordinary on another ride: it is the combination that is wrong."""
    random = np.random.default_rng(seed)
    vehicle = random.choice(["car", "van", "limousine"], count, p=[0.65, 0.22, 0.13])
    distance = 1 + 24 * random.beta(1.3, 2.4, count)
    minutes = (4 + 2.1 * distance) * random.lognormal(0, 0.1, count)
    passengers = np.where(vehicle == "van", random.integers(3, 9, count), random.choice([1, 1, 2, 2, 3], count))
    rate = np.select([vehicle == "van", vehicle == "limousine"], [1.3, 1.8], 1.0)
    fare = rate * (3 + 1.3 * distance + 0.25 * minutes) * random.lognormal(0, 0.03, count)
    tip = fare * random.uniform(0.05, 0.18, count)
    label = np.full(count, "normal", object)
    picks = random.permutation(np.flatnonzero((vehicle == "car") & (distance > 7) & (distance < 18)))[:faults]
    dear, fast, crowded, lavish = (picks[turn::4] for turn in range(4))
    fare[dear] *= random.uniform(1.5, 2.6, len(dear))
    minutes[fast] *= random.uniform(0.15, 0.45, len(fast))
    passengers[crowded] = random.integers(5, 9, len(crowded))
    tip[lavish] = fare[lavish] * random.uniform(0.3, 0.7, len(lavish))
    label[dear], label[fast], label[crowded], label[lavish] = "overcharged", "too fast", "overloaded", "odd tip"
    return pd.DataFrame(
        {
            "ride id": [f"R{seed}{number:04}" for number in range(count)],
            "vehicle": vehicle,
            "passengers": passengers,
            "distance (km)": distance.round(1),
            "minutes": minutes.round().astype(int),
            "fare": fare.round(2),
            "tip": tip.round(1),
            "label": label,
        }
    )


def spoil(photo: np.ndarray, fault: str, random: np.random.Generator) -> np.ndarray:
    """A photo (28, 28) from 0 to 255, with one of the faults that a camera or a pipeline has."""
    spoiled = photo.astype(float)
    top, left = random.integers(2, 18, 2)
    if fault == "negative":
        spoiled = 255 - spoiled
    elif fault == "noisy":
        spoiled += random.normal(0, 110, photo.shape)
    elif fault == "glare":
        spoiled[top : top + 9, left : left + 9] = 255
    elif fault == "tilted":
        spoiled = ndimage.rotate(spoiled, random.choice([-45, 45]), reshape=False, order=1)
    elif fault == "off centre":
        spoiled = np.roll(spoiled, random.integers(8, 14, 2), (0, 1))
    return spoiled.clip(0, 255).astype(np.uint8)


def rebuild(fashion_folder: Path) -> None:
    FOLDER.mkdir(exist_ok=True)
    taxi_rides(3000, 0, seed=1).drop(columns="label").to_csv(FOLDER / "synthetic-taxi-normal.csv", index=False)
    taxi_rides(1000, 40, seed=2).to_csv(FOLDER / "synthetic-taxi-new.csv", index=False)
    random, kinds = np.random.default_rng(0), ("normal", "negative", "noisy", "glare", "tilted", "off centre")
    labels = random.permutation(np.repeat(np.arange(len(kinds)), [360, 8, 8, 8, 8, 8])).astype(np.uint8)
    photos = full_fashion(fashion_folder)[1].x[-len(labels) :, 0]
    spoiled = [spoil(photo, kinds[label], random) for photo, label in zip(photos, labels, strict=True)]
    np.savez_compressed(FOLDER / "spoiled-photos.npz", x=np.stack(spoiled), y=labels, class_names=np.array(kinds))
