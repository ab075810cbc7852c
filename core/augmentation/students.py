"""Training and testing one student, and summing up an arm's repeats."""

from dataclasses import replace
from time import perf_counter

import numpy as np
import torch
from torch import nn

from core.augmentation import measures
from core.augmentation.arms import Trial, augment_of, soft_labels, transform_of
from core.augmentation.config import ARM_TITLES
from core.augmentation.experiment import Experiment, weights_of
from core.augmentation.fitting import Examples, Fit, draw_views, originals
from core.augmentation.planning import student_seconds, uses_views
from core.augmentation.result import ArmResult, Measure
from core.base.errors import InputError
from core.base.progress import Progress
from core.base.records import Array, Record
from core.base.seeds import derive

VIEW_TEACHER_WEIGHT = 0.5
"""The teacher's share of a patched image's label, beside the corrected labels mixed by area. A round number."""


class Student(Record):
    weights: dict[str, Array]
    """Kept for the first repeat only."""
    tally: Array
    scores: dict[Measure, float]
    losses: list[float]
    seconds: float


def train_student(experiment: Experiment, trial: Trial, progress: Progress) -> Student:
    title = f"{ARM_TITLES[trial.arm]}, repeat {trial.repeat + 1}"
    if trial.mask_size != experiment.mask_size:
        title += f", mask {trial.mask_size:g}"
    start, progress = perf_counter(), progress.part(0, 1, f"Training: {title}")
    drawing = student_seconds(experiment, trial.arm, 0) / student_seconds(experiment, trial.arm, trial.epochs)
    fit = Fit(experiment, trial.seed, trial.epochs, progress.part(drawing, 1), title)
    if uses_views(experiment, trial.arm):
        is_linear = trial.arm == "best" and experiment.is_frozen and not experiment.segments
        learn = fit.in_closed_form if is_linear else fit.on_examples
        trained, losses = learn(_examples(experiment, trial, progress.part(0, drawing)))
    else:
        trained, losses = fit.on_images(experiment.training, augment_of(experiment, trial))
    if not np.isfinite(losses[-1]):
        raise InputError(f"Training diverged ({title}). Try another seed or network.")
    seconds = perf_counter() - start
    tally, scores = tested(experiment, trained)
    weights = weights_of(trained) if trial.repeat == 0 else {}
    return Student(weights=weights, tally=tally, scores=scores, losses=losses, seconds=seconds)


def _examples(experiment: Experiment, trial: Trial, progress: Progress) -> Examples:
    """The training images as they are, and altered copies of some."""
    plain, count = originals(experiment, experiment.training, soft_labels(experiment, trial)), experiment.view_count
    if trial.arm != "best":
        views = draw_views(experiment, plain, augment_of(experiment, trial), count, derive(trial.seed, 4), progress)
        return Examples.joined([plain, *views])
    # Only patched images are worth a pass of the encoder, so the two shares are scaled to cover all the copies.
    transform, shares = transform_of(experiment, trial), experiment.real_share + experiment.config.generated_share
    if shares:
        transform.real_share, transform.generated_share = (
            experiment.real_share / shares,
            transform.generated_share / shares,
        )
    views = draw_views(experiment, plain, transform, count, derive(trial.seed, 4), progress)
    if trial.teaching and trial.teaching.head:
        teacher = experiment.on_encoder().restored(trial.teaching.head)
        views = [_labelled(view, teacher, experiment.config.temperature) for view in views]
    return Examples.joined([plain, *views])


@torch.no_grad()
def _labelled(views: Examples, teacher: nn.Module, temperature: float) -> Examples:
    seen = (teacher((views.features, views.images)) / temperature).softmax(1)
    return replace(views, targets=views.targets.lerp(seen, VIEW_TEACHER_WEIGHT))


def tested(experiment: Experiment, trained: nn.Module) -> tuple[np.ndarray, dict[Measure, float]]:
    """Each test image's tally, and the measures."""
    probabilities, truth = experiment.predict(trained, experiment.testing), experiment.labels[experiment.testing]
    tally = measures.tally(probabilities, truth)
    scores: dict[Measure, float | None] = {experiment.measure: float(measures.percent(tally.sum(0)))}
    if experiment.segments:
        scores["region_iou"] = measures.region_overlap(tally, truth)
        scores["regions_found"] = measures.regions_found(probabilities.argmax(1), truth)
    elif experiment.classes > 5:
        scores["top5_error"] = measures.top5_error(probabilities, truth)
    return tally, {measure: value for measure, value in scores.items() if value is not None}


def sum_up(students: list[Student], shared: dict[str, float]) -> ArmResult:
    """One arm's result, from the student of each repeat and the seconds of what it shares with other arms."""
    values = {measure: [student.scores[measure] for student in students] for measure in students[0].scores}
    return ArmResult(
        scores={measure: measures.score(repeats) for measure, repeats in values.items()},
        losses=np.mean([student.losses for student in students], 0).tolist(),
        seconds={"student": float(np.mean([student.seconds for student in students]))} | shared,
    )
