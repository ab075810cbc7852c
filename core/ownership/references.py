"""The models that a test trains for comparison: references, which are blind to membership, and two stand-ins."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from core.base.devices import choose_device
from core.base.progress import Progress
from core.base.records import Array, Record
from core.base.result import fingerprint
from core.base.seeds import derive
from core.data.splits import assign_folds
from core.ownership.config import OwnershipConfig
from core.ownership.learners import designs, learn, margins
from core.ownership.pool import Pool
from core.runs.spread import Spread

FOLDS = 4
EPOCHS = (8, 15)
"""For the main and the plain design."""
CACHE_VERSION = 1
"""Raise this when these models change, so that outputs kept from earlier runs are not reused."""


class _Task(NamedTuple):
    x: Tensor
    labels: Tensor
    classes: int
    config: OwnershipConfig


class _Outputs(Record):
    values: Array


def reference_margins(pool: Pool, config: OwnershipConfig, progress: Progress, spread: Spread) -> np.ndarray:
    """(2, N): each example's margin under each design, from a model trained on the other three folds."""
    task, key = _task(pool, config), _key(pool, config)
    pieces = {f"reference-{key}-{design}-{fold}": (design, fold) for design in range(2) for fold in range(FOLDS)}
    found = spread.map(_held_out_margins, task, pieces, _Outputs, progress)
    result = np.empty((2, len(pool)), np.float32)
    for name, (design, fold) in pieces.items():
        result[design, _folds(len(pool), design, config) == fold] = found[name].values
    return result


def stand_in_logits(
    pool: Pool, asked: np.ndarray, config: OwnershipConfig, progress: Progress, spread: Spread
) -> list[np.ndarray]:
    """(n, K) on `asked`, from an honest model trained on the other private examples and a guilty one trained on all."""
    others = ~np.isin(np.arange(len(pool)), asked)
    honest = others & pool.is_private if (others & pool.is_private).sum() > 1 else others
    key = _key(pool, config, pool.is_private, asked)
    pieces = {f"honest-{key}": (honest, asked, 10), f"guilty-{key}": (pool.is_private, asked, 25)}
    return [found.values for found in spread.map(_stand_in, _task(pool, config), pieces, _Outputs, progress).values()]


def _task(pool: Pool, config: OwnershipConfig) -> _Task:
    return _Task(pool.small, torch.from_numpy(pool.labels), len(pool.class_names), config)


def _key(pool: Pool, config: OwnershipConfig, *more: np.ndarray) -> str:
    return fingerprint(pool.hashes, pool.labels, np.array([CACHE_VERSION, len(pool.class_names), config.seed]), *more)[
        :32
    ]


def _stand_in(task: _Task, piece: tuple[np.ndarray, np.ndarray, int], progress: Progress) -> _Outputs:
    trained_on, asked, epochs = piece
    device = choose_device(task.config.device)
    x, labels = task.x[trained_on].to(device), task.labels[trained_on].to(device)
    model = learn(designs(x.shape[1:], task.classes).plain, x, labels, epochs, derive(task.config.seed, 7), progress)
    return _Outputs(values=model.logits(task.x[asked]).numpy())


def _folds(size: int, design: int, config: OwnershipConfig) -> np.ndarray:
    return assign_folds(np.arange(size), FOLDS, derive(config.seed, design))


def _held_out_margins(task: _Task, piece: tuple[int, int], progress: Progress) -> _Outputs:
    design, fold = piece
    device = choose_device(task.config.device)
    x, labels = task.x.to(device), task.labels.to(device)
    held = torch.from_numpy(_folds(len(x), design, task.config) == fold).to(device)
    plan = designs(x.shape[1:], task.classes)[design]
    model = learn(plan, x[~held], labels[~held], EPOCHS[design], derive(task.config.seed, design, fold), progress)
    return _Outputs(values=margins(model.logits(x[held]), labels[held]).cpu().numpy())
