"""When each row was recorded, so that scores can be shown along time."""

import numpy as np

from core.anomaly.detector import Items
from core.anomaly.result import Timeline
from core.data.tables.table import DAY, Column, Table


def timeline_column(items: Items) -> Column | None:
    """The first column of dates that differ. A time of day alone places a row nowhere."""
    for column in items.features if isinstance(items, Table) else ():
        if column.kind == "date" and not column.constant and (np.abs(column.values) > DAY).any():
            return column
    return None


def timeline_of(items: Items) -> Timeline | None:
    column = timeline_column(items)
    return Timeline(column=column.name, seconds=column.values) if column else None
