"""The check of data: people's wrong labels beside cleanlab, planted junk beside CleanVision, and its speed."""

import argparse
import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from benchmarks.planted_junk import plant
from benchmarks.tables import print_table
from core.base.progress import SILENT
from core.checks.api import check_data
from core.checks.config import CheckConfig
from core.checks.features import image_features
from core.data.identity import content_hashes
from core.data.load import load_data

TUNED_ON = 1500
"""The first so many images of CIFAR-10N."""
PLANTED = 25
BOUNDS = (0, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1)
KINDS = {"off-topic": "off-topic", "blurred": "blurred", "dark": "dark", "blank": "blank"}
KINDS |= {"resized": "duplicate", "re-saved": "duplicate"}
CLEANVISION = {
    "blurred": ("blurry",),
    "dark": ("dark",),
    "blank": ("low_information",),
    "duplicate": ("near_duplicates", "exact_duplicates"),
}


def wrong_labels(data: Path, seeds: int) -> None:
    """The check draws nothing at random on a set of this size. cleanlab's folds follow the seed."""
    from cleanlab.filter import find_label_issues

    images, truth = load_data(data / "cifar10n.npz"), np.load(data / "cifar10n.npz")["true_labels"]
    assert images.y is not None
    wrong, result = images.y != truth, check_data(data / "cifar10n.npz")
    found = {"netassay": [(result.chance_wrong, result.problems["wrong-label"])]}
    features = image_features(images.x, content_hashes(images), CheckConfig(), SILENT).values
    for strength in 0.3, 1, 3:
        runs = found.setdefault(f"cleanlab, C = {strength}", [])
        for seed in range(seeds):
            folds, head = StratifiedKFold(5, shuffle=True, random_state=seed), LogisticRegression(C=strength)
            p = cross_val_predict(head, features, images.y, cv=folds, method="predict_proba")
            runs.append((1 - p[np.arange(len(p)), images.y], find_label_issues(images.y, p, n_jobs=1)))
    rows = []
    for name, runs in found.items():
        row: dict[str, Any] = {"Method": name, "Listed": np.mean([listed.sum() for _, listed in runs])}
        for title, among in ("all", slice(None)), ("untuned half", slice(TUNED_ON, None)):
            row[f"AUROC, {title}"] = np.mean([roc_auc_score(wrong[among], score[among]) for score, _ in runs])
            row[f"F1, {title}"] = np.mean([f1_score(wrong[among], listed[among]) for _, listed in runs])
        rows.append(row)
    print_table(rows)
    print(result.counts, "listed and wrong:", wrong[result.problems["wrong-label"]].sum(), "wrong:", wrong.sum())
    print_calibration(result.chance_wrong[TUNED_ON:], wrong[TUNED_ON:])
    print("With the true labels:", check_data((images.x, truth)).finding)


def small_sets(data: Path, seeds: int) -> None:
    """Sets of 80 to 160 MNIST test digits of 2 to 5 classes, with none, one or a tenth of their labels made wrong."""
    digits, rows, chances, wrongs = load_data(data / "mnist.npz", part="test"), [], [], []
    assert digits.y is not None
    for title, share in ("None", 0), ("One", 0.001), ("A tenth", 0.1):
        listed, planted, right = 0, 0, 0
        for seed in range(10 * seeds):
            random = np.random.default_rng(seed)
            classes = np.sort(random.choice(10, random.integers(2, 6), replace=False))
            chosen = random.choice(np.flatnonzero(np.isin(digits.y, classes)), random.integers(80, 161), replace=False)
            labels, wrong = np.searchsorted(classes, digits.y[chosen]), np.arange(len(chosen)) < share * len(chosen)
            labels[wrong] = (labels[wrong] + random.integers(1, len(classes), wrong.sum())) % len(classes)
            result = check_data((digits.x[chosen], labels))
            found = result.problems["wrong-label"]
            listed, planted, right = listed + found.sum(), planted + wrong.sum(), right + wrong[found].sum()
            chances.append(result.chance_wrong)
            wrongs.append(wrong)
        rows.append({"Made wrong": title, "In all sets": planted, "Listed": listed, "Rightly": right})
    print_table(rows)
    print_calibration(np.concatenate(chances), np.concatenate(wrongs))


def print_calibration(chances: np.ndarray, wrong: np.ndarray) -> None:
    bins = {f"{low} to {high}": (chances > low) & (chances <= high) for low, high in pairwise(BOUNDS)}
    print_table(
        [
            {"Chance": name, "Labels": among.sum(), "Mean chance": chances[among].mean(), "Wrong": wrong[among].mean()}
            for name, among in bins.items()
            if among.any()
        ]
    )


def planted_flowers(data: Path, folder: Path, seed: int) -> dict[str, str]:
    """The strangers are every other ImageNet photograph. The rest were tuned on."""
    photos, strangers = sorted(data.glob("photos/flowers/*/*")), sorted(data.glob("photos/imagenet/*/*"))[1::2]
    return plant(photos, strangers, folder, PLANTED, seed)


def junk(data: Path, seeds: int) -> None:
    rows = []
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as folder:
            kinds, result = planted_flowers(data, Path(folder), seed), check_data(folder)
            own = {name: set(map(str, result.problems_of(place))) for place, name in enumerate(result.names)}
            for method, problems in ("netassay", own), ("CleanVision", cleanvision(Path(folder))):
                row: dict[str, Any] = {"Method": method, "Seed": seed}
                for kind, problem in KINDS.items():
                    row[kind] = np.mean([problem in problems[name] for name in kinds if kinds[name] == kind])
                rest = [found for name, found in problems.items() if name not in kinds]
                named, counts = np.unique([problem for found in rest for problem in found], return_counts=True)
                row["Rest flagged"] = np.mean(list(map(bool, rest)))
                rows.append(row | {"As": [f"{count} {name}" for name, count in zip(named, counts, strict=True)]})
    print_table(rows)


def cleanvision(folder: Path) -> dict[str, set[str]]:
    from cleanvision import Imagelab

    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        lab = Imagelab(str(folder))
        lab.find_issues({name: {} for names in CLEANVISION.values() for name in names}, n_jobs=1, verbose=False)
    return {
        Path(path).relative_to(folder).as_posix(): {
            problem for problem, names in CLEANVISION.items() if any(row[f"is_{name}_issue"] for name in names)
        }
        for path, row in lab.issues.iterrows()
    }


def speed(data: Path, seeds: int) -> None:
    """The whole command, with an empty cache and then again. The network is downloaded already."""
    command = [sys.executable, "-m", "dashboard.cli.main", "check", str(data / "photos/flowers"), "--json"]
    with tempfile.TemporaryDirectory() as home:
        for turn in range(1 + seeds):
            start = perf_counter()
            printed = json.loads(subprocess.check_output(command, env=os.environ | {"NETASSAY_HOME": home}))
            print("Again" if turn else "First", f"{perf_counter() - start:.1f} s", printed["seconds"], flush=True)
    print(printed["finding"])


if __name__ == "__main__":
    parts = {"labels": wrong_labels, "small": small_sets, "junk": junk, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, required=True, help="A folder with cifar10n.npz, mnist.npz and photos/.")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    parts[arguments.part](arguments.data, arguments.seeds)
