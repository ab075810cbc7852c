"""The check of data: people's wrong labels beside cleanlab, planted junk beside CleanVision, and its speed."""

import argparse
import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.datasets import load_digits, make_classification
from sklearn.ensemble import RandomForestClassifier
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


def made_wrong(labels: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
    """Labels that count from 0, with at least this share moved to any other class."""
    classes, wrong = labels.max() + 1, random.permutation(len(labels)) < share * len(labels)
    return np.where(wrong, (labels + random.integers(1, classes, len(labels))) % classes, labels)


def small_sets(data: Path, seeds: int) -> None:
    """Sets of 80 to 160 images of 2 to 6 classes. None of these images was tuned on."""
    digits, steel = load_data(data / "mnist.npz", part="test"), load_data(data / "photos/neu_steel")
    steel, rows, judged = steel.take(np.arange(0, len(steel), 4)), [], []
    crowd = np.load(data / "cifar10n.npz")
    x, given, truth = (crowd[name][TUNED_ON:] for name in ("x", "y", "true_labels"))
    shares = {"none": 0, "one": 0.001, "a tenth": 0.1}
    cases = [("MNIST", digits.x, digits.y, None, made) for made in shares]
    cases += [("NEU steel", steel.x, steel.y, None, made) for made in shares]
    cases += [("CIFAR-10N", x, truth, None, "none"), ("CIFAR-10N", x, truth, given, "people's own")]
    for name, images, right, own, made in cases:
        assert right is not None
        runs = []
        for seed in range(10 * seeds):
            random = np.random.default_rng(seed)
            classes = np.sort(random.choice(right.max() + 1, random.integers(2, 7), replace=False))
            among = np.isin(right, classes) & np.isin(right if own is None else own, classes)
            chosen = random.permutation(np.flatnonzero(among))[: random.integers(80, 161)]
            true = np.searchsorted(classes, right[chosen])
            labels = made_wrong(true, shares[made], random) if own is None else np.searchsorted(classes, own[chosen])
            result = check_data((images[chosen], labels))
            runs.append((result.chance_wrong, result.problems["wrong-label"], labels != true))
        chances, listed, wrong = map(np.concatenate, zip(*runs, strict=True))
        counts = {"Wrong": wrong.sum(), "Listed": listed.sum(), "Expected": round(chances[listed].sum())}
        rows.append({"Images": name, "Mistakes": made, **counts, "Rightly": wrong[listed].sum()})
        judged.append((chances, wrong))
    print_table(rows)
    print_calibration(*map(np.concatenate, zip(*judged, strict=True)))


def tables(data: Path, seeds: int) -> None:
    """Tables that were not tuned on, as they are and with a tenth of their labels made wrong."""
    from cleanlab.filter import find_label_issues

    sets = {"digits": load_digits(return_X_y=True)}
    for name in "ecoli", "yeast", "seismic", "thyroid":
        values = np.loadtxt(data / f"odds/{name}.csv", delimiter=",", skiprows=1)
        sets[name] = values[:, :-1], values[:, -1].astype(int)
    rows = []
    for name, (x, truth) in sets.items():
        runs = []
        for share, seed in [(0.0, 0), *((0.1, seed) for seed in range(seeds))]:
            labels = made_wrong(truth, share, np.random.default_rng(seed))
            forest = RandomForestClassifier(60, min_samples_leaf=3, random_state=seed)
            folds = StratifiedKFold(5, shuffle=True, random_state=seed)
            p = cross_val_predict(forest, x, labels, cv=folds, method="predict_proba")
            own = check_data((x, labels), CheckConfig(seed=seed)).problems["wrong-label"]
            lists = own, find_label_issues(labels, p, n_jobs=1)
            runs.append([f1_score(labels != truth, listed) if share else listed.sum() for listed in lists])
        titles = "F1", "F1, cleanlab", "Listed as it is", "By cleanlab"
        rows.append(
            {"Table": name, "Rows": len(x), **dict(zip(titles, [*np.mean(runs[1:], 0), *runs[0]], strict=True))}
        )
    print_table(rows)


def print_calibration(chances: np.ndarray, wrong: np.ndarray) -> None:
    bins = {f"{low} to {high}": (chances > low) & (chances <= high) for low, high in pairwise(BOUNDS)}
    print_table(
        [
            {"Chance": name, "Labels": among.sum(), "Mean chance": chances[among].mean(), "Wrong": wrong[among].mean()}
            for name, among in bins.items()
            if among.any()
        ]
    )


def junk(data: Path, seeds: int, host: str = "flowers") -> None:
    """The strangers are every other ImageNet photograph. The rest were tuned on."""
    photos, strangers = sorted(data.glob(f"photos/{host}/*/*")), sorted(data.glob("photos/imagenet/*/*"))[1::2]
    rows = []
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as folder:
            kinds, result = plant(photos, strangers, Path(folder), PLANTED, seed), check_data(folder)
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
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        plant(sorted(data.glob("photos/flowers/*/*"))[::10], [], folder / "few", 0, 0)
        sources = {"150 photographs": folder / "few", "1,500 photographs": data / "photos/flowers"}
        for count in 5000, 50_000:
            x, y = make_classification(count, 20, n_informative=8, n_classes=3, random_state=0)
            np.savez(folder / f"{count}.npz", x=x, y=y)
            sources[f"{count:,} rows of 20 columns"] = folder / f"{count}.npz"
        for name, source in sources.items():
            command = [sys.executable, "-m", "dashboard.cli.main", "check", str(source), "--json"]
            environment, times = os.environ | {"NETASSAY_HOME": str(folder / name)}, []
            for _ in range(1 + seeds if source.is_dir() else 1):
                start = perf_counter()
                printed = json.loads(subprocess.check_output(command, env=environment, stderr=subprocess.DEVNULL))
                times.append((perf_counter() - start, sum(printed["seconds"].values())))
            again = np.median(times[1:], 0)[0] if times[1:] else ""
            rows.append(
                {"Data": name, "Command (s)": times[0][0], "In check_data (s)": times[0][1], "Again (s)": again}
            )
    print_table(rows)


if __name__ == "__main__":
    parts: dict[str, Callable] = {"labels": wrong_labels, "small": small_sets, "tables": tables, "speed": speed}
    parts |= {"junk": junk, "steel": partial(junk, host="neu_steel")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, required=True, help="Holds cifar10n.npz, mnist.npz, odds/ and photos/.")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    parts[arguments.part](arguments.data, arguments.seeds)
