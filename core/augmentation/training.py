"""Everything that a comparison trains, as independent pieces that can be spread over cores or a cluster and resumed."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any

import numpy as np
import torch

from core.augmentation import planning
from core.augmentation.arms import Trial
from core.augmentation.config import USES_TEACHERS, Arm
from core.augmentation.experiment import Experiment, Weights
from core.augmentation.labels import Teaching
from core.augmentation.learners import FromScratch
from core.augmentation.patches import TrainedGenerator, generator_seconds, train_generator
from core.augmentation.pretrained_teacher import Features, PretrainedTeacher, compute_features, fit_pretrained_teacher
from core.augmentation.students import Student, train_student
from core.augmentation.teachers import (
    Senior,
    SeniorTask,
    Teacher,
    combine_teachers,
    teacher_tasks,
    train_senior,
    train_teacher,
)
from core.base.progress import Progress
from core.base.result import fingerprint
from core.base.seeds import derive
from core.models.pretrained.encoder import Encoder
from core.runs.local_pool import LocalPool, pool_size
from core.runs.spread import Spread

CACHE_VERSION = 4
"""Raise this when what is trained changes, so that pieces kept from earlier runs are not reused."""
FEWEST_POOL_STEPS = 3000
"""A round number. A shorter comparison would not win back the seconds that a pool takes to start."""


@dataclass
class Training:
    """`run` fills the lists, which have an item a repeat. Only a pretrained teacher serves all repeats alike."""

    experiment: Experiment
    spread: Spread
    encoder: Encoder | None = None
    teachings: list[Teaching] = field(default_factory=list)
    seniors: list[Senior] = field(default_factory=list)
    generators: list[TrainedGenerator] = field(default_factory=list)
    students: dict[tuple[Arm, float], list[Student]] = field(default_factory=dict)
    """By arm and mask size."""
    seconds: dict[str, float] = field(default_factory=dict)
    """By stage, with those of the pieces that an earlier part of the run finished."""

    def run(self, progress: Progress) -> "Training":
        experiment, variants = self.experiment, self._variants()
        arms, repeats = {arm for arm, _ in variants}, experiment.repeats
        epochs = {arm: planning.epochs_of(experiment, arm) for arm in arms}
        stages: list[tuple[str, float, Callable[[Spread, Progress], None]]] = []
        if experiment.is_frozen or (experiment.pretrained and arms & USES_TEACHERS):
            stages.append(("Computing pretrained features", planning.encoder_seconds(experiment), self._encode))
        if arms & USES_TEACHERS and experiment.has_pretrained_teacher:
            stages.append(("Fitting the teacher", planning.teachers_seconds(experiment), self._fit_teacher))
        elif arms & USES_TEACHERS:
            stages.append(("Training the teachers", repeats * planning.teachers_seconds(experiment), self._teachers))
        if "best" in arms and experiment.has_senior:
            stages.append(("Training the senior teacher", repeats * planning.senior_seconds(experiment), self._seniors))
        if any(planning.uses_generator(experiment, arm) for arm in arms):
            stages.append(("Training the patch generator", repeats * generator_seconds(experiment), self._generators))
        students = repeats * sum(planning.student_seconds(experiment, arm, epochs[arm]) for arm, _ in variants)
        stages.append(("Training the students", students, self._students))

        done, total = 0.0, sum(cost for _, cost, _ in stages)
        with self._over_cores(sum(epochs[arm] for arm, _ in variants), repeats * len(variants)) as spread:
            for message, cost, stage in stages:
                stage(spread, progress.part(done / total, (done + cost) / total, message))
                done += cost
        return self

    def trial(self, arm: Arm, mask_size: float, repeat: int) -> Trial:
        experiment = self.experiment
        teaching = self.teachings[repeat] if arm in USES_TEACHERS else None
        generator = self.generators[repeat] if planning.uses_generator(experiment, arm) else None
        seed, epochs = derive(experiment.config.seed, 4, repeat), planning.epochs_of(experiment, arm)
        return Trial(arm, repeat, seed, mask_size, epochs, teaching, generator)

    def shared_seconds(self, arm: Arm) -> dict[str, float]:
        """What one repeat of this arm needs besides its student."""
        seconds = {"encoder": self.seconds["encoder"]} if self.experiment.is_frozen else {}
        if arm in USES_TEACHERS:
            seniors = [senior.seconds for senior in self.seniors] if arm == "best" else []
            seconds["teachers"] = (sum(each.seconds for each in self.teachings) + sum(seniors)) / len(self.teachings)
        if planning.uses_generator(self.experiment, arm):
            seconds["generator"] = float(np.mean([generator.seconds for generator in self.generators]))
        return seconds

    def strongest_teacher(self) -> tuple[Experiment, Weights] | None:
        """The first repeat's teacher of all training images, if it is another network than the students."""
        if self.experiment.is_frozen:
            return None
        if self.seniors:
            return self.experiment.widened(), self.seniors[0].weights
        if self.teachings and self.teachings[0].head:
            return self.experiment.on_encoder(), self.teachings[0].head
        return None

    def map(
        self, stage: str, spread: Spread, work: Callable, pieces: Mapping, outcome: Any, progress: Progress
    ) -> list:
        """`Spread.map`, under names that cover all that a piece depends on, with its time added to the stage's."""
        named = {f"{stage}-{self._key}-{name}": piece for name, piece in pieces.items()}
        kept = [name for name in named if spread.checkpoints and (spread.checkpoints / f"{name}.json").exists()]
        start = perf_counter()
        done = spread.map(work, self.experiment, named, outcome, progress)
        earlier = sum(done[name].seconds for name in kept)
        self.seconds[stage] = self.seconds.get(stage, 0.0) + perf_counter() - start + earlier
        return list(done.values())

    def __post_init__(self) -> None:
        """More arms or repeats can be added to finished ones."""
        shared = self.experiment
        chosen = shared.config.model_dump_json(exclude={"arms", "repeats", "sweep", "equal"}, exclude_defaults=True)
        networks = shared.learner.model.fingerprint() + (self.encoder.digest if self.encoder else "")
        settings = np.frombuffer(f"{CACHE_VERSION}{chosen}{networks}".encode(), np.uint8)
        self._key = fingerprint(shared.images, shared.labels, shared.groups, shared.testing, settings)[:16]

    def _variants(self) -> list[tuple[Arm, float]]:
        config = self.experiment.config
        variants: list[tuple[Arm, float]] = [(arm, self.experiment.mask_size) for arm in config.arms]
        return variants + [("paper", size) for size in config.sweep if ("paper", size) not in variants]

    @contextmanager
    def _over_cores(self, epochs: int, students: int) -> Iterator[Spread]:
        """Small networks on a CPU train side by side, a core each. `epochs` are those of one repeat's students."""
        experiment = self.experiment
        steps = experiment.repeats * epochs * math.ceil(len(experiment.training) / experiment.schedule.batch_size)
        label_bytes = 4 * experiment.labels.size * experiment.classes
        size = pool_size(min(torch.get_num_threads(), students), 4 * experiment.images.nbytes + 8 * label_bytes)
        is_small = isinstance(experiment.learner, FromScratch) and experiment.config.network in ("auto", "small")
        suits = experiment.device.type == "cpu" and is_small and not self.spread.scheduler
        if suits and size > 1 and experiment.repeats > 1 and steps >= FEWEST_POOL_STEPS:
            with LocalPool(size) as pool:
                yield replace(self.spread, pool=pool)
        else:
            yield self.spread

    def _encode(self, spread: Spread, progress: Progress) -> None:
        here = Spread(checkpoints=spread.checkpoints)
        (features,) = self.map("encoder", here, compute_features, {"all": self.encoder}, Features, progress)
        self.experiment = replace(self.experiment, features=features.values)

    def _fit_teacher(self, spread: Spread, progress: Progress) -> None:
        experiment, here = self.experiment, Spread(checkpoints=spread.checkpoints)
        seeds = {"heads": derive(experiment.config.seed, 2)}
        (teacher,) = self.map("teachers", here, fit_pretrained_teacher, seeds, PretrainedTeacher, progress)
        # A separate test set's features only serve to test the teacher.
        encoding = 0.0 if experiment.is_frozen else self.seconds["encoder"] * experiment.own / len(experiment.images)
        self.teachings = [teacher.teaching(experiment, encoding)] * experiment.repeats

    def _teachers(self, spread: Spread, progress: Progress) -> None:
        tasks = {
            f"{repeat}-{number}": task
            for repeat in range(self.experiment.repeats)
            for number, task in enumerate(teacher_tasks(self.experiment, repeat))
        }
        teachers = self.map("teachers", spread, train_teacher, tasks, Teacher, progress)
        each = len(teachers) // self.experiment.repeats
        self.teachings = [
            combine_teachers(self.experiment, teachers[at : at + each]) for at in range(0, len(teachers), each)
        ]

    def _seniors(self, spread: Spread, progress: Progress) -> None:
        seed = self.experiment.config.seed
        tasks = {
            f"senior-{at}": SeniorTask(teaching.weighed(), derive(seed, 5, at), f"Senior teacher, repeat {at + 1}")
            for at, teaching in enumerate(self.teachings)
        }
        self.seniors = self.map("teachers", spread, train_senior, tasks, Senior, progress)
        self.teachings = [
            replace(teaching, senior=senior.probabilities)
            for teaching, senior in zip(self.teachings, self.seniors, strict=True)
        ]

    def _generators(self, spread: Spread, progress: Progress) -> None:
        seeds = {repeat: derive(self.experiment.config.seed, 3, repeat) for repeat in range(self.experiment.repeats)}
        self.generators = self.map("generator", spread, train_generator, seeds, TrainedGenerator, progress)

    def _students(self, spread: Spread, progress: Progress) -> None:
        repeats = range(self.experiment.repeats)
        trials = [self.trial(arm, size, repeat) for repeat in repeats for arm, size in self._variants()]
        # The longest go first, so that no core is left working alone at the end.
        trials.sort(key=lambda trial: -trial.epochs)
        named = {f"{trial.repeat}-{trial.arm}-{trial.mask_size}-{trial.epochs}": trial for trial in trials}
        for trial, student in zip(
            trials, self.map("students", spread, train_student, named, Student, progress), strict=True
        ):
            self.students.setdefault((trial.arm, trial.mask_size), []).append(student)
