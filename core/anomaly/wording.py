"""An anomaly run's finding and notes, in plain words."""

import numpy as np

from core.anomaly.detector import Detector, Items
from core.anomaly.needs import why_unused
from core.anomaly.result import AnomalyResult
from core.anomaly.thresholds import Tally, flagged_by_chance, tally
from core.anomaly.timeline import timeline_column
from core.data import limits
from core.data.tables.label_column import as_label
from core.data.tables.table import DAY, Table

WITHOUT_ENCODER = (
    "The pretrained network could not be downloaded, so the photographs were judged by their pixels alone, "
    "which misses small defects."
)


def finding(result: AnomalyResult) -> str:
    return f"{WITHOUT_ENCODER} {_count(result)}" if result.lacks_encoder else _count(result)


def _count(result: AnomalyResult) -> str:
    """How many are flagged, whether chance explains that, and which to look at."""
    flags = result.scores > result.threshold
    count = int(flags.sum())
    start = f"{count:,} of {limits.count(len(flags), result.unit)} {'looks' if count == 1 else 'look'} abnormal"
    found = None if result.labels is None else tally(flags, result.labels)
    if found and (known := found.caught + found.missed):
        advice = _after_a_trial(found)
        return (
            f"{start}. They include {found.caught:,} of the {known:,} known anomalies, "
            f"and {limits.count(found.false_alarms, 'false alarm')}. {advice}"
        )
    if not count:
        return f"{start}."
    clear = min(result.clear_count, count)
    advice = f"{clear:,} {'stands' if clear == 1 else 'stand'} out clearly: start with {_first(result, clear)}."
    if result.mixed:
        if clear == count:
            return f"{start}. {advice}"
        if clear:
            return f"{start}. {advice} The rest only score highest, as some {result.unit}s of any file do."
        return f"{start}, but none stands out clearly: they only score highest, as some {result.unit}s of any file do."
    most = flagged_by_chance(result.normal_scores, result.threshold, len(flags))
    chance = f"up to {most:,} could be false alarms"
    if count > most:
        return (
            f"{start}, more than chance explains ({chance}). {advice if clear else f'Start with {_first(result, 1)}.'}"
        )
    if clear:
        return (
            f"{start}. {advice} The rest are no more than chance explains." if clear < count else f"{start}. {advice}"
        )
    return f"{start}, no more than chance explains ({chance}), and none stands out clearly."


def _after_a_trial(found: Tally) -> str:
    if found.missed:
        return "To catch more, lower the threshold."
    return "For fewer, raise the threshold." if found.false_alarms else "Use the detector on new data."


def _first(result: AnomalyResult, count: int) -> str:
    return ", ".join(item.name for item in result.explanations[: min(count, 3)])


def threshold_note(result: AnomalyResult) -> str:
    unit, rate = result.unit, result.config.rate
    if result.is_threshold_chosen:
        share = np.mean(result.normal_scores > result.threshold)
        return f"The threshold was set by hand to {result.threshold:.3g}. It flags about {share:.1%} of normal {unit}s."
    if result.mixed:
        return (
            f"Each {unit} was scored by a model that had not trained on it. With no {unit}s known to be normal, "
            f"the threshold flags those that stand apart and the highest {rate * 100:g}% of the rest."
        )
    held_out = f"{limits.count(len(result.normal_scores), f'normal {unit}')} kept out of training"
    if rate * (len(result.normal_scores) + 1) < 1:
        return f"The threshold is a rough estimate: {held_out} are too few to measure a rate of {rate * 100:g}%."
    return f"The threshold was set on {held_out}, for a false-alarm rate of {rate * 100:g}%."


def worded(result: AnomalyResult, other_notes: list[str]) -> AnomalyResult:
    """With the finding and the first note that follow from its threshold."""
    return result.model_copy(update={"finding": finding(result), "notes": [threshold_note(result), *other_notes]})


def image_notes(detector: Detector, pixel_auc: float | None) -> list[str]:
    notes = []
    if source := detector.feature_source:
        side = round(source.pixels**0.5)
        notes.append(
            f"Each photograph was judged patch by patch, in its own proportions and as finely as {side} × {side} "
            f"pixels, through a pretrained network ({source.encoder}). "
            "For smaller defects, set a larger --image-size."
        )
    if pixel_auc is not None:
        notes.append(f"Against the masks, the error maps have a pixel AUROC of {pixel_auc:.3f}, where 0.5 is guessing.")
    return notes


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
    faults = int(detector.faults(items, np.arange(len(items))).sum())
    if faults:
        notes.append(
            f"Faulty cells, which flag their rows at any false-alarm rate: {faults:,}. "
            "They hold no readable value, or one never seen before, or are empty in a column that is always filled."
        )
    if gaps := detector.rules.harmless_gaps(used):
        notes.append(f"{limits.count(gaps, 'missing cell')} added nothing to the scores.")
    if timeline_column(items):
        notes.append("Each row is judged by itself. Trends over time are not judged.")
    return notes
