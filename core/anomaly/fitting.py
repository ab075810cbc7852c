"""The two ways of working: learn from items known to be normal, or from one file with anomalies mixed in."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from core.anomaly.config import AnomalyConfig
from core.anomaly.detector import Detector, Items, inputs_of
from core.anomaly.encoding import Encoding
from core.anomaly.hyperparameters import choose_hyperparameters
from core.anomaly.networks import ConvMemAAE, DenseMemAAE, build_network
from core.anomaly.scoring import fill_gaps, measure_usual
from core.anomaly.thresholds import without_outliers
from core.anomaly.training import train
from core.base.devices import choose_device
from core.base.errors import InputError
from core.base.progress import SILENT, Progress
from core.base.result import timed
from core.base.seeds import borrowed_global_seed, derive
from core.data import limits
from core.data.dataset import Dataset
from core.data.tables.table import Table

FEWEST_ITEMS = 10
FOLDS = 3
_MOST_TRAINING = 50_000
_MOST_TRAINING_VALUES = 50_000_000
_TRIMMED = 0.1
_SCOUT_SLOTS = 8


class Fold(NamedTuple):
    detector: Detector
    known: np.ndarray
    """Positions in the training data that the detector was given."""
    scored: np.ndarray
    """Positions in the scored data that it is to score."""


def fit_normal(items: Items, rows: np.ndarray, config: AnomalyConfig, progress: Progress = SILENT) -> Detector:
    """Train on four fifths of these normal items, and keep the scores of the rest for the threshold."""
    held_out, *rest = _deal(items, rows, 5, config.seed)
    detector = _train(items, np.concatenate(rest), config, progress)
    enough = max(20_000, int(100 / config.rate))
    return replace(detector, normal_scores=detector.score(items, held_out[:enough]))


def cross_fit(
    items: Items, config: AnomalyConfig, seconds: dict[str, float], progress: Progress = SILENT
) -> tuple[list[Fold], np.ndarray]:
    """Score each third of the items with a detector trained on the other two. Returns the folds and all scores."""
    parts = _deal(items, np.arange(len(items)), FOLDS, config.seed)
    folds, scores = [], np.empty(len(items), np.float32)
    for index, part in enumerate(parts):
        stage = progress.part(index / FOLDS, (index + 1) / FOLDS)
        # Three sets of losses on one live chart would read as one ragged curve.
        stage = replace(stage, on_point=SILENT.on_point) if index else stage
        known = np.concatenate(parts[:index] + parts[index + 1 :])
        own = config.model_copy(update={"seed": derive(config.seed, index)})
        with timed(seconds, "fit"):
            learning = stage.part(0, 0.6, f"Learning what is normal ({index + 1} of {FOLDS})")
            detector = _train(items, _trim(items, known, own), own, learning, mixed=True)
        with timed(seconds, "score"):
            scores[np.sort(part)] = detector.score(items, np.sort(part), stage.part(0.6, 1, "Scoring"))
        folds.append(Fold(detector, known, np.sort(part)))
    normal_scores = without_outliers(scores[np.concatenate(parts)])[:100_000]
    return [fold._replace(detector=replace(fold.detector, normal_scores=normal_scores)) for fold in folds], scores


def _deal(items: Items, rows: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
    """The rows, shuffled and dealt into `count` parts. Related images stay together."""
    if len(rows) < FEWEST_ITEMS:
        found = limits.count(len(rows), "row" if isinstance(items, Table) else "image")
        raise InputError(f"{items.name} has {found} to learn from, and at least {FEWEST_ITEMS} are needed.")
    generator = np.random.default_rng(seed)
    rows = generator.permutation(rows)
    turns = np.arange(len(rows))
    if isinstance(items, Dataset) and items.groups is not None:
        distinct, groups = np.unique(items.groups[rows], return_inverse=True)
        turns = generator.permutation(len(distinct))[groups] if len(distinct) >= FEWEST_ITEMS else turns
    return [rows[turns % count == part] for part in range(count)]


def _trim(items: Items, rows: np.ndarray, config: AnomalyConfig) -> np.ndarray:
    """Drop the strangest tenth, so that anomalies are not remembered as normal.

    They are found by a scout whose memory is so small that it seldom holds one.
    """
    rows = _sample(items, rows, config.seed)
    steps = 1 if isinstance(items, Table) else 60
    scout = AnomalyConfig(seed=config.seed, device=config.device, slots=_SCOUT_SLOTS, steps=steps, adversarial=False)
    scores = _train(items, rows, scout, SILENT, mixed=True).score(items, rows)
    kept = rows[scores <= np.quantile(scores, 1 - _TRIMMED)]
    return kept if isinstance(items, Dataset) or Encoding.fit(items, kept).varies else rows


def _sample(items: Items, rows: np.ndarray, seed: int) -> np.ndarray:
    """As many rows as training can use, in random order."""
    size = len(items.features) if isinstance(items, Table) else math.prod(items.shape)
    return np.random.default_rng(seed).permutation(rows)[: min(_MOST_TRAINING, _MOST_TRAINING_VALUES // max(size, 1))]


def _train(items: Items, rows: np.ndarray, config: AnomalyConfig, progress: Progress, mixed: bool = False) -> Detector:
    rows, device = _sample(items, rows, config.seed), choose_device(config.device)
    encoding = Encoding.fit(items, rows) if isinstance(items, Table) else None
    if encoding and not encoding.varies:
        raise InputError(f"No number or category varies in the training rows of {items.name}: nothing can be learnt.")
    x = inputs_of(items, rows, encoding).to(device)
    with borrowed_global_seed(derive(config.seed)), torch.enable_grad():
        network = build_network(choose_hyperparameters(config, tuple(x.shape[1:]), len(x), mixed)).to(device)
        if isinstance(network, DenseMemAAE):
            network.views.fit(x)
        if not network.hyper.paper:
            x = _start_memory(network, x)
        curves = train(network, x, progress)
    with torch.no_grad():
        usual = measure_usual(network, x[:512])
    return Detector(network, encoding, usual, curves, config.rate, np.empty(0, np.float32))


@torch.no_grad()
def _start_memory(network: DenseMemAAE | ConvMemAAE, x: Tensor) -> Tensor:
    """Fill the slots from the data, and return the data with any gaps filled from the slots."""
    if isinstance(network, ConvMemAAE):
        network.remember(x[: 4 * network.hyper.batch_size])
        return x
    some = slice(20 * network.hyper.slots)
    network.remember(x[some])
    if x.isnan().any():
        x = fill_gaps(network, x)
        network.remember(x[some])
    return x
