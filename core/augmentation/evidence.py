"""The pictures and labels that a result keeps, so that its page needs neither the data nor PyTorch."""

import itertools
import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from core.augmentation.config import Arm
from core.augmentation.experiment import Experiment
from core.augmentation.gan import resize
from core.augmentation.labels import Teaching, class_similarity, kinds_of
from core.augmentation.patches import TrainedGenerator
from core.augmentation.regions import paste, square_side
from core.augmentation.result import LabelEvidence, PatchEvidence, Predictions
from core.data.dataset import Dataset
from core.data.images.levels import as_bytes

# Round sizes that keep a result small. They change what is shown, and no score.
SAMPLES, MASK_ROWS, LABEL_BYTES = 6, 12, 2**25
SIZES, CENTRES = [0.125, 0.25, 0.375, 0.5], [0.1, 0.3, 0.5, 0.7, 0.9]
PICTURE_SIDE, DRAWING_SIDE = 128, 24
MOST_COVERING_SECONDS = 0.005
"""Of a pass. A slower network's heat maps have 4 × 4 places instead of 8 × 8."""


def _step(experiment: Experiment) -> int:
    return math.ceil(max(experiment.shape[1:]) / PICTURE_SIDE)


def _pictures(experiment: Experiment, positions: np.ndarray) -> np.ndarray:
    batches = map(experiment.tensor, experiment.chunks(positions))
    return np.concatenate([as_bytes(functional.avg_pool2d(x, _step(experiment), ceil_mode=True)) for x in batches])


def _thinned(experiment: Experiment, values: np.ndarray) -> np.ndarray:
    """Values a pixel, at the size of `_pictures`. Values an image are left as they are."""
    return values[..., :: _step(experiment), :: _step(experiment)] if values.ndim > 2 else values


def _varied(experiment: Experiment) -> np.ndarray:
    """A few test images, taken from each kind in turn. Empty masks, and a group's later images, come last."""
    kinds = kinds_of(experiment.labels[experiment.testing])
    groups = experiment.testing if experiment.groups is None else experiment.groups[experiment.testing]
    order = np.lexsort((_turns(kinds), _turns(groups), experiment.segments & (kinds == 0)))
    return experiment.testing[order[:SAMPLES]]


def _turns(values: np.ndarray) -> np.ndarray:
    """How many equal values come before each."""
    return pd.Series(values).groupby(values).cumcount().to_numpy()


@torch.no_grad()
def patch_evidence(experiment: Experiment, generators: list[TrainedGenerator]) -> PatchEvidence:
    positions, first = _varied(experiment), generators[0]
    images, drawings = experiment.tensor(positions), []
    for generator in (first.restore(experiment, epoch) for epoch in sorted(first.snapshots)):
        for size, down, across in itertools.product(SIZES, CENTRES, CENTRES):
            side = square_side(size, images.shape)
            centre = torch.tensor([int(down * images.shape[2]), int(across * images.shape[3])], device=images.device)
            drawn = generator(images, (centre - side // 2).expand(len(images), 2), side)
            drawings.append(as_bytes(resize(drawn, min(DRAWING_SIDE, *generator.size))))
    return PatchEvidence(
        images=_pictures(experiment, positions),
        epochs=sorted(first.snapshots),
        sizes=SIZES,
        centres=CENTRES,
        drawings=np.reshape(drawings, (-1, len(SIZES), len(CENTRES), len(CENTRES), *drawings[0].shape)),
        errors=np.mean([trained.errors for trained in generators], 0).tolist(),
        fill_error=first.fill_error,
    )


def label_evidence(experiment: Experiment, teaching: Teaching, own: Dataset) -> LabelEvidence:
    given, planted, doubt = teaching.given, experiment.planted[: experiment.own], teaching.doubt()
    row_bytes = math.prod(experiment.shape) // _step(experiment) ** 2 + 12 * experiment.classes
    rows = np.argsort(-doubt, kind="stable")[: MASK_ROWS if experiment.segments else LABEL_BYTES // row_bytes]
    counts: dict = {}
    if not experiment.segments:
        counts = {"suspects": int(np.sum(doubt > 0.5)), "similarity": class_similarity(teaching.out_of_fold, given)}
    if planted.any():
        # Slow to import, and only runs with planted labels need it.
        from sklearn.metrics import roc_auc_score

        counts["planted_auroc"] = roc_auc_score(planted[experiment.training], doubt[experiment.training])
        counts |= {"planted_found": int(np.sum(doubt[planted] > 0.5)), "planted_total": int(planted.sum())}
    return LabelEvidence(
        positions=rows if own.positions is None else own.positions[rows],
        names=[own.names[row] for row in rows] if own.names else [],
        images=_pictures(experiment, rows),
        given=_thinned(experiment, given[rows]),
        teacher=_thinned(experiment, teaching.out_of_fold[rows]),
        improved=_thinned(experiment, teaching.improved(experiment.config.temperature)[rows]).astype(np.float16),
        corrected=_thinned(experiment, teaching.corrected[rows]).astype(np.float16),
        guide=_thinned(experiment, teaching.guidance[0][rows]),
        guide_weight=teaching.guidance[1],
        doubt=doubt[rows].astype(np.float32),
        planted=planted[rows],
        checked=experiment.own,
        **counts,
    )


@torch.no_grad()
def predictions(experiment: Experiment, students: Mapping[Arm, nn.Module]) -> Predictions:
    positions = _varied(experiment)
    covered = [] if experiment.segments else [_covered(experiment, image) for image in experiment.tensor(positions)]
    predicted, heat = {}, {}
    for arm, student in students.items():
        probabilities = experiment.predict(student, positions)
        classes = _thinned(experiment, probabilities.argmax(1))
        if experiment.segments:
            predicted[arm], maps = classes.astype(np.uint8), torch.tensor(1 - probabilities[:, 0]).float()
        else:
            predicted[arm] = classes
            maps = torch.stack([_occlusion_map(student(inputs), experiment.shape[1:]) for inputs in covered])
        heat[arm] = _thinned(experiment, as_bytes(maps))
    truth = _thinned(experiment, experiment.labels[positions])
    return Predictions(images=_pictures(experiment, positions), truth=truth, predicted=predicted, heat=heat)


def _covered(experiment: Experiment, image: Tensor) -> Tensor | tuple[Tensor, Tensor]:
    """What a student reads of the image, and of copies with a grey square on each place of a grid."""
    cells = 8 if experiment.learner.pass_seconds <= MOST_COVERING_SECONDS else 4
    side = square_side(1 / 4, image.shape)
    axes = [((torch.arange(cells, device=image.device) + 0.5) * size / cells).long() for size in image.shape[1:]]
    corners = torch.cartesian_prod(*axes) - side // 2
    grey = image.new_tensor(experiment.mean_colour).view(-1, 1, 1).expand(len(corners), -1, side, side)
    images = torch.cat([image[None], paste(image.expand(len(corners), -1, -1, -1), grey, corners)])
    if experiment.is_frozen and experiment.pretrained:
        return experiment.pretrained.trunk.quickly(images), images
    return images


def _occlusion_map(logits: Tensor, size: tuple[int, ...]) -> Tensor:
    """(H, W) in [0, 1]: how far the predicted class's log-odds fall, from the logits (1 + cells², K) of `_covered`."""
    best, cells = logits[0].argmax(), math.isqrt(len(logits) - 1)
    odds = logits[:, best] - logits.index_fill(1, best, -math.inf).logsumexp(1)
    falls = (odds[0] - odds[1:]).clamp_min(0).view(1, 1, cells, cells)
    return functional.interpolate(falls / (falls.max() + 1e-9), size, mode="bilinear")[0, 0]
