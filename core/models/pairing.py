"""A model and data, checked against and matched to each other."""

from contextlib import suppress
from dataclasses import replace
from uuid import uuid4

import numpy as np
import torch

from core.base.errors import InputError
from core.data.dataset import Dataset
from core.data.image_sources import image_shape
from core.data.needs import TO_CLASSIFY, Needs
from core.data.options import AS_FOUND, DataOptions, Part
from core.data.reading import UNSETTLED, Reading
from core.data.sources import Found, Source, find, is_table
from core.data.tables.table import Table
from core.data.together import Input, read_datasets, read_items
from core.models.check import (
    check_preprocessing,
    examples_to_check,
    guess_preprocessing,
    is_clear_gain,
    likely_outputs,
    near_chance,
)
from core.models.classifier import Classifier
from core.models.columns import are_rows_for, rows_for
from core.models.labels import (
    assign_outputs,
    is_better_order,
    match_labels,
    name_classes,
    order_is_open,
    swap_warning,
    with_assignment,
)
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
    `model.notes`, and `model.opening` says if the model scores near chance or its preprocessing is a guess.
    A pair that this returned stays as it is.
    """
    found, model_options = find(data_source, data_options), model_options.of(model_source)
    model, found = _loaded(model_source, found, model_options, data_options, part)

    def read(count: int | None) -> Dataset:
        return read_for(model, found, data_options, part, count)

    if isinstance(found, Dataset) and model.paired_as and model.paired_as == found.paired_as:
        return model, match_data(model, read(limit))
    if not model.preprocessing_known:
        model = model.replace(caveat="")
    labelled = read(1).y is not None
    sample = read(examples_to_check(model.input_shape)) if labelled or model.recheck else None
    model = _rechecked(model, sample)
    preprocessing = model.preprocessing
    if sample is None or not labelled:
        model = guess_preprocessing(model)
    else:
        model, right = _checked(model, sample)
        if model.other_shape and len(right) and right.float().mean() < _GOOD_ACCURACY:
            model = _better_size(model, model_source, sample, model_options)
        if len(right) and not model.warning:
            model = model.replace(preprocessing_known=True)
    if model.preprocessing != preprocessing:
        model = _rechecked(model, sample)
    model = model.replace(paired_as=uuid4().hex, recheck=None)
    return model, replace(match_data(model, read(limit)), paired_as=model.paired_as)


def _loaded(
    source: ModelSource, found: Found, options: ModelOptions, data_options: DataOptions, part: Part | None
) -> tuple[Classifier, Found]:
    """The model, and the data to read from. A table is typed once, and its rows serve the check and the answer."""
    if not is_table(found):
        shape = _usable(image_shape(found, data_options, part, limit=1))
        return load_model(source, options, data_shape=shape), found
    try:
        rows = _read(found, data_options, part, TO_CLASSIFY, UNSETTLED)
    except InputError:
        # A pipeline can take a table that has no numbers, or a gap in every row.
        with suppress(InputError):
            if (model := load_model(source, options)).columns:
                return model, found
        raise
    model = load_model(source, options, data_shape=rows.shape)
    return model, read_for(model, found, data_options, part, None) if model.reading.columns or model.columns else rows


def _rechecked(model: Classifier, sample: Dataset | None) -> Classifier:
    if model.recheck is None or sample is None:
        return model
    return model.recheck(model, sample.tensor().reshape(-1, *model.input_shape))


def read_for(model: Classifier, source: Source, options: DataOptions, part: Part | None, limit: int | None) -> Dataset:
    """Photographs are decoded straight to the model's size, which is quicker and sharper than resizing twice."""
    needs = replace(TO_CLASSIFY, shape=model.input_shape, crop=model.crop)
    if not model.columns:
        return _read(source, options, part, needs, model.reading, limit)
    found = find(source, options)
    if isinstance(found, Dataset) and are_rows_for(model.columns, found):
        return found.limited(limit)
    (table,) = read_items([Input(found, options, part)], needs, model.reading) if is_table(found) else (None,)
    if not isinstance(table, Table):
        raise InputError(f"{model.name} takes the rows of a table, but {found.name} holds images.")
    return rows_for(model.columns, table, limit)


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
    assert sample.y is not None
    sample = sample.take(np.random.default_rng(0).permutation(len(sample)))
    is_open, start = order_is_open(model, sample), model
    model = name_classes(model, sample)
    matched = match_data(model, sample)
    x, labels = matched.tensor(), np.asarray(sample.y)
    if matched.y is None:
        found = likely_outputs(model, x, labels)[0] if is_open else None
        if found is None or not found.is_convincing:
            return guess_preprocessing(model), torch.empty(0)
    else:
        y = torch.tensor(matched.y)
        model, predicted = check_preprocessing(model, x, y)
        warning, answers = near_chance(model, predicted, y), predicted.numpy()
        found, answers = likely_outputs(model, x, labels) if warning else (assign_outputs(answers, labels), answers)
        if not is_better_order(found, answers, labels, matched.y):
            return model.replace(warning=warning), predicted == y
        if not is_open:
            return model.replace(warning=swap_warning(found, sample, answers, matched.y)), predicted == y
    model = with_assignment(start, found, sample)
    if (outputs := match_data(model, sample).y) is None:
        return guess_preprocessing(start), torch.empty(0)
    y = torch.tensor(outputs)
    model, predicted = check_preprocessing(model, x, y)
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
