"""The recipes under comparison. Each is a way to turn a batch of images into inputs and soft labels."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from core.augmentation import labels, regions
from core.augmentation.config import USES_TEACHERS, Arm
from core.augmentation.experiment import Experiment
from core.augmentation.fitting import Augment
from core.augmentation.labels import Teaching
from core.augmentation.patches import TrainedGenerator, draw_bank
from core.augmentation.planning import uses_views
from core.augmentation.transform import PatchesAndLabels
from core.base.seeds import derive

CUTOUT_SIZE = 1 / 4
"""Of the image's side: the size of the paper's own patch."""
CUTMIX_CHANCE = 0.5
"""The chance of a batch being mixed, as CutMix's authors train on CIFAR-100."""


@dataclass(frozen=True)
class Trial:
    """One student to train. All arms of a repeat share the seed: the same first weights, the same order of images."""

    arm: Arm
    repeat: int
    seed: int
    mask_size: float
    epochs: int
    teaching: Teaching | None = None
    generator: TrainedGenerator | None = None


def soft_labels(experiment: Experiment, trial: Trial) -> np.ndarray:
    config, teaching = experiment.config, trial.teaching
    if teaching is None or trial.arm not in USES_TEACHERS:
        return labels.one_hot(experiment.labels[: experiment.own], experiment.classes)
    if trial.arm == "best":
        return teaching.improved(config.temperature)
    weight = config.teacher_weight
    weights = labels.beta_weights(weight, experiment.own, derive(trial.seed, 2)) if config.random_weights else weight
    return teaching.fused(weights, config.temperature)


def transform_of(experiment: Experiment, trial: Trial) -> PatchesAndLabels:
    """The part of an arm that is made ahead: its labels, and its generated patches if it has any."""
    config, patches, corners = experiment.config, None, None
    generated, real = 1.0 if trial.generator else 0.0, 0.0
    if trial.arm == "best":
        generated, real = config.generated_share, experiment.real_share
    if generated and trial.generator:
        side = regions.square_side(trial.mask_size, experiment.shape)
        generator, views = trial.generator.restore(experiment), round(generated * trial.epochs)
        if uses_views(experiment, trial.arm):
            views = 1
        patches, corners = draw_bank(experiment, generator, side, views, derive(trial.seed, 3))
    targets = soft_labels(experiment, trial)
    if experiment.segments:
        # In steps of 1/256, a pixel's labels compress to a small part of their size.
        targets = (targets * 256).round() / 256
    transform = PatchesAndLabels(targets, patches, corners, generated, real, experiment.shape)
    return transform.to(experiment.device)


def augment_of(experiment: Experiment, trial: Trial) -> Augment:
    transform = transform_of(experiment, trial)
    grey = torch.tensor(experiment.mean_colour, device=experiment.device).view(-1, 1, 1)
    black = torch.zeros_like(grey)

    def augment(images: Tensor, positions: Tensor) -> regions.Batch:
        images, targets = transform(images, positions)
        match trial.arm:
            case "dropout":
                return regions.drop(images, regions.square_side(trial.mask_size, images.shape), black), targets
            case "cutout":
                return regions.drop(images, regions.square_side(CUTOUT_SIZE, images.shape), grey), targets
            case "cutmix" | "cutmix-long" if float(torch.rand(())) < CUTMIX_CHANCE:
                return regions.cutmix(images, targets)
            case "mixup":
                return regions.mixup(images, targets)
        return images, targets

    return augment
