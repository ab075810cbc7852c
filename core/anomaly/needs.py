"""What anomaly detection asks of the reader. Nothing here imports PyTorch, so that a preview can ask the same."""

from functools import partial

import numpy as np

from core.anomaly.labels import tells_normal_from_abnormal
from core.data.needs import Needs
from core.data.tables.table import DAY, Column

LONGEST_SIDE = 64
"""Two cells of the image network. Larger images would take minutes on a CPU."""


def needs_of(normal: tuple[str, ...] = ()) -> Needs:
    """`normal` are the labels that the user calls normal."""
    is_label = partial(tells_normal_from_abnormal, normal=normal)
    return Needs(max_side=LONGEST_SIDE, masks=False, is_label=is_label, why_unused=why_unused)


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
