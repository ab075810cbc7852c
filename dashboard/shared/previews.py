"""What a form reads from a user's files. It runs outside the server, so this module imports no Streamlit."""

import math
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from core.base.errors import InputError
from core.data.images.levels import as_bytes
from core.data.load import load_data
from core.data.needs import Needs
from core.data.options import DataOptions
from core.data.reading import Reading
from core.data.sources import find, has_parts, is_table
from core.data.summary import Summary, summarise
from core.data.together import Input
from core.models.options import ModelOptions

if TYPE_CHECKING:
    from core.models.card import ModelCard

_MOST_VALUES = 2**25
"""Enough for the whole test sets of MNIST and CIFAR."""
_PATIENCE_SECONDS = 3


def read_summaries(inputs: tuple[Input, ...], needs: Needs, readings: tuple[Reading, ...]) -> list[Summary]:
    for reading in readings[:-1]:
        with suppress(InputError):
            return summarise(inputs, needs, reading, quick=True)
    return summarise(inputs, needs, readings[-1], quick=True)


def form_of(source: str, encoding: str | None) -> tuple[bool, bool]:
    """Whether a source is a table, and whether it has parts."""
    found = find(source, DataOptions(encoding=encoding))
    return is_table(found), has_parts(found)


def read_photograph(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """Its middle, as bytes (C, H, W)."""
    return as_bytes(load_data(path, shape=shape, crop=1.0, limit=1).x[0])


def read_card(source: str, options_json: str, data: tuple[str, str] | None) -> "tuple[ModelCard, np.ndarray | None]":
    """The card, and the images (N, H, W, C) of its predictions."""
    from core.models.card import model_card
    from core.models.load import load_model
    from core.models.pairing import load_pair, match_data, read_for

    options = ModelOptions.model_validate_json(options_json)
    if data is None:
        return model_card(load_model(source, options)), None
    data_options = DataOptions.model_validate_json(data[1])
    model, _ = load_pair(source, data[0], options, data_options, part="test", limit=1)
    examples = read_for(model, data[0], data_options, "test", _MOST_VALUES // math.prod(model.input_shape))
    card = model_card(model, match_data(model, examples), _PATIENCE_SECONDS)
    shown = examples.take(slice(len(card.predictions)))
    return card, shown.tensor().permute(0, 2, 3, 1).numpy() if shown.is_images and shown.shape[0] in (1, 3) else None


def read_class_names(source: str, options: str, data: str, data_options: str) -> tuple[str, ...]:
    from core.models.pairing import load_pair

    parsed = ModelOptions.model_validate_json(options), DataOptions.model_validate_json(data_options)
    return load_pair(source, data, *parsed, part="test", limit=1)[0].class_names
