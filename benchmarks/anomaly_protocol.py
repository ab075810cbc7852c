"""What the anomaly benchmarks share: the paper's split, the detectors, and a table of their AUCs."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from benchmarks.tables import print_table
from core.anomaly.config import AnomalyConfig
from core.anomaly.estimator import AnomalyDetector


class Split(NamedTuple):
    name: str
    seed: int
    train: np.ndarray
    test: np.ndarray
    labels: np.ndarray
    """Of `test`: 1 for an anomaly."""


Scorer = Callable[[Split], np.ndarray]

ABLATION: dict[str, dict[str, Any]] = {
    "Autoencoder": {"preset": "paper", "memory": False, "adversarial": False},
    "MemAE": {"preset": "paper", "adversarial": False},
    "`paper`": {"preset": "paper"},
    "Default, no memory": {"memory": False},
    "Default, no adversarial stage": {"adversarial": False},
    "Default, one step": {"steps": 1},
    "Default": {},
}


def paper_splits(name: str, x: np.ndarray, labels: np.ndarray, seeds: int) -> Iterator[Split]:
    """Train on 80% of the normal rows; test on the rest and on all anomalies."""
    for seed in range(seeds):
        normal = np.random.default_rng(seed).permutation(np.flatnonzero(labels == 0))
        train, rest = np.split(normal, [int(0.8 * len(normal))])
        test = np.r_[rest, np.flatnonzero(labels == 1)]
        yield Split(name, seed, x[train], x[test], labels[test])


def memaae(**settings: Any) -> Scorer:
    def score(split: Split) -> np.ndarray:
        return (
            AnomalyDetector(AnomalyConfig(seed=split.seed, **settings)).fit(split.train).decision_function(split.test)
        )

    return score


def pyod(name: str, scaler: type | None = StandardScaler) -> Scorer:
    """A PyOD detector with its defaults, on scaled columns or on raw pixels."""
    from pyod.models.auto_encoder import AutoEncoder
    from pyod.models.iforest import IForest
    from pyod.models.knn import KNN
    from pyod.models.lof import LOF
    from pyod.models.ocsvm import OCSVM

    makers: dict[str, Callable[[int], Any]] = {
        "IForest": lambda seed: IForest(random_state=seed),
        "OC-SVM": lambda seed: OCSVM(),
        "kNN": lambda seed: KNN(),
        "LOF": lambda seed: LOF(),
        "AutoEncoder": lambda seed: AutoEncoder(random_state=seed, verbose=0),
    }

    def score(split: Split) -> np.ndarray:
        train, test = (x.reshape(len(x), -1).astype(float) for x in (split.train, split.test))
        if scaler:
            fitted = scaler().fit(train)
            train, test = fitted.transform(train), fitted.transform(test)
        return makers[name](split.seed).fit(train).decision_function(test)

    return score


def neighbours() -> dict[str, Scorer]:
    return {"kNN": pyod("kNN"), "kNN, range-scaled": pyod("kNN", MinMaxScaler)}


def measure(splits: Iterable[Split], scorers: dict[str, Scorer]) -> pd.DataFrame:
    """A row for each split and detector, with its AUC and its seconds."""
    rows = []
    for split in splits:
        for detector, scorer in scorers.items():
            start = time.perf_counter()
            scores = scorer(split)
            seconds = time.perf_counter() - start
            rows.append((split.name, split.seed, detector, roc_auc_score(split.labels, scores), seconds))
    return pd.DataFrame(rows, columns=["data", "seed", "detector", "auc", "seconds"])


def print_aucs(runs: pd.DataFrame) -> None:
    """The last row has the standard deviation, over seeds, of the mean."""
    table = runs.pivot_table("auc", "data", "detector", sort=False)
    means = runs.pivot_table("auc", "seed", "detector", sort=False)
    spreads = {name: f" ± {means[name].std():.3f}" if len(means) > 1 else "" for name in table}
    last = {"AUC": "**Mean**"} | {name: f"**{table[name].mean():.4f}**{spreads[name]}" for name in table}
    print_table([*({"AUC": name} | aucs.map("{:.3f}".format).to_dict() for name, aucs in table.iterrows()), last])
