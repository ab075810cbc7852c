"""Everything that a comparison trains, as independent pieces that can be spread over cores or a cluster and resumed."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from core.augmentation.arms import Trial, epochs_of
from core.augmentation.config import USES_GENERATOR, USES_TEACHERS, Arm
from core.augmentation.experiment import Experiment
from core.augmentation.labels import Teaching
from core.augmentation.patches import TrainedGenerator, train_generator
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
from core.base.result import fingerprint, timed
from core.base.seeds import derive
from core.runs.local_pool import LocalPool, pool_size
from core.runs.spread import Spread

CACHE_VERSION = 3
"""Raise this when what is trained changes, so that pieces kept from earlier runs are not reused."""
GENERATOR_COST = 0.5
"""In students. A rough figure, for the progress bar and the choice of a pool."""
FEWEST_POOL_STEPS = 3000
"""A round number. A shorter comparison would not win back the seconds that a pool takes to start."""


@dataclass
class Training:
    """`run` fills the lists, which have an item a repeat. Each repeat has teachers and a generator of its own."""

    experiment: Experiment
    spread: Spread
    teachings: list[Teaching] = field(default_factory=list)
    seniors: list[Senior] = field(default_factory=list)
    generators: list[TrainedGenerator] = field(default_factory=list)
    students: dict[tuple[Arm, float], list[Student]] = field(default_factory=dict)
    """By arm and mask size."""
    seconds: dict[str, float] = field(default_factory=dict)

    def run(self, progress: Progress) -> "Training":
        experiment, config = self.experiment, self.experiment.config
        variants: list[tuple[Arm, float]] = [(arm, experiment.mask_size) for arm in config.arms]
        variants += [("paper", size) for size in config.sweep if ("paper", size) not in variants]
        arms, key = {arm for arm, _ in variants}, self._key()
        # Each stage's cost, in students.
        teachers = experiment.fold_teachers_cost if arms & USES_TEACHERS else 0.0
        senior = experiment.senior_cost if "best" in arms else 0.0
        generator = GENERATOR_COST if arms & USES_GENERATOR else 0.0
        students = sum(epochs_of(experiment, arm) for arm, _ in variants) / experiment.schedule.epochs
        total = teachers + senior + generator + students
        teachers_end, senior_end, generator_end = np.cumsum([teachers, senior, generator]) / total
        with self._over_cores(total, config.repeats * len(variants)) as spread:
            if teachers:
                with timed(self.seconds, "teachers"):
                    self._train_teachers(spread, key, progress.part(0, teachers_end, "Training the teachers"))
            if senior:
                stage = progress.part(teachers_end, senior_end, "Training the senior teacher")
                with timed(self.seconds, "teachers"):
                    self._train_seniors(spread, key, stage)
            if generator:
                stage = progress.part(senior_end, generator_end, "Training the patch generator")
                with timed(self.seconds, "generator"):
                    self._train_generators(spread, key, stage)
            with timed(self.seconds, "students"):
                self._train_students(spread, key, variants, progress.part(generator_end, 1, "Training the students"))
        return self

    def trial(self, arm: Arm, mask_size: float, repeat: int) -> Trial:
        teaching = self.teachings[repeat] if arm in USES_TEACHERS else None
        generator = self.generators[repeat] if arm in USES_GENERATOR else None
        return Trial(arm, repeat, derive(self.experiment.config.seed, 4, repeat), mask_size, teaching, generator)

    @contextmanager
    def _over_cores(self, cost: float, students: int) -> Iterator[Spread]:
        """Small networks on a CPU train side by side, a core each. `cost` is that of one repeat, in students."""
        experiment, config, schedule = self.experiment, self.experiment.config, self.experiment.schedule
        steps = config.repeats * cost * schedule.epochs * math.ceil(len(experiment.training) / schedule.batch_size)
        label_bytes = 4 * experiment.labels.size * experiment.classes
        size = pool_size(min(torch.get_num_threads(), students), 4 * experiment.images.nbytes + 8 * label_bytes)
        suits = experiment.device.type == "cpu" and config.network == "small" and not self.spread.scheduler
        if suits and size > 1 and config.repeats > 1 and steps >= FEWEST_POOL_STEPS:
            with LocalPool(size) as pool:
                yield replace(self.spread, pool=pool)
        else:
            yield self.spread

    def _key(self) -> str:
        """Covers all that a piece depends on. More arms or repeats can be added to finished ones."""
        shared = self.experiment
        chosen = shared.config.model_dump_json(exclude={"arms", "repeats", "sweep"}, exclude_defaults=True)
        settings = np.frombuffer(f"{CACHE_VERSION}{chosen}".encode(), np.uint8)
        return fingerprint(shared.images, shared.labels, shared.groups, shared.testing, settings)[:16]

    def _train_teachers(self, spread: Spread, key: str, progress: Progress) -> None:
        config = self.experiment.config
        tasks = {
            f"teacher-{key}-{repeat}-{number}": task
            for repeat in range(config.repeats)
            for number, task in enumerate(teacher_tasks(self.experiment, repeat))
        }
        teachers = list(spread.map(train_teacher, self.experiment, tasks, Teacher, progress).values())
        each = len(teachers) // config.repeats
        self.teachings = [
            combine_teachers(self.experiment, teachers[at : at + each]) for at in range(0, len(teachers), each)
        ]

    def _train_seniors(self, spread: Spread, key: str, progress: Progress) -> None:
        seed = self.experiment.config.seed
        tasks = {
            f"senior-{key}-{at}": SeniorTask(
                teaching.weighed(), derive(seed, 5, at), f"Senior teacher, repeat {at + 1}"
            )
            for at, teaching in enumerate(self.teachings)
        }
        self.seniors = list(spread.map(train_senior, self.experiment, tasks, Senior, progress).values())
        self.teachings = [
            replace(teaching, senior=senior.probabilities, senior_seconds=senior.seconds)
            for teaching, senior in zip(self.teachings, self.seniors, strict=True)
        ]

    def _train_generators(self, spread: Spread, key: str, progress: Progress) -> None:
        config = self.experiment.config
        seeds = {f"generator-{key}-{repeat}": derive(config.seed, 3, repeat) for repeat in range(config.repeats)}
        trained = spread.map(train_generator, self.experiment, seeds, TrainedGenerator, progress)
        self.generators = list(trained.values())

    def _train_students(self, spread: Spread, key: str, variants: list[tuple[Arm, float]], progress: Progress) -> None:
        trials = {
            f"student-{key}-{repeat}-{arm}-{size}": self.trial(arm, size, repeat)
            for repeat in range(self.experiment.config.repeats)
            for arm, size in variants
        }
        # The longest go first, so that no core is left working alone at the end.
        ordered = dict(sorted(trials.items(), key=lambda item: -epochs_of(self.experiment, item[1].arm)))
        trained = spread.map(train_student, self.experiment, ordered, Student, progress)
        for name, trial in trials.items():
            self.students.setdefault((trial.arm, trial.mask_size), []).append(trained[name])
