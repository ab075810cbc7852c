"""Which column holds the answers. As a feature, it would hand them to the method."""

import re

import numpy as np

from core.data.tables.columns import numbers_as_categories
from core.data.tables.table import Column

_LABEL_NAME = re.compile(r"labels?|(is[ _]?)?(anomaly|outlier|fraud)|class|target|y", re.IGNORECASE)
_MOST_CLASSES = 1000
_FEW_CLASSES = 20


def is_named_as_label(name: str) -> bool:
    return bool(_LABEL_NAME.fullmatch(name))


def as_label(column: Column) -> Column | None:
    """The column as classes, if it is named like a label and could hold some."""
    if not is_named_as_label(column.name):
        return None
    if column.kind == "number" and not np.nansum(column.values % 1):
        if column.name.lower() == "target" and _is_amount(column.values[~np.isnan(column.values)]):
            return None
        column = numbers_as_categories(column, "category")
    # y is also the name of a coordinate.
    most = 2 if column.name.lower() == "y" else _MOST_CLASSES
    if column.kind != "category" or not 0 < len(column.categories) <= most:
        return None
    return column.as_kind("label")


def _is_amount(values: np.ndarray) -> bool:
    """A sales target is whole numbers too, but unlike class numbers they leave gaps, and seldom repeat."""
    distinct = np.unique(values)
    if len(distinct) <= 2:
        return False
    has_gaps = np.ptp(distinct) >= 2 * len(distinct)
    return bool(has_gaps or len(distinct) > max(_FEW_CLASSES, len(values) / 3))
