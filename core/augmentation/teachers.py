"""Teachers that are copies of the student, trained on folds; the senior that they train; and the labels they give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np
from torch import nn

from core.augmentation.experiment import Experiment, weights_of
from core.augmentation.fitting import Fit, originals
from core.augmentation.labels import Teaching, kinds_of, one_hot
from core.augmentation.planning import teacher_epochs
from core.augmentation.transform import PatchesAndLabels
from core.base.progress import Progress
from core.base.records import Array, Record
from core.base.seeds import derive
from core.data.splits import assign_folds


@dataclass(frozen=True)
class TeacherTask:
    """One teacher's task: to learn from all training images but the `unseen` ones."""

    unseen: np.ndarray
    seed: int
    title: str


class Teacher(Record):
    weights: dict[str, Array]
    unseen: Array
    seconds: float


@dataclass(frozen=True)
class SeniorTask:
    """The senior teacher's task: to learn from all training images, with these soft labels (N, K)."""

    soft_labels: np.ndarray
    seed: int
    title: str


class Senior(Record):
    weights: dict[str, Array]
    probabilities: Array
    seconds: float


def teacher_tasks(experiment: Experiment, repeat: int) -> list[TeacherTask]:
    config, training = experiment.config, experiment.training
    seed = derive(config.seed, 2, repeat)
    groups = training if experiment.groups is None else experiment.groups[training]
    kinds, tasks = kinds_of(experiment.labels[training]), []
    for member in range(config.teachers):
        folds = assign_folds(groups, config.folds, derive(seed, member), kinds)
        for fold in range(config.folds):
            title = f"Teacher {member * config.folds + fold + 1}, repeat {repeat + 1}"
            tasks.append(TeacherTask(training[folds == fold], derive(seed, member, fold), title))
    return tasks


def train_teacher(experiment: Experiment, task: TeacherTask, progress: Progress) -> Teacher:
    start = perf_counter()
    seen = np.setdiff1d(experiment.training, task.unseen)
    progress = progress.part(0, 1, f"Training {task.title.lower()}")
    fit = Fit(experiment, task.seed, teacher_epochs(experiment), progress, task.title, restarts=False)
    trained = _fit(fit, seen, one_hot(experiment.labels, experiment.classes))
    return Teacher(weights=weights_of(trained), unseen=task.unseen, seconds=perf_counter() - start)


def train_senior(experiment: Experiment, task: SeniorTask, progress: Progress) -> Senior:
    start = perf_counter()
    progress = progress.part(0, 1, f"Training the {task.title.lower()}")
    fit = Fit(experiment.widened(), task.seed, experiment.schedule.epochs, progress, task.title, restarts=False)
    trained = _fit(fit, experiment.training, task.soft_labels)
    probabilities = _probabilities(experiment, trained)
    return Senior(weights=weights_of(trained), probabilities=probabilities, seconds=perf_counter() - start)


def _fit(fit: Fit, positions: np.ndarray, soft_labels: np.ndarray) -> nn.Module:
    if fit.experiment.is_frozen:
        return fit.on_examples(originals(fit.experiment, positions, soft_labels))[0]
    return fit.on_images(positions, PatchesAndLabels(soft_labels).to(fit.experiment.device))[0]


def _probabilities(experiment: Experiment, model: nn.Module) -> np.ndarray:
    """Its probabilities for the user's images. Where students see those mirrored too, it looks at both."""
    own = np.arange(experiment.own)
    probabilities = experiment.predict(model, own)
    if experiment.config.flip and not (experiment.segments or experiment.is_frozen):
        return (probabilities + experiment.predict(model, own, mirrored=True)) / 2
    return probabilities


def combine_teachers(experiment: Experiment, teachers: Sequence[Teacher]) -> Teaching:
    start, own = perf_counter(), np.arange(experiment.own)
    shape = (experiment.own, experiment.classes, *experiment.labels.shape[1:])
    out_of_fold, ensemble = np.zeros((2, *shape), np.float32)
    for teacher in teachers:
        probabilities = _probabilities(experiment, experiment.restored(teacher.weights))
        if experiment.class_weights is not None:
            # A weighted loss inflates rare classes. Left in the labels, the student's loss would inflate them again.
            deflated = probabilities / experiment.class_weights[:, None, None]
            probabilities[:] = deflated / deflated.sum(1, keepdims=True)
        ensemble += probabilities / len(teachers)
        out_of_fold[teacher.unseen] += probabilities[teacher.unseen] / experiment.config.teachers
    held_out = np.setdiff1d(own, experiment.training)
    out_of_fold[held_out] = ensemble[held_out]
    seconds = perf_counter() - start + sum(teacher.seconds for teacher in teachers)
    kind = probabilities.dtype
    return Teaching(
        experiment.labels[own], out_of_fold.astype(kind), ensemble.astype(kind), experiment.training, seconds
    )


def pooled(teachings: Sequence[Teaching]) -> Teaching:
    """All repeats' teachers as one, which finds wrong labels better than any of them."""
    seniors = [teaching.senior for teaching in teachings if teaching.senior is not None]
    return replace(
        teachings[0],
        senior=np.mean(seniors, 0) if seniors else None,
        out_of_fold=np.mean([teaching.out_of_fold for teaching in teachings], 0),
        ensemble=np.mean([teaching.ensemble for teaching in teachings], 0),
    )
