"""Move a saved run's one threshold. Its finding, its scored rows and its detector all follow."""

from dataclasses import replace
from pathlib import Path

import torch

from core.anomaly.detector import Detector
from core.anomaly.exports import reflagged
from core.anomaly.result import DETECTOR_FILE, SCORED_FILE, AnomalyResult
from core.anomaly.thresholds import threshold_for
from core.anomaly.wording import worded
from core.base.files import write_whole


def set_threshold(folder: Path, threshold: float) -> AnomalyResult:
    """`folder` is a finished run's. The result is written last, so a move that was cut short can be made again."""
    result = AnomalyResult.load(folder / "result.json")
    is_chosen = threshold != threshold_for(result.normal_scores, result.config.rate)
    moved = result.model_copy(update={"threshold": threshold, "is_threshold_chosen": is_chosen})
    moved = worded(moved, result.notes[1:])
    scored, saved = folder / "files" / SCORED_FILE, folder / "files" / DETECTOR_FILE
    write_whole(scored, reflagged(scored, result.scores > threshold, flagged_only=False))
    if saved.exists():
        detector = Detector.load(saved, torch.device("cpu"))
        replace(detector, chosen_threshold=threshold if is_chosen else None).save(saved)
    moved.save(folder / "result.json")
    return moved
