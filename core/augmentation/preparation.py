"""From the user's data to an experiment, or to one message that says why there can be none."""

from dataclasses import replace

import numpy as np

from core.augmentation.config import AugmentConfig
from core.augmentation.experiment import Experiment
from core.augmentation.folds import assign_folds, kinds_of
from core.augmentation.labels import IGNORED, plant_wrong_labels
from core.base.devices import choose_device
from core.base.errors import InputError
from core.base.seeds import derive
from core.data.dataset import Dataset
from core.data.load import Source, has_parts, load_data
from core.data.options import DataOptions

SMALLEST_SIDE, LARGEST_SIDE, CPU_SIDE = 16, 512, 96
FEWEST_IMAGES = 25
MOST_LABEL_VALUES = 2**29
TEST_FOLDS = 5


def read(
    source: Source, test: "Source | None", options: DataOptions, config: AugmentConfig, limit: int | None
) -> tuple[Dataset, Dataset | None]:
    """The images to learn from, and the test set if there is a separate one."""
    roomy = options.image_size or choose_device(config.device).type == "cuda" or config.network != "small"
    data = load_data(source, options, part="train", max_side=LARGEST_SIDE if roomy else CPU_SIDE, limit=limit)
    if not data.is_images:
        raise InputError(f"{data.name} is a table. Augmentation needs images with labels or masks.")
    if test is None and not has_parts(source, options):
        return data, None
    return data, load_data(source if test is None else test, options, part="test", shape=data.shape, limit=limit)


def prepare(data: Dataset, test: Dataset | None, config: AugmentConfig) -> Experiment:
    segments = data.masks is not None if config.task == "auto" else config.task == "segmentation"
    _check_settings(data, config, segments)
    labels, class_names = _joint_labels([data] if test is None else [data, test], segments)
    if segments and labels.size * len(class_names) > MOST_LABEL_VALUES:
        raise InputError("The soft labels of these masks would not fit in memory. Lower --image-size or --limit.")
    images, groups = data.x, data.groups
    if test is None:
        held_out = assign_folds(kinds_of(labels), groups, TEST_FOLDS, derive(config.seed, 0)) == 0
    else:
        held_out = np.arange(len(labels)) >= len(data)
        images, groups = _joint_images(data, test), _joint_groups(data, test)
    training = np.flatnonzero(~held_out)
    given = labels
    if config.label_noise:
        given = plant_wrong_labels(labels, training, config.label_noise, len(class_names), derive(config.seed, 1))
    some = replace(data, x=images[training[:: len(training) // 512 + 1]]).tensor()
    return Experiment(
        config=config,
        images=images,
        labels=given,
        planted=(given != labels).reshape(len(labels), -1).any(1),
        groups=groups,
        own=len(data),
        training=training,
        testing=np.flatnonzero(held_out),
        class_names=class_names,
        mean=tuple(some.numpy().mean((0, 2, 3), dtype=np.float64).tolist()),
        std=tuple(np.maximum(some.numpy().std((0, 2, 3), dtype=np.float64), 0.01).tolist()),
    )


def _check_settings(data: Dataset, config: AugmentConfig, segments: bool) -> None:
    height, width = data.shape[1:]
    if min(height, width) < SMALLEST_SIDE or max(height, width) > LARGEST_SIDE:
        raise InputError(
            f"The images are {width} × {height} pixels, and each side must be from {SMALLEST_SIDE} to {LARGEST_SIDE}. "
            "Set --image-size."
        )
    if len(data) < FEWEST_IMAGES:
        raise InputError(f"{data.name} has {len(data)} images, and training needs at least {FEWEST_IMAGES}.")
    if config.network == ("se-resnet-50" if segments else "deeplabv3+"):
        raise InputError(f"{config.network} is not a network for {'segmentation' if segments else 'classification'}.")
    if segments and config.label_noise:
        raise InputError("Wrong labels can be planted only for classification, and this data has masks.")


def _joint_labels(parts: list[Dataset], segments: bool) -> tuple[np.ndarray, tuple[str, ...]]:
    """All parts' labels, matched by name and numbered as in the first."""
    numbers: dict[str, int] = {}
    joined = []
    for part in parts:
        labels, names = (part.masks, part.mask_names) if segments else (part.y, part.class_names)
        if labels is None:
            raise InputError(f"{part.name} has no {'masks' if segments else 'labels or masks'} to learn or test with.")
        present = np.flatnonzero(np.bincount(labels[labels != IGNORED] if segments else labels))
        if part is parts[0] and len(present) < 2:
            raise InputError(f"All of {part.name} has the same label, so there is nothing to learn.")
        names = names or tuple(str(number) for number in range(present.max(initial=0) + 1))
        if part is not parts[0] and not numbers.keys() & {names[number] for number in present}:
            raise InputError(f"{part.name} has none of the classes of {parts[0].name}.")
        renumber = np.arange(max(len(names), IGNORED + 1), dtype=labels.dtype)
        renumber[: len(names)] = [numbers.setdefault(name, len(numbers)) for name in names]
        joined.append(renumber[labels])
    return np.concatenate(joined), tuple(numbers)


def _joint_images(data: Dataset, test: Dataset) -> np.ndarray:
    same_type = data.x.dtype == test.x.dtype
    return np.concatenate([part.x if same_type else part.tensor().numpy() for part in (data, test)])


def _joint_groups(data: Dataset, test: Dataset) -> np.ndarray | None:
    if data.groups is None and test.groups is None:
        return None
    return np.concatenate([np.arange(len(part)) if part.groups is None else part.groups for part in (data, test)])
