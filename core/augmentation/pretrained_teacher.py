"""The pretrained encoder's features of every image, and the teacher that stands on them."""

import math
from dataclasses import replace
from time import perf_counter

import numpy as np
import torch

from core.augmentation.experiment import Experiment, weights_of
from core.augmentation.labels import Teaching
from core.base.progress import Progress
from core.base.records import Array, Record
from core.models.pretrained.encoder import Encoder
from core.models.pretrained.names import is_photographs
from core.training.heads import out_of_fold
from core.training.linear_head import fit_linear_head


class Features(Record):
    values: Array
    seconds: float


class PretrainedTeacher(Record):
    weights: dict[str, Array]
    """Of a head on the encoder, fitted to the corrected labels of all training images."""
    out_of_fold: Array
    probabilities: Array
    """(N, K) for the user's images: from heads that never saw the image, and from that head."""
    seconds: float

    def teaching(self, experiment: Experiment, encoder_seconds: float) -> Teaching:
        given, seconds = experiment.labels[: experiment.own], self.seconds + encoder_seconds
        found = _teaching(experiment, given, self.out_of_fold, experiment.training)
        return replace(found, ensemble=self.probabilities, seconds=seconds, head=self.weights)


def _teaching(experiment: Experiment, given: np.ndarray, unseen: np.ndarray, training: np.ndarray) -> Teaching:
    """The cheap teacher of thumbnails errs too often for its runner-up to be what a person would see."""
    is_strong = experiment.is_frozen or is_photographs(experiment.shape)
    return Teaching(given, unseen, unseen, training, is_pretrained=True, sees_as_people=is_strong)


@torch.no_grad()
def compute_features(experiment: Experiment, encoder: Encoder, progress: Progress) -> Features:
    """Those of whole photographs are cached on disk. A thumbnail's take less time to compute than to look up."""
    assert experiment.pretrained
    start, trunk = perf_counter(), experiment.pretrained.trunk
    if is_photographs(experiment.shape) and not trunk.dense:
        return Features(
            values=encoder.describe(experiment.images, trunk.size, progress), seconds=perf_counter() - start
        )
    shape = (len(experiment.images), *experiment.pretrained.features)
    values, together = (
        np.empty(shape, np.float16 if trunk.dense else np.float32),
        max(8, 2**18 // math.prod(trunk.size)),
    )
    for first in range(0, len(values), together):
        progress(first / len(values))
        positions = np.arange(first, min(first + together, len(values)))
        values[positions] = trunk.quickly(experiment.tensor(positions)).cpu().numpy()
    return Features(values=values, seconds=perf_counter() - start)


def fit_pretrained_teacher(experiment: Experiment, seed: int, progress: Progress) -> PretrainedTeacher:
    assert experiment.features is not None and experiment.pretrained
    progress(0)
    start, training = perf_counter(), experiment.training
    features, given = experiment.features[training], experiment.labels[training]
    groups = None if experiment.groups is None else experiment.groups[training]
    unseen = out_of_fold(features, given, experiment.classes, groups, seed)
    corrected = _teaching(experiment, given, unseen, np.arange(len(given))).corrected
    head = fit_linear_head(features, corrected)
    with torch.no_grad():
        probabilities = head(torch.tensor(experiment.features[: experiment.own])).softmax(1).numpy()
    everyone = probabilities.copy()
    everyone[training] = unseen
    return PretrainedTeacher(
        weights=weights_of(experiment.pretrained.top_of(head)),
        out_of_fold=everyone,
        probabilities=probabilities,
        seconds=perf_counter() - start,
    )
