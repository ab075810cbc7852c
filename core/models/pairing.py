"""A model and data, checked against and matched to each other."""

from pathlib import Path
from typing import Literal

from core.data.dataset import Dataset
from core.data.load import load_data
from core.data.options import DataOptions
from core.models.classifier import Classifier
from core.models.load import ModelSource, load_model
from core.models.options import ModelOptions


def load_pair(
    model_source: ModelSource,
    data_source: str | Path | Dataset,
    model_options: ModelOptions = ModelOptions(),
    data_options: DataOptions = DataOptions(),
    *,
    part: Literal["train", "test"] | None = None,
    limit: int | None = None,
) -> tuple[Classifier, Dataset]:
    data = (
        data_source
        if isinstance(data_source, Dataset)
        else load_data(data_source, data_options, part=part, limit=limit)
    )
    return load_model(model_source, model_options, data_shape=data.shape), data.take(slice(limit))
