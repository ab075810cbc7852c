"""Training and testing one student, and summing up an arm's repeats."""

from time import perf_counter

import numpy as np

from core.augmentation import measures
from core.augmentation.arms import Trial, augment_of, epochs_of
from core.augmentation.config import ARM_TITLES
from core.augmentation.experiment import Experiment, weights_of
from core.augmentation.result import ArmResult, Measure
from core.base.errors import InputError
from core.base.progress import Progress
from core.base.records import Array, Record


class Student(Record):
    weights: dict[str, Array]
    """Kept for the first repeat only."""
    tally: Array
    scores: dict[Measure, float]
    losses: list[float]
    seconds: dict[str, float]


def train_student(experiment: Experiment, trial: Trial, progress: Progress) -> Student:
    title = f"{ARM_TITLES[trial.arm]}, repeat {trial.repeat + 1}"
    if trial.mask_size != experiment.mask_size:
        title += f", mask {trial.mask_size:g}"
    start = perf_counter()
    augment = augment_of(experiment, trial)
    prepared = perf_counter()
    progress, epochs = progress.part(0, 1, f"Training: {title}"), epochs_of(experiment, trial.arm)
    model, losses = experiment.fit(experiment.training, augment, trial.seed, progress, title, epochs=epochs)
    if not np.isfinite(losses[-1]):
        raise InputError(f"Training diverged ({title}). Try another seed or network.")
    seconds = {"student": perf_counter() - prepared}
    if trial.teaching:
        seconds["teachers"] = trial.teaching.seconds
        if trial.arm == "best":
            seconds["teachers"] += trial.teaching.senior_seconds
    if trial.generator:
        seconds["generator"] = trial.generator.seconds + prepared - start

    probabilities, truth = experiment.predict(model, experiment.testing), experiment.labels[experiment.testing]
    tally = measures.tally(probabilities, truth)
    scores: dict[Measure, float | None] = {experiment.measure: float(measures.percent(tally.sum(0)))}
    if experiment.segments:
        scores["regions_found"] = measures.regions_found(probabilities.argmax(1), truth)
    elif experiment.classes > 5:
        scores["top5_error"] = measures.top5_error(probabilities, truth)
    return Student(
        weights=weights_of(model.network) if trial.repeat == 0 else {},
        tally=tally,
        scores={measure: value for measure, value in scores.items() if value is not None},
        losses=losses,
        seconds=seconds,
    )


def sum_up(students: list[Student]) -> ArmResult:
    """One arm's result, from the student of each repeat."""
    values = {measure: [student.scores[measure] for student in students] for measure in students[0].scores}
    return ArmResult(
        scores={measure: measures.score(repeats) for measure, repeats in values.items()},
        losses=np.mean([student.losses for student in students], 0).tolist(),
        seconds={part: float(np.mean([student.seconds[part] for student in students])) for part in students[0].seconds},
    )
