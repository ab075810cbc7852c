"""The public function: CLEVER scores for a model, each with the smallest attack found beside it."""

import math
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from core.base.devices import choose_device, device_name
from core.base.errors import InputError
from core.base.progress import SILENT, Progress
from core.base.result import fingerprint
from core.data.dataset import Dataset
from core.data.options import AS_FOUND, DataOptions
from core.data.sources import Source
from core.models.classifier import Classifier
from core.models.load import ModelSource
from core.models.options import AS_SAVED, ModelOptions
from core.models.pairing import load_pair
from core.robustness.config import RobustnessConfig
from core.robustness.context import ScoringContext
from core.robustness.exports import write_scores
from core.robustness.group import GroupScores, score_group
from core.robustness.result import RobustnessResult
from core.robustness.targets import named_class
from core.robustness.wording import DistanceUnit, describe_all, left_out
from core.runs.spread import LOCAL, Spread


def assess_robustness(
    model: ModelSource,
    data: Source,
    config: RobustnessConfig = RobustnessConfig(),
    progress: Progress = SILENT,
    *,
    data_options: DataOptions = AS_FOUND,
    model_options: ModelOptions = AS_SAVED,
    output: str | Path | None = None,
    spread: Spread = LOCAL,
    limit: int | None = None,
    skip: int = 0,
) -> RobustnessResult:
    """Score `limit` inputs of `data`, or of its test part, from position `skip` on. `output` is a folder for a CSV."""
    model, data = _load(model, data, model_options, data_options, limit, skip)
    _check(model, data, config)
    device = choose_device(config.device)
    context = ScoringContext.set_up(model, data, config)
    fingerprints = {"model": model.fingerprint(), "data": data.fingerprint()}
    stamp = fingerprint(np.array([*fingerprints.values(), config.model_dump_json()]))[:16]
    size = _group_size(data, config, device.type)
    placed = data if data.positions is not None else replace(data, positions=np.arange(len(data)))
    groups = {f"{stamp}-{first}": placed.take(slice(first, first + size)) for first in range(0, len(data), size)}
    scored = spread.map(score_group, context, groups, GroupScores, progress).values()
    inputs = [item for group in scored for item in group.inputs]
    seconds = Counter[str]()
    for group in scored:
        seconds.update(group.seconds)
    names = list(model.class_names)
    finding = describe_all(inputs, DistanceUnit(config.norm, data.shape), names, config.targeted)
    result = RobustnessResult(
        finding=f"{model.warning} {finding}".strip(),
        notes=[*model.notes, *data.notes, *left_out(inputs)],
        fingerprints=fingerprints,
        seconds=dict(seconds),
        device=device_name(device),
        config=config,
        reading=data.reading,
        model=model.name,
        data=data.name,
        class_names=names,
        columns=list(data.columns),
        radius=context.radius,
        inputs=inputs,
    )
    if output is not None:
        write_scores(Path(output), result)
    return result


def _load(
    model: ModelSource, data: Source, model_options: ModelOptions, options: DataOptions, limit: int | None, skip: int
) -> tuple[Classifier, Dataset]:
    model, data = load_pair(model, data, model_options, options, part="test", limit=None if skip else limit)
    if skip >= len(data):
        raise InputError(f"{data.name} has {len(data):,} inputs, so there is none at position {skip}.")
    if skip:
        wanted = slice(skip, limit and skip + limit)
        data = data.take(wanted) if data.positions is not None else data.take(wanted).drawn_from(len(data), wanted)
    return model, data


def _check(model: Classifier, data: Dataset, config: RobustnessConfig) -> None:
    named_class(config.target, model.class_names)
    if data.y is not None and not 0 <= data.y.min() <= data.y.max() < len(model.class_names):
        raise InputError(f"{data.name} has labels that are not among the model's {len(model.class_names)} classes.")


def _group_size(data: Dataset, config: RobustnessConfig, device: str) -> int:
    """Large groups fill the attack's batches. Small ones lose less work when a long run is interrupted."""
    room = 16 if device == "cuda" else 1
    return max(1, min(32 * room, 2**17 * room // data.x[0].size, 2**21 * room // math.prod(config.budget)))
