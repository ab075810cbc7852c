"""The detectors that people use today, on the same split, and how well each orders the labelled items."""

from collections.abc import Callable

import numpy as np
from sklearn import metrics
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import OneClassSVM
from torch.nn import functional

from core.anomaly.detector import Items, inputs_of
from core.anomaly.fitting import Fold
from core.anomaly.result import OWN_NAME, Ranking
from core.base.progress import Progress
from core.data.dataset import Dataset

_CURVE_POINTS = 200
_RANGE_SCALED = "kNN, range-scaled"
# Round limits that keep the comparison quick.
_MOST_ROWS = 10_000
_MOST_IMAGES = 3000
# The SVM's time grows with the square of its rows.
_MOST_SVM_VALUES = 60_000


def _forest(known: np.ndarray, new: np.ndarray, seed: int) -> np.ndarray:
    return -IsolationForest(random_state=seed).fit(known).score_samples(new)


def _svm(known: np.ndarray, new: np.ndarray, seed: int) -> np.ndarray:
    rows = min(max(_MOST_SVM_VALUES // known.shape[1], 500), 3000)
    return -OneClassSVM().fit(known[:rows]).decision_function(new)


def _lof(known: np.ndarray, new: np.ndarray, seed: int) -> np.ndarray:
    return -LocalOutlierFactor(min(20, len(known) - 1), algorithm="brute", novelty=True).fit(known).score_samples(new)


def _knn(known: np.ndarray, new: np.ndarray, seed: int) -> np.ndarray:
    return NearestNeighbors(n_neighbors=5, algorithm="brute").fit(known).kneighbors(new)[0][:, -1]


# Each has scikit-learn's defaults, among them LOF's 20 neighbours and kNN's 5.
BASELINES: dict[str, Callable[[np.ndarray, np.ndarray, int], np.ndarray]] = {
    "Isolation Forest": _forest,
    "One-class SVM": _svm,
    "LOF": _lof,
    "kNN": _knn,
}


def rank(name: str, scores: np.ndarray, labels: np.ndarray) -> Ranking:
    """`labels` are 0 and 1, and hold both."""
    false_alarm_rate, recall, _ = metrics.roc_curve(labels, scores, drop_intermediate=False)
    caught, false_alarms = recall * labels.sum(), false_alarm_rate * (labels == 0).sum()
    precision = np.r_[1, caught[1:] / (caught + false_alarms)[1:]]
    along = recall + false_alarm_rate
    kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], _CURVE_POINTS)))
    return Ranking(
        name=name,
        auc=metrics.auc(false_alarm_rate, recall),
        average_precision=np.diff(recall) @ precision[1:],
        false_alarm_rate=false_alarm_rate[kept].astype(np.float32),
        recall=recall[kept].astype(np.float32),
        precision=precision[kept].astype(np.float32),
    )


def compare(
    folds: list[Fold],
    training: Items,
    items: Items,
    scores: np.ndarray,
    labels: np.ndarray,
    seed: int,
    progress: Progress,
) -> tuple[list[Ranking], list[str]]:
    """MemAAE and each baseline on the same items, and a note if those are a sample."""
    most = _MOST_ROWS if folds[0].detector.encoding else _MOST_IMAGES
    generator = np.random.default_rng(seed)
    share = min(1, most / np.count_nonzero(labels >= 0))
    sides = [generator.permutation(np.flatnonzero(labels == label)) for label in (0, 1)]
    chosen = np.sort(np.concatenate([side[: int(np.ceil(share * len(side)))] for side in sides]))
    found = {name: np.empty(len(chosen)) for name in BASELINES}
    for index, fold in enumerate(folds):
        places = np.flatnonzero(np.isin(chosen, fold.scored))
        if not len(places):
            continue
        known = _features(fold, training, generator.permutation(fold.known)[:most])
        new = _features(fold, items, chosen[places])
        if fold.detector.encoding:
            ranges = MinMaxScaler().fit(known)
            found.setdefault(_RANGE_SCALED, np.empty(len(chosen)))
            found[_RANGE_SCALED][places] = _knn(ranges.transform(known), ranges.transform(new), seed)
            scaler = StandardScaler().fit(known)
            known, new = scaler.transform(known), scaler.transform(new)
        for done, (name, baseline) in enumerate(BASELINES.items()):
            progress((index + done / len(BASELINES)) / len(folds), f"Comparing with {name}")
            found[name][places] = baseline(known, new, seed)
    rankings = [rank(name, values, labels[chosen]) for name, values in {OWN_NAME: scores[chosen], **found}.items()]
    if _RANGE_SCALED in found:
        # Neither scaling is the better on every table, so the comparison keeps the stronger.
        rankings[-2:] = [max(rankings[-2:], key=lambda ranking: ranking.auc).model_copy(update={"name": "kNN"})]
    sampled = share < 1 or len(folds[0].known) > most
    return rankings, [f"The comparison with other detectors uses samples of at most {most:,}."] if sampled else []


def _features(fold: Fold, items: Items, rows: np.ndarray) -> np.ndarray:
    """A table's features with gaps at the mean; a photograph's mean patch; or pixels, at most 32 a side."""
    if fold.detector.features and isinstance(items, Dataset):
        grids = fold.detector.features.grids(items, rows)
        return np.array([grid.astype(np.float32).mean((0, 1)).ravel() for grid in grids])
    x = inputs_of(items, rows, fold.detector.encoding)
    if x.ndim == 4:
        size = (min(x.shape[2], 32), min(x.shape[3], 32))
        x = functional.adaptive_avg_pool2d(fold.detector.network.present(x)[0], size)
    return x.flatten(1).nan_to_num().numpy()
