"""Saved runs go without their largest downloads and some pictures, to keep the samples small. No figure changes."""

import numpy as np

from core.anomaly.result import DETECTOR_FILE
from core.augmentation.result import AugmentResult
from core.base.result import Result
from core.robustness.result import RobustnessResult
from core.runs.run import Run

LARGEST_DOWNLOAD, LARGEST_IN_STORY = 500_000, 100_000
"""Bytes."""
DOUBTED_PHOTOGRAPHS = 12


def slim(run: Run, in_story: bool) -> None:
    # It serves only to resume, and names paths on the machine that made the run.
    (run.folder / "inputs.json").unlink(missing_ok=True)
    for file in run.files:
        is_offered_in_forms = file.name == DETECTOR_FILE and not in_story
        if file.stat().st_size > (LARGEST_IN_STORY if in_story else LARGEST_DOWNLOAD) and not is_offered_in_forms:
            file.unlink()
    if in_story:
        _with_fewer_pictures(run.result()).save(run.folder / "result.json")


def _with_fewer_pictures(result: Result) -> Result:
    if isinstance(result, RobustnessResult):
        versus = list(map(_with_fewer_pictures, result.versus))
        return result.model_copy(update={"examples": result.examples[:1], "versus": versus})
    if isinstance(result, AugmentResult) and (labels := result.labels):
        lists = {name: value for name, value in labels if isinstance(value, list | np.ndarray) and name != "similarity"}
        fewer = labels.model_copy(update={name: value[:DOUBTED_PHOTOGRAPHS] for name, value in lists.items()})
        return result.model_copy(update={"labels": fewer})
    return result
