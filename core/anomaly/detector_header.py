"""What a detector's file says beside its weights. Nothing here imports PyTorch, so that a preview can read it."""

import json
from pathlib import Path

import safetensors
from pydantic import BaseModel, Field

from core.anomaly.encoding import Encoding
from core.anomaly.faults import NO_RULES, CellRules
from core.anomaly.hyperparameters import Hyperparameters
from core.base.formats import FORMATS, opening_stored, require_known_format
from core.base.settings import Settings
from core.data.reading import UNSETTLED, ColumnReading, Reading

METADATA_KEY = "netassay-detector"
LARGEST_SIDE = 1024
"""Of a square photograph, as the encoder is shown it. Its time grows with the fourth power of the side."""


class FeatureSource(Settings):
    """Which features a detector for photographs learnt from."""

    encoder: str
    """A timm name, or the last part of a folder's path."""
    is_folder: bool
    digest: str
    """SHA-256 of the encoder's weights."""
    pixels: int = Field(ge=1, le=LARGEST_SIDE**2)
    """About how many the encoder is shown of each image."""


class Header(BaseModel):
    format: int = FORMATS["detector"]
    recipe: Hyperparameters
    encoding: Encoding | None
    false_alarm_rate: float
    curves: dict[str, list[float]]
    reading: Reading = UNSETTLED
    rules: CellRules = NO_RULES
    chosen_threshold: float | None = None
    features: FeatureSource | None = None


def damaged(path: Path) -> str:
    return f"{path.name} is damaged, or is not a detector saved by netassay."


def read_header(path: Path) -> Header:
    with opening_stored(damaged(path)):
        with safetensors.safe_open(path, "numpy") as stored:
            fields = json.loads(stored.metadata()[METADATA_KEY])
        require_known_format("detector", fields["format"], path.name)
        header = Header.model_validate(fields)
        return header.model_copy(update={"reading": _reading_of_format_1(header)}) if header.format == 1 else header


def _reading_of_format_1(header: Header) -> Reading:
    """Format 1 has no Reading. Its detectors read times in UTC, and 16-bit pixels with 65,535 as white."""
    if header.encoding is None:
        channels, height, width = header.recipe.shape
        return Reading(image_shape=(channels, height, width), pixel_ranges={"deep": (0, 65535)})
    columns = [
        ColumnReading(name=coding.name, kind=coding.kind, categories=coding.categories, utc_offset=0)
        for coding in header.encoding.codings
    ]
    return Reading(columns=tuple(columns))
