"""Which of these records or images are abnormal?"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from core.anomaly import wording
from core.anomaly.config import AnomalyConfig
from core.anomaly.explanations import explain, with_identifiers
from core.anomaly.exports import write_scored
from core.anomaly.fitting import Fold, cross_fit, fit_normal
from core.anomaly.inputs import Inputs, read_inputs
from core.anomaly.networks import ConvMemAAE
from core.anomaly.photographs import with_photographs
from core.anomaly.pixel_auc import pixel_auc
from core.anomaly.result import DETECTOR_FILE, OWN_NAME, SCORED_FILE, AnomalyResult, Explanation, Ranking
from core.anomaly.timeline import timeline_of
from core.base.devices import device_name, falling_back_to_cpu
from core.base.progress import SILENT, Progress
from core.base.result import timed
from core.data.images.levels import as_bytes
from core.data.options import AS_FOUND, AS_THE_FIRST, DataOptions, SourceOptions
from core.data.sources import Source
from core.data.tables.table import Table
from core.data.together import Input
from core.models.options import AS_SAVED, ModelOptions, require_no_model
from core.runs.spread import LOCAL, Spread

SWEEP = (4, 16, 64, 256, 1024)
# Flagged items are explained, within these bounds, so that a page has some to show at a lower threshold too.
_EXPLAINED = (300, 100_000)
_KEPT_EXPLANATIONS = 2000
_KEPT_IMAGES = (60, 500)
_SHOWN_CODES = 500


@falling_back_to_cpu
def detect_anomalies(
    data: Source,
    test: "Source | None" = None,
    config: AnomalyConfig = AnomalyConfig(),
    progress: Progress = SILENT,
    *,
    data_options: DataOptions = AS_FOUND,
    model_options: ModelOptions = AS_SAVED,
    output: str | Path | None = None,
    spread: Spread = LOCAL,
    test_options: SourceOptions = AS_THE_FIRST,
    detector: str | Path | None = None,
) -> AnomalyResult:
    """Score rows or images, flag the abnormal ones and say why.

    With `test`, or if `data` has train and test parts, learn from `data` as normal and score `test`. With the path of
    a saved `detector`, score `data`. Otherwise `data` may hold anomalies, and no item is scored by a model that trained
    on it. `output` is a folder for the detector and for the scored rows. `test_options` are for `test` alone.
    """
    require_no_model(model_options, "Anomaly detection")
    seconds = {"read": 0.0, "fit": 0.0, "score": 0.0}
    with timed(seconds, "read"):
        scored = None if test is None else Input(test, data_options.overridden(test_options), "test")
        inputs = read_inputs(Input(data, data_options, "train"), scored, detector, config, progress.part(0, 0.02))
    if inputs.saved and config.false_alarm_rate:
        inputs.saved = replace(inputs.saved, false_alarm_rate=config.false_alarm_rate, chosen_threshold=None)
    rate = inputs.saved.false_alarm_rate if inputs.saved else config.rate
    config = config.model_copy(update={"false_alarm_rate": rate})
    middle = 0.15 if config.sweep else 0.7
    folds, scores = _score(inputs, config, seconds, progress.part(0.02, middle), spread)
    fitted = folds[0].detector
    threshold = fitted.threshold
    flags = scores > threshold
    auc, rankings, sweep = _judge(inputs, folds, scores, config, seconds, progress.part(middle, 0.9))
    if inputs.unit == "row":
        # The training data is no longer needed, and may be as large as the rest.
        inputs.training = inputs.items
    progress(0.9, "Explaining the highest scores")
    with timed(seconds, "explain"):
        explanations, reasons = _explain(inputs, folds, scores, int(flags.sum()))
        explanations = _with_evidence(explanations, inputs, folds, flags)
        of_pixels = _pixel_auc(inputs, folds)
    if output is not None:
        progress(0.95, "Writing the scores")
        with timed(seconds, "write"):
            if not inputs.saved:
                fitted.save(Path(output) / DETECTOR_FILE)
            _write_scores(Path(output), inputs, scores, threshold, reasons)
    result = AnomalyResult(
        finding="",
        fingerprints=inputs.fingerprints,
        seconds=seconds,
        device=device_name(fitted.device),
        config=config,
        reading=inputs.items.reading,
        unit=inputs.unit,
        mixed=inputs.mixed,
        scores=scores,
        labels=inputs.labels,
        threshold=threshold,
        is_threshold_chosen=fitted.chosen_threshold is not None,
        normal_scores=fitted.normal_scores,
        auc=auc,
        rankings=rankings,
        sweep=sweep,
        explanations=explanations,
        slot_pictures=_slot_pictures(folds),
        codes=_codes(folds[0], inputs, flags),
        curves=fitted.curves,
        timeline=timeline_of(inputs.items),
        encoder=fitted.feature_source.encoder if fitted.feature_source else "",
        lacks_encoder=inputs.lacks_encoder,
        pixel_auc=of_pixels,
    )
    notes = [*inputs.notes, *wording.column_notes(fitted, inputs.items), *wording.image_notes(fitted, of_pixels)]
    return wording.worded(result, notes)


def _score(
    inputs: Inputs, config: AnomalyConfig, seconds: dict[str, float], progress: Progress, spread: Spread = LOCAL
) -> tuple[list[Fold], np.ndarray]:
    if inputs.known is None and inputs.saved is None:
        return cross_fit(inputs.items, config, seconds, progress, spread, inputs.normal, inputs.features)
    known = np.empty(0, int) if inputs.known is None else inputs.known
    with timed(seconds, "fit"):
        learning = progress.part(0, 0.7, "Learning what is normal")
        detector = inputs.saved or fit_normal(inputs.training, known, config, learning, spread, inputs.features)
    with timed(seconds, "score"):
        scores = detector.score(inputs.items, progress=progress.part(0 if inputs.saved else 0.7, 1, "Scoring"))
    return [Fold(detector, known, np.arange(len(scores)))], scores


def _judge(
    inputs: Inputs,
    folds: list[Fold],
    scores: np.ndarray,
    config: AnomalyConfig,
    seconds: dict[str, float],
    progress: Progress,
) -> tuple[float | None, list[Ranking], dict[int, float]]:
    """Against the labels: the AUC, the curves beside the baselines', and the AUC for each size of memory."""
    labels = inputs.labels
    if labels is None or not ((labels == 0).any() and (labels == 1).any()):
        if config.sweep:
            inputs.notes.append("The memory-size sweep needs labels of both kinds, and was left out.")
        return None, [], {}
    # scikit-learn takes a second to import, and is needed only where there are labels.
    from core.anomaly.baselines import compare, rank

    labelled, sweep = labels >= 0, {}
    own = rank(OWN_NAME, scores[labelled], labels[labelled])
    rankings = [own]
    if config.baselines and not inputs.saved:
        with timed(seconds, "baselines"):
            stage = progress.part(0, 0.1 if config.sweep else 1)
            rankings, notes = compare(folds, inputs.training, inputs.items, scores, labels, config.seed, stage)
        inputs.notes += notes
    for index, slots in enumerate(SWEEP if config.sweep and not inputs.saved else ()):
        stage = progress.part(0.1, 1).part(index / len(SWEEP), (index + 1) / len(SWEEP))
        with timed(seconds, "sweep"):
            sized = config.model_copy(update={"slots": slots, "memory": True})
            _, others = _score(inputs, sized, {}, replace(stage, on_point=SILENT.on_point))
        sweep[slots] = rank(OWN_NAME, others[labelled], labels[labelled]).auc
    return own.auc, rankings, sweep


def _explain(
    inputs: Inputs, folds: list[Fold], scores: np.ndarray, flagged: int
) -> tuple[list[Explanation], dict[int, str]]:
    """Whole explanations of the very highest scores, highest first; and a reason for each flagged position."""
    highest = np.argsort(-scores, kind="stable")[: np.clip(flagged, *_EXPLAINED)]
    kept: list[Explanation] = []
    reasons: dict[int, str] = {}
    for start in range(0, len(highest), _KEPT_EXPLANATIONS):
        chunk, first_slot = highest[start : start + _KEPT_EXPLANATIONS], 0
        found: dict[int, Explanation] = {}
        for detector, _, scored in folds:
            rows = chunk[np.isin(chunk, scored)]
            found |= {item.position: item for item in explain(detector, inputs.items, rows, first_slot)}
            first_slot += detector.network.members * detector.network.hyper.slots
        reasons |= {position: item.reason for position, item in found.items()}
        kept = kept or [found[position] for position in chunk.tolist()]
    return kept, reasons


def _with_evidence(
    explanations: list[Explanation], inputs: Inputs, folds: list[Fold], flags: np.ndarray
) -> list[Explanation]:
    """Rows get their ids. Of images fewer are kept, and photographs get their pictures."""
    if isinstance(inputs.items, Table) or isinstance(inputs.training, Table):
        return with_identifiers(explanations, inputs.items)
    kept = explanations[: np.clip(flags.sum(), *_KEPT_IMAGES)]
    if not folds[0].detector.features:
        return kept
    shown: dict[int, Explanation] = {}
    for detector, known, scored in folds:
        own = [item for item in kept if item.position in scored]
        if inputs.training is inputs.items:
            # The flagged are no models of what is normal. A saved detector leaves only the rest to choose from.
            known = np.setdiff1d(scored if inputs.saved else known, np.flatnonzero(flags))
        shown |= {item.position: item for item in with_photographs(own, detector, inputs.items, inputs.training, known)}
    return [shown[item.position] for item in kept]


def _pixel_auc(inputs: Inputs, folds: list[Fold]) -> float | None:
    images = inputs.items
    if isinstance(images, Table) or images.masks is None:
        return None
    maps = (errors for fold in folds for found in fold.detector.inspect(images, fold.scored) for errors in found.errors)
    return pixel_auc(zip(maps, (images.masks[row] for fold in folds for row in fold.scored), strict=True))


def _write_scores(folder: Path, inputs: Inputs, scores: np.ndarray, threshold: float, reasons: dict[int, str]) -> None:
    items = inputs.items
    if isinstance(items, Table):
        batches = items.cells()
    else:
        batches = iter([pa.table({"image": [items.name_of(position) for position in range(len(items))]})])
    folder.mkdir(parents=True, exist_ok=True)
    write_scored(folder / SCORED_FILE, batches, scores, threshold, reasons)


@torch.no_grad()
def _slot_pictures(folds: list[Fold]) -> np.ndarray | None:
    networks = [fold.detector.network for fold in folds]
    slots = [network.decoded_slots() for network in networks if isinstance(network, ConvMemAAE) and network.memory]
    return as_bytes(torch.cat(slots).cpu().numpy()) if slots else None


def _codes(fold: Fold, inputs: Inputs, flags: np.ndarray) -> np.ndarray:
    passed = fold.scored[~flags[fold.scored]]
    if fold.detector.features:
        # Each photograph has hundreds of codes.
        passed = passed[:2]
    rows = passed[:: len(passed) // _SHOWN_CODES + 1]
    found = [batch.network.codes[0, :, :2] for batch in fold.detector.inspect(inputs.items, rows)]
    return torch.cat(found)[:_SHOWN_CODES].cpu().numpy() if found else np.empty((0, 2), np.float32)
