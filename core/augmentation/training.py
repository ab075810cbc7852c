"""Everything that a comparison trains, as independent pieces that can be spread over a cluster and resumed."""

from dataclasses import dataclass, field

import numpy as np

from core.augmentation.arms import Trial, epochs_of
from core.augmentation.config import USES_GENERATOR, USES_TEACHERS, Arm
from core.augmentation.experiment import Experiment
from core.augmentation.labels import Teaching
from core.augmentation.patches import TrainedGenerator, train_generator
from core.augmentation.students import Student, train_student
from core.augmentation.teachers import Teacher, assignments, consult, train_teacher
from core.base.progress import Progress
from core.base.result import fingerprint, timed
from core.base.seeds import derive
from core.runs.spread import Spread


@dataclass
class Training:
    """`run` fills the lists, which have an item a repeat. Each repeat has teachers and a generator of its own."""

    experiment: Experiment
    spread: Spread
    teachings: list[Teaching] = field(default_factory=list)
    generators: list[TrainedGenerator] = field(default_factory=list)
    students: dict[tuple[Arm, float], list[Student]] = field(default_factory=dict)
    """By arm and mask size."""
    seconds: dict[str, float] = field(default_factory=dict)

    def run(self, progress: Progress) -> "Training":
        experiment, config = self.experiment, self.experiment.config
        variants: list[tuple[Arm, float]] = [(arm, experiment.mask_size) for arm in config.arms]
        variants += [("paper", size) for size in config.sweep if ("paper", size) not in variants]
        arms, key = {arm for arm, _ in variants}, self._key()
        teaching = bool(arms & USES_TEACHERS) * config.teachers * (config.folds - 1)
        drawing = bool(arms & USES_GENERATOR) * 0.5
        studying = sum(epochs_of(experiment, arm) for arm, _ in variants) / experiment.schedule.epochs
        taught, drawn = np.cumsum([teaching, drawing]) / (teaching + drawing + studying)
        if teaching:
            with timed(self.seconds, "teachers"):
                self._train_teachers(key, progress.part(0, taught))
        if drawing:
            with timed(self.seconds, "generator"):
                self._train_generators(key, progress.part(taught, drawn, "Training the patch generator"))
        with timed(self.seconds, "students"):
            self._train_students(key, variants, progress.part(drawn, 1))
        return self

    def trial(self, arm: Arm, mask_size: float, repeat: int) -> Trial:
        teaching = self.teachings[repeat] if arm in USES_TEACHERS else None
        generator = self.generators[repeat] if arm in USES_GENERATOR else None
        return Trial(arm, repeat, derive(self.experiment.config.seed, 4, repeat), mask_size, teaching, generator)

    def _key(self) -> str:
        """Covers all that a piece depends on. More arms or repeats can be added to finished ones."""
        shared = self.experiment
        chosen = shared.config.model_dump_json(exclude={"arms", "repeats", "sweep"}, exclude_defaults=True)
        settings = np.frombuffer(chosen.encode(), np.uint8)
        return fingerprint(shared.images, shared.labels, shared.groups, shared.testing, settings)[:16]

    def _train_teachers(self, key: str, progress: Progress) -> None:
        config = self.experiment.config
        tasks = {
            f"teacher-{key}-{repeat}-{number}": task
            for repeat in range(config.repeats)
            for number, task in enumerate(assignments(self.experiment, repeat))
        }
        teachers = list(self.spread.map(train_teacher, self.experiment, tasks, Teacher, progress).values())
        each = len(teachers) // config.repeats
        self.teachings = [consult(self.experiment, teachers[at : at + each]) for at in range(0, len(teachers), each)]

    def _train_generators(self, key: str, progress: Progress) -> None:
        config = self.experiment.config
        seeds = {f"generator-{key}-{repeat}": derive(config.seed, 3, repeat) for repeat in range(config.repeats)}
        trained = self.spread.map(train_generator, self.experiment, seeds, TrainedGenerator, progress)
        self.generators = list(trained.values())

    def _train_students(self, key: str, variants: list[tuple[Arm, float]], progress: Progress) -> None:
        trials = {
            f"student-{key}-{repeat}-{arm}-{size}": self.trial(arm, size, repeat)
            for repeat in range(self.experiment.config.repeats)
            for arm, size in variants
        }
        for name, student in self.spread.map(train_student, self.experiment, trials, Student, progress).items():
            self.students.setdefault((trials[name].arm, trials[name].mask_size), []).append(student)
