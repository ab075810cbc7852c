"""How hard each example is for models that never saw it. Nothing here knows which examples are private."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from core.base.devices import choose_device
from core.base.progress import Progress
from core.base.records import Array, Record
from core.base.result import fingerprint
from core.base.seeds import derive
from core.ownership.config import OwnershipConfig
from core.ownership.learners import designs, learn, margins
from core.ownership.pool import Pool
from core.runs.spread import Spread

FOLDS = 4
EPOCHS = (8, 15)
"""For the main and the plain design."""
RECIPE = 1
"""Raise this when the references change, so that margins kept from earlier runs are not reused."""


class _Task(NamedTuple):
    x: Tensor
    labels: Tensor
    classes: int
    config: OwnershipConfig


class _Margins(Record):
    values: Array


def reference_margins(pool: Pool, config: OwnershipConfig, progress: Progress, spread: Spread) -> np.ndarray:
    """(2, N): each example's margin under each design, from a model trained on the other three folds."""
    task = _Task(pool.small, torch.from_numpy(pool.labels), len(pool.class_names), config)
    key = fingerprint(pool.hashes, pool.labels, np.array([RECIPE, task.classes, config.seed]))[:32]
    pieces = {f"reference-{key}-{design}-{fold}": (design, fold) for design in range(2) for fold in range(FOLDS)}
    found = spread.map(_held_out_margins, task, pieces, _Margins, progress)
    result = np.empty((2, len(pool)), np.float32)
    for name, (design, fold) in pieces.items():
        result[design, _folds(len(pool), design, config) == fold] = found[name].values
    return result


def _folds(size: int, design: int, config: OwnershipConfig) -> np.ndarray:
    return np.random.default_rng(derive(config.seed, design)).permutation(size) % FOLDS


def _held_out_margins(task: _Task, piece: tuple[int, int], progress: Progress) -> _Margins:
    design, fold = piece
    device = choose_device(task.config.device)
    x, labels = task.x.to(device), task.labels.to(device)
    held = torch.from_numpy(_folds(len(x), design, task.config) == fold).to(device)
    plan = designs(x.shape[1:], task.classes)[design]
    model = learn(plan, x[~held], labels[~held], EPOCHS[design], derive(task.config.seed, design, fold), progress)
    return _Margins(values=margins(model.logits(x[held]), labels[held]).cpu().numpy())
