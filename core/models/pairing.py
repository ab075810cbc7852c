"""A model and data, checked against and matched to each other."""

from dataclasses import replace
from uuid import uuid4

import numpy as np
import torch

from core.data.dataset import Dataset
from core.data.image_sources import image_shape
from core.data.needs import TO_CLASSIFY, Needs
from core.data.options import AS_FOUND, DataOptions, Part
from core.data.reading import UNSETTLED, Reading
from core.data.sources import Source, find, is_table
from core.data.together import Input, read_datasets
from core.models.check import check_preprocessing, examples_to_check, guess_preprocessing, is_clear_gain, near_chance
from core.models.classifier import Classifier
from core.models.labels import match_labels, name_classes, reordered_classes
from core.models.load import ModelSource, load_model
from core.models.options import AS_SAVED, ModelOptions
from core.models.shapes import Shape, spell

_LARGEST_SIDE = 1024
_PHOTOGRAPH_SIDE = 224
"""ImageNet's."""
_GOOD_ACCURACY = 0.9
"""Above this no other size is tried, which saves passes at that size. A round figure."""


def load_pair(
    model_source: ModelSource,
    data_source: Source,
    model_options: ModelOptions = AS_SAVED,
    data_options: DataOptions = AS_FOUND,
    *,
    part: Part | None = None,
    limit: int | None = None,
) -> tuple[Classifier, Dataset]:
    """The model, and the data in the shape that it takes and with its class numbers.

    With labels, the model's preprocessing is checked, on the same examples whatever the `limit`. What was found is in
    `model.notes`, and `model.warning` is set if the model scores near chance. A pair that this returned stays as it is.
    """
    found = find(data_source, data_options)
    # A table is typed once, and its rows then serve for the check and for the answer.
    rows = _read(found, data_options, part, TO_CLASSIFY, UNSETTLED) if is_table(found) else None
    data_shape = _usable(image_shape(found, data_options, part, limit=1)) if rows is None else rows.shape
    model = load_model(model_source, model_options, data_shape=data_shape)
    if rows is not None:
        found = _read(found, data_options, part, TO_CLASSIFY, model.reading) if model.reading.columns else rows

    def read(count: int | None) -> Dataset:
        return read_for(model, found, data_options, part, count)

    if isinstance(found, Dataset) and model.paired_as and model.paired_as == found.paired_as:
        return model, match_data(model, read(limit))
    if read(1).y is None:
        model = guess_preprocessing(model)
    else:
        sample = read(examples_to_check(model.input_shape))
        model, right = _checked(model, sample)
        if model.other_shape and len(right) and right.float().mean() < _GOOD_ACCURACY:
            model = _better_size(model, model_source, sample, model_options)
        if len(right) and not model.warning:
            model = model.replace(preprocessing_known=True)
    model = model.replace(paired_as=uuid4().hex)
    return model, replace(match_data(model, read(limit)), paired_as=model.paired_as)


def read_for(model: Classifier, source: Source, options: DataOptions, part: Part | None, limit: int | None) -> Dataset:
    """Photographs are decoded straight to the model's size, which is quicker and sharper than resizing twice."""
    needs = replace(TO_CLASSIFY, shape=model.input_shape, crop=model.crop_fraction)
    return _read(source, options, part, needs, model.reading, limit)


def _read(
    source: Source, options: DataOptions, part: Part | None, needs: Needs, reading: Reading, limit: int | None = None
) -> Dataset:
    return read_datasets([Input(source, options, part, limit)], needs, reading)[0]


def match_data(model: Classifier, data: Dataset) -> Dataset:
    """The same examples, in the shape that the model takes and with its class numbers. The model is not run."""
    data = read_for(model, data, AS_FOUND, None, None)
    if data.shape != model.input_shape:
        data = replace(data, x=data.tensor().flatten(1).numpy()).noting("Each image was flattened into a row.")
    return match_labels(model, data)


def _usable(shape: Shape) -> Shape:
    """For a network that takes any size, a camera's is never the one that it was trained on."""
    is_photograph = len(shape) == 3 and max(shape[1:]) > _LARGEST_SIDE
    return (shape[0], _PHOTOGRAPH_SIDE, _PHOTOGRAPH_SIDE) if is_photograph else shape


def _checked(model: Classifier, sample: Dataset) -> tuple[Classifier, torch.Tensor]:
    """The model with its preprocessing, class names and warning settled, and which examples it then gets right."""
    model, order_is_guessed = name_classes(model, sample)
    sample = sample.take(np.random.default_rng(0).permutation(len(sample)))
    matched = match_data(model, sample)
    if matched.y is None:
        return guess_preprocessing(model), torch.empty(0)
    y = torch.tensor(matched.y)
    model, predicted = check_preprocessing(model, matched.tensor(), y)
    reordered = reordered_classes(model, predicted.numpy(), matched.y) if order_is_guessed else None
    if reordered is not None:
        y = torch.tensor(match_data(reordered, sample).y)
        model, predicted = check_preprocessing(reordered, matched.tensor(), y)
    return model.replace(warning=near_chance(model, predicted, y)), predicted == y


def _better_size(model: Classifier, source: ModelSource, sample: Dataset, options: ModelOptions) -> Classifier:
    """Small images are often enlarged to fine-tune a published network, which leaves no trace in its weights."""
    assert model.other_shape is not None
    larger = load_model(source, options.model_copy(update={"input_shape": model.other_shape}))
    few = sample.limited(examples_to_check(model.other_shape))
    (_, before), (larger, after) = _checked(model, few), _checked(larger, few)
    if not is_clear_gain(before, after):
        return model
    return larger.noting(
        f"The model is clearly more accurate on images of {spell(larger.input_shape)}, so those are used."
    )
