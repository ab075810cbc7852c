"""An anomaly run's finding and notes, in plain words."""

import numpy as np

from core.anomaly.detector import Detector, Items
from core.anomaly.needs import why_unused
from core.anomaly.thresholds import tally
from core.data import limits
from core.data.tables.label_column import as_label
from core.data.tables.table import DAY, Table


def finding(unit: str, flags: np.ndarray, labels: np.ndarray | None, rate: float) -> str:
    count = int(flags.sum())
    start = f"{count:,} of {limits.count(len(flags), unit)} {'looks' if count == 1 else 'look'} abnormal"
    found = None if labels is None else tally(flags, labels)
    if found and (known := found.caught + found.missed):
        return (
            f"{start}. They include {found.caught:,} of the {known:,} known anomalies, "
            f"and {limits.count(found.false_alarms, 'false alarm')}."
        )
    chance = f"About {rate * len(flags):,.0f}" if rate * len(flags) > 0.5 else "Hardly any"
    return f"{start}. {chance} would be flagged even if all were normal, at a false-alarm rate of {rate * 100:g}%."


def threshold_note(unit: str, normal_count: int, rate: float, mixed: bool) -> str:
    if mixed:
        return (
            f"Each {unit} was scored by a model that had not trained on it. With no {unit}s known to be normal, "
            f"the threshold flags the far outliers and the highest {rate * 100:g}% of the rest."
        )
    held_out = f"{limits.count(normal_count, f'normal {unit}')} kept out of training"
    if rate * (normal_count + 1) < 1:
        return f"The threshold is a rough estimate: {held_out} are too few to measure a rate of {rate * 100:g}%."
    return f"The threshold was set on {held_out}, for a false-alarm rate of {rate * 100:g}%."


def column_notes(detector: Detector, items: Items) -> list[str]:
    """What became of a table's columns and gaps."""
    if detector.encoding is None or not isinstance(items, Table):
        return []
    used = detector.encoding.columns_in(items)
    names = {column.name for column in used}
    notes = []
    unused = [column for column in items.features if column.name not in names]
    if reasons := [f"{column.name} ({why_unused(column) or 'absent or empty in training'})" for column in unused]:
        notes.append(f"Not used: {limits.some(reasons)}.")
    for column in used:
        if as_label(column) and not items.label:
            notes.append(f"“{column.name}” is a feature. If it holds the known answers, name it with --label.")
    if clocks := [column.name for column in used if column.kind == "date" and (column.values > DAY).any()]:
        notes.append(f"Of {limits.some(clocks)}, only the time of day was used.")
    if gaps := sum(column.missing for column in used):
        notes.append(f"{limits.count(gaps, 'missing cell')} added nothing to the scores.")
    return notes
