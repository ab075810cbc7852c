"""What anomaly detection asks of the reader. Nothing here imports PyTorch, so that a preview can ask the same."""

from functools import partial

import numpy as np

from core.anomaly.config import AnomalyConfig
from core.anomaly.labels import tells_normal_from_abnormal
from core.data.needs import Needs
from core.data.tables.table import DAY, Column
from core.models.pretrained.names import LARGEST_THUMBNAIL

_PHOTOGRAPH_PIXELS = 512**2
"""A little more than the encoder is shown, since images of other proportions are stretched to one shape."""


def needs_of(config: AnomalyConfig = AnomalyConfig()) -> Needs:
    """The pixel networks get thumbnails: larger images would take them minutes on a CPU."""
    return Needs(
        max_side=LARGEST_THUMBNAIL,
        photograph_pixels=_PHOTOGRAPH_PIXELS if config.wants_features else None,
        masks=False,
        is_label=partial(tells_normal_from_abnormal, normal=config.normal),
        why_unused=why_unused,
    )


def why_unused(column: Column) -> str:
    """Of a date, only the time of day is used, or every later row would be abnormal."""
    moments = column.values[~np.isnan(column.values)] if column.kind == "date" else None
    if moments is None or not len(moments):
        return ""
    is_time_alone = moments.min() >= 0 and moments.max() <= DAY
    if np.ptp(moments % DAY) == 0:
        return "dates without a time of day"
    if np.ptp(moments) < 2 * DAY and not is_time_alone:
        return "less than two days cannot show which hours are usual"
    return ""
