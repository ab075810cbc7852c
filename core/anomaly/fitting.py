"""The two ways of working: learn from items known to be normal, or from one file with anomalies mixed in."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from core.anomaly.config import AnomalyConfig
from core.anomaly.detector import Detector, Items, inputs_of
from core.anomaly.encoding import Encoding
from core.anomaly.faults import CellRules
from core.anomaly.patch_features import PatchFeatures
from core.anomaly.pieces import TrainedNetwork, TrainingTask, train_network
from core.anomaly.result import MOST_NORMAL_SCORES
from core.anomaly.thresholds import without_outliers, without_slips
from core.base.devices import choose_device
from core.base.errors import InputError
from core.base.progress import SILENT, Progress
from core.base.result import timed
from core.base.seeds import derive
from core.data import limits
from core.data.dataset import Dataset
from core.data.identity import related
from core.data.splits import assign_folds
from core.data.tables.table import Table
from core.runs.spread import LOCAL, Spread

FEWEST_ITEMS = 10
FOLDS = 3
_MOST_TRAINING = 50_000
_MOST_TRAINING_VALUES = 50_000_000
_MOST_PHOTOGRAPHS = 600
_FEWEST_HELD_OUT = 100
_TRIMMED = 0.1
_SCOUT_SLOTS = 8
_SCOUT_SLOTS_FOR_PATCHES = 64
"""Round figures. The limits on training keep its inputs under 200 MB."""


class Fold(NamedTuple):
    detector: Detector
    known: np.ndarray
    """Positions in the training data that the detector was given."""
    scored: np.ndarray
    """Positions in the scored data that it is to score."""


def fit_normal(
    items: Items,
    rows: np.ndarray,
    config: AnomalyConfig,
    progress: Progress = SILENT,
    spread: Spread = LOCAL,
    features: PatchFeatures | None = None,
) -> Detector:
    """Train on four fifths of these normal items, and keep the scores of the rest for the threshold."""
    if features and isinstance(items, Dataset):
        return _fit_photographs(items, rows, config, progress, spread, features)
    groups = _groups(items, rows)
    held_out, *rest = _split(rows, groups, 5, config.seed)
    (detector,) = _train(
        items, [(_once_each(items, np.concatenate(rest), groups), config)], progress, spread, mixed=False
    )
    enough = max(20_000, int(100 / config.rate))
    normal_scores = without_slips(detector.errors(items, held_out[:enough]))
    return _with_rules(replace(detector, normal_scores=normal_scores), items, rows, mixed=False)


def _fit_photographs(
    images: Dataset,
    rows: np.ndarray,
    config: AnomalyConfig,
    progress: Progress,
    spread: Spread,
    features: PatchFeatures,
) -> Detector:
    """Good photographs are few, and a memory is cheap beside their features, so all of them are learnt from.

    The threshold comes from other memories, each of which left out a fifth.
    """
    rows = _sample(images, rows, config.seed, features)
    parts = _split(rows, _groups(images, rows), 5, config.seed)
    wanted = max(_FEWEST_HELD_OUT, 5 / config.rate)
    held_out = parts[: math.ceil(wanted / len(parts[0]))]
    features.compute(images, rows, progress.part(0, 0.8))
    assignments = [(rows, config), *((rows[~np.isin(rows, part)], config) for part in held_out)]
    detector, *others = _train(images, assignments, progress.part(0.8, 1), spread, False, features)
    scores = [other.errors(images, part) for other, part in zip(others, held_out, strict=True)]
    return replace(detector, normal_scores=without_slips(np.concatenate(scores)))


def cross_fit(
    items: Items,
    config: AnomalyConfig,
    seconds: dict[str, float],
    progress: Progress = SILENT,
    spread: Spread = LOCAL,
    normal: np.ndarray | None = None,
    features: PatchFeatures | None = None,
) -> tuple[list[Fold], np.ndarray]:
    """Score each third of the items with a detector trained on the other two. Returns the folds and all scores.

    `normal` (N,) marks the items known to be normal. If it is given, they alone train and set the threshold.
    """
    everything, mixed = np.arange(len(items)), normal is None
    groups = _groups(items, everything if normal is None else everything[normal])
    parts = _split(everything, groups, FOLDS, config.seed, normal)
    known = [_once_each(items, np.concatenate(parts[:index] + parts[index + 1 :]), groups) for index in range(FOLDS)]
    if normal is not None:
        known = [rows[normal[rows]] for rows in known]
    with timed(seconds, "fit"):
        if features and isinstance(items, Dataset):
            features.compute(items, everything[: FOLDS * _MOST_PHOTOGRAPHS], progress.part(0, 0.7))
            progress = progress.part(0.7, 1)
        assignments = []
        for index, rows in enumerate(known):
            progress(0.1 * index / FOLDS, "Choosing what to learn from")
            own = config.model_copy(update={"seed": derive(config.seed, index)})
            assignments.append((_trim(items, rows, own, features) if mixed else rows, own))
        learning = progress.part(0.1, 0.6, "Learning what is normal")
        detectors = _train(items, assignments, learning, spread, mixed, features)
    scores, scoring = np.empty(len(items), np.float32), progress.part(0.6, 1, "Scoring")
    with timed(seconds, "score"):
        for index, (detector, part) in enumerate(zip(detectors, map(np.sort, parts), strict=True)):
            scores[part] = detector.errors(items, part, scoring.part(index / FOLDS, (index + 1) / FOLDS))
    shuffled = np.concatenate(parts)
    if normal is None:
        normal_scores = without_outliers(scores[shuffled], groups[shuffled])[:MOST_NORMAL_SCORES]
    else:
        normal_scores = without_slips(scores[shuffled[normal[shuffled]]])[:MOST_NORMAL_SCORES]
    folds = []
    for detector, rows, part in zip(detectors, known, map(np.sort, parts), strict=True):
        detector = _with_rules(replace(detector, normal_scores=normal_scores), items, everything, mixed)
        scores[part] += detector.faults(items, part) * detector.fault_score
        folds.append(Fold(detector, rows, part))
    return folds, scores


def _with_rules(detector: Detector, items: Items, rows: np.ndarray, mixed: bool) -> Detector:
    if detector.encoding is None or not isinstance(items, Table):
        return detector
    return replace(detector, rules=CellRules.fit(items, detector.encoding, rows, mixed))


def _groups(items: Items, rows: np.ndarray) -> np.ndarray:
    """(N,): a number that copies share, and so do an image's relatives if `rows` hold enough groups."""
    groups = related(items)
    if isinstance(items, Dataset) and len(np.unique(groups[rows])) < FEWEST_ITEMS:
        groups = related(replace(items, groups=None))
    if (different := len(np.unique(groups[rows]))) < FEWEST_ITEMS:
        noun = "row" if isinstance(items, Table) else "image"
        found = limits.count(different, noun if different == len(rows) else f"different {noun}")
        raise InputError(f"{items.name} has {found} to learn from, and at least {FEWEST_ITEMS} are needed.")
    return groups


def _split(
    rows: np.ndarray, groups: np.ndarray, count: int, seed: int, kinds: np.ndarray | None = None
) -> list[np.ndarray]:
    """The rows in `count` parts, each in random order, with every group in one part."""
    folds = assign_folds(groups[rows], count, seed, kinds)
    generator = np.random.default_rng(derive(seed, count))
    return [generator.permutation(rows[folds == fold]) for fold in range(count)]


def _once_each(items: Items, rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A table's rows without their copies, since a blend of copies would be the record itself."""
    if isinstance(items, Dataset):
        return rows
    return rows[np.sort(np.unique(groups[rows], return_index=True)[1])]


def _trim(items: Items, rows: np.ndarray, config: AnomalyConfig, features: PatchFeatures | None) -> np.ndarray:
    """Drop the strangest tenth, so that anomalies are not remembered as normal.

    They are found by a scout whose memory is so small that it seldom holds one.
    """
    rows = _sample(items, rows, config.seed, features)
    steps = 1 if features or isinstance(items, Table) else 60
    slots = _SCOUT_SLOTS_FOR_PATCHES if features else _SCOUT_SLOTS
    scout = AnomalyConfig(seed=config.seed, device=config.device, slots=slots, steps=steps, adversarial=False)
    scores = _train(items, [(rows, scout)], SILENT, LOCAL, True, features)[0].errors(items, rows)
    kept = rows[scores <= np.quantile(scores, 1 - _TRIMMED)]
    return kept if isinstance(items, Dataset) or Encoding.fit(items, kept).varies else rows


def _sample(items: Items, rows: np.ndarray, seed: int, features: PatchFeatures | None) -> np.ndarray:
    """As many rows as training can use, in random order."""
    size = len(items.features) if isinstance(items, Table) else math.prod(items.shape)
    most = _MOST_PHOTOGRAPHS if features else min(_MOST_TRAINING, _MOST_TRAINING_VALUES // max(size, 1))
    return np.random.default_rng(seed).permutation(rows)[:most]


def _train(
    items: Items,
    assignments: list[tuple[np.ndarray, AnomalyConfig]],
    progress: Progress,
    spread: Spread,
    mixed: bool,
    features: PatchFeatures | None = None,
) -> list[Detector]:
    """A detector for each set of rows and its settings. They have no threshold yet."""
    encodings, tasks = [], {}
    for index, (rows, config) in enumerate(assignments):
        rows = _sample(items, rows, config.seed, features)
        encoding = Encoding.fit(items, rows) if isinstance(items, Table) else None
        if encoding and not encoding.varies:
            raise InputError(
                f"No number or category varies in the training rows of {items.name}: nothing can be learnt."
            )
        if features and isinstance(items, Dataset):
            x = features.sample(items, rows, config.seed)
        else:
            x = inputs_of(items, rows, encoding).numpy()
        task = TrainingTask(x, config, mixed, shows_curves=index == 0, patches=features is not None)
        encodings.append(encoding)
        tasks[task.name] = task
    device, rate = choose_device(config.device), config.rate
    detectors = []
    for encoding, trained in zip(
        encodings, spread.map(train_network, None, tasks, TrainedNetwork, progress).values(), strict=True
    ):
        usual = {name: torch.tensor(value, device=device) for name, value in trained.usual.items()}
        no_scores = np.empty(0, np.float32)
        detector = Detector(trained.restore(device), encoding, items.reading, usual, trained.curves, rate, no_scores)
        detectors.append(replace(detector, feature_source=features.source, features=features) if features else detector)
    return detectors
