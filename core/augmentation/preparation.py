"""From the user's data to an experiment, or to one message that says why there can be none."""

from dataclasses import replace

import numpy as np

from core.augmentation.config import AugmentConfig
from core.augmentation.experiment import Experiment
from core.augmentation.labels import IGNORED, kinds_of, plant_wrong_labels
from core.augmentation.needs import LARGEST_SIDE, needs_of
from core.augmentation.starting_points import from_scratch
from core.base.devices import choose_device
from core.base.errors import InputError
from core.base.seeds import derive
from core.data.dataset import Dataset
from core.data.identity import copies_in, name_copies, related
from core.data.images.levels import as_floats
from core.data.labels import numbered_names
from core.data.needs import Needs
from core.data.sources import find, has_parts, is_table
from core.data.splits import assign_folds
from core.data.together import Input, read_datasets

SMALLEST_SIDE = 16
"""The generator halves an image four times."""
FEWEST_IMAGES = 25
"""Five for each fold."""
MOST_LABEL_VALUES = 2**29
"""2 GB as float32."""
TEST_FOLDS = 5


def locate_sets(data: Input, test: Input | None) -> tuple[Input, Input | None]:
    """Without a test set, the data's own test part is one."""
    found = find(data.source, data.options)
    if is_table(found):
        raise InputError(f"{found.name} is a table. Augmentation needs images with labels or masks.")
    data = replace(data, source=found)
    if test is None and has_parts(found, data.options):
        test = replace(data, part="test")
    return data, test


def read(
    data: Input, test: Input | None, config: AugmentConfig, needs: Needs | None = None
) -> tuple[Dataset, Dataset | None]:
    """The images to learn from, and the test set if there is a separate one."""
    data, test = locate_sets(data, test)
    needs = needs or needs_of(config, on_gpu=choose_device(config.device).type == "cuda")
    if test is None:
        return read_datasets([data], needs)[0], None
    own, separate = read_datasets([data, test], needs)
    return own, without_copies(separate, own)


def without_copies(test: Dataset, training: Dataset) -> Dataset:
    """A test on images that were trained on measures memory."""
    copies = copies_in(test, training)
    if copies.all():
        raise InputError(f"Every test image of {test.name} is also among the training images. Give other ones.")
    if not copies.any():
        return test
    return test.take(~copies).noting(
        f"Left out of the test, as copies of training images: {name_copies(test, copies)}."
    )


def prepare(data: Dataset, test: Dataset | None, config: AugmentConfig) -> Experiment:
    """With a network from scratch, which `set_up` may replace."""
    segments = data.masks is not None if config.task == "auto" else config.task == "segmentation"
    _check_settings(data, config, segments)
    labels, class_names = _joint_labels([data] if test is None else [data, test], segments)
    if segments and labels.size * len(class_names) > MOST_LABEL_VALUES:
        raise InputError("The soft labels of these masks would not fit in memory. Lower --image-size or --limit.")
    images, groups = data.x, related(data)
    if test is None:
        held_out = assign_folds(groups, TEST_FOLDS, derive(config.seed, 0), kinds_of(labels)) == 0
    else:
        held_out = np.arange(len(labels)) >= len(data)
        images, groups = _joint_images(data, test), np.concatenate([groups, len(data) + related(test)])
    training = np.flatnonzero(~held_out)
    given = labels
    if config.label_noise:
        given = plant_wrong_labels(labels, training, config.label_noise, len(class_names), derive(config.seed, 1))
    some = replace(data, x=images[training[:: len(training) // 512 + 1]])
    return Experiment(
        config=config,
        images=images,
        labels=given,
        planted=(given != labels).reshape(len(labels), -1).any(1),
        groups=groups if len(np.unique(groups)) < len(groups) else None,
        own=len(data),
        training=training,
        testing=np.flatnonzero(held_out),
        learner=from_scratch(some, class_names, config, segments),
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
    if segments and config.hardens:
        raise InputError("Only classifiers can be hardened, and this data has masks. Add --task classification.")


def _joint_labels(parts: list[Dataset], segments: bool) -> tuple[np.ndarray, tuple[str, ...]]:
    """All parts' labels in a row, and the names of their classes."""
    joined, present = [], []
    for part in parts:
        labels = part.masks if segments else part.y
        if labels is None:
            raise InputError(f"{part.name} has no {'masks' if segments else 'labels or masks'} to learn or test with.")
        joined.append(labels)
        present.append(set(np.flatnonzero(np.bincount(labels[labels != IGNORED] if segments else labels))))
    if len(present[0]) < 2:
        raise InputError(f"All of {parts[0].name} has the same label, so there is nothing to learn.")
    if not present[0] & present[-1]:
        raise InputError(f"{parts[-1].name} has none of the classes of {parts[0].name}.")
    names = parts[0].mask_names if segments else parts[0].class_names
    count = int(max(present[0] | present[-1])) + 1
    return np.concatenate(joined), (*names, *numbered_names(count)[len(names) :])


def _joint_images(data: Dataset, test: Dataset) -> np.ndarray:
    same_type = data.x.dtype == test.x.dtype
    return np.concatenate([part.x if same_type else as_floats(part.x) for part in (data, test)])
