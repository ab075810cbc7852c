"""A model and data, checked against and matched to each other."""

from dataclasses import replace

import numpy as np
import torch

from core.data.dataset import Dataset
from core.data.load import Source, is_table, load_data, load_table
from core.data.options import AS_FOUND, DataOptions, Part
from core.models.check import check_preprocessing, examples_to_check, guess_preprocessing, is_clear_gain, near_chance
from core.models.classifier import Classifier
from core.models.labels import match_labels, name_classes, reorder_classes
from core.models.load import ModelSource, load_model
from core.models.options import AS_SAVED, ModelOptions
from core.models.shapes import Shape, spell

_LARGEST_SIDE = 1024
_PHOTOGRAPH_SIDE = 224
_GOOD_ACCURACY = 0.9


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
    `model.notes`, and `model.warning` is set if the model scores near chance.
    """
    if not isinstance(data_source, Dataset) and is_table(data_source):
        data_source = load_table(data_source, data_options, part=part)

    first = load_data(data_source, data_options, part=part, limit=1)
    model = load_model(model_source, model_options, data_shape=_usable(first.shape))
    if first.y is None:
        guess_preprocessing(model, model_options)
        return model, match_data(model, read_for(model, data_source, data_options, part, limit))
    sample = read_for(model, data_source, data_options, part, examples_to_check(model.input_shape))
    right = _check(model, sample, model_options)
    if model.other_shape and len(right) and right.float().mean() < _GOOD_ACCURACY:
        model = _better_size(model, model_source, sample, model_options)
    model.preprocessing_known |= len(right) > 0 and not model.warning
    return model, match_data(model, read_for(model, data_source, data_options, part, limit))


def read_for(model: Classifier, source: Source, options: DataOptions, part: Part | None, limit: int | None) -> Dataset:
    """Photographs are decoded straight to the model's size, which is quicker and sharper than resizing twice."""
    return load_data(source, options, part=part, shape=model.input_shape, crop=model.crop_fraction, limit=limit)


def match_data(model: Classifier, data: Dataset) -> Dataset:
    """The same examples, in the shape that the model takes and with its class numbers. The model is not run."""
    data = load_data(data, shape=model.input_shape, crop=model.crop_fraction)
    if data.shape != model.input_shape:
        data = replace(data, x=data.tensor().flatten(1).numpy()).noting("Each image was flattened into a row.")
    return match_labels(model, data)


def _usable(shape: Shape) -> Shape:
    """For a network that takes any size, a camera's is never the one that it was trained on."""
    is_photograph = len(shape) == 3 and max(shape[1:]) > _LARGEST_SIDE
    return (shape[0], _PHOTOGRAPH_SIDE, _PHOTOGRAPH_SIDE) if is_photograph else shape


def _check(model: Classifier, sample: Dataset, options: ModelOptions) -> torch.Tensor:
    """Settle the model's preprocessing, class names and warning. Returns which of the examples it then gets right."""
    order_is_guessed = name_classes(model, sample)
    sample = sample.take(np.random.default_rng(0).permutation(len(sample)))
    matched = match_data(model, sample)
    if matched.y is None:
        guess_preprocessing(model, options)
        return torch.empty(0)
    y = torch.tensor(matched.y)
    predicted = check_preprocessing(model, matched.tensor(), y, options)
    if order_is_guessed and reorder_classes(model, predicted.numpy(), matched.y):
        y = torch.tensor(match_data(model, sample).y)
        predicted = check_preprocessing(model, matched.tensor(), y, options)
    model.warning = near_chance(model, predicted, y)
    return predicted == y


def _better_size(model: Classifier, source: ModelSource, sample: Dataset, options: ModelOptions) -> Classifier:
    """Small images are often enlarged to fine-tune a published network, which leaves no trace in its weights."""
    assert model.other_shape is not None
    larger = load_model(source, options.model_copy(update={"input_shape": model.other_shape}))
    few = load_data(sample, limit=examples_to_check(model.other_shape))
    before, after = _check(load_model(model), few, options), _check(larger, few, options)
    if not is_clear_gain(before, after):
        return model
    larger.notes += (
        f"The model is clearly more accurate on images of {spell(larger.input_shape)}, so those are used.",
    )
    return larger
