"""How many epochs each recipe gets, so that all take the same time.

Times are estimated from the networks' arithmetic and not read from a clock, so that a busy machine or a filled cache
changes no result. What each recipe really took is measured too, and stands in the finding.
"""

import math

from core.augmentation.config import USES_TEACHERS, Arm
from core.augmentation.experiment import Experiment
from core.augmentation.patches import generator_seconds

STEP_SECONDS = 1e-3
"""What a training step takes beyond its arithmetic. A round number."""
_HEADS_TOGETHER, _HEAD_SECONDS = 6000, 3 / 70e9
"""The out-of-fold heads cost about n · m · (m + D) products, in blocks of m images."""
_TOP_TEACHER_SHARE = 0.25
"""Of a student's epochs, for fold teachers on a frozen encoder, which learn at once. A round number."""


def uses_generator(experiment: Experiment, arm: Arm) -> bool:
    return arm in ("patches", "paper") or (arm == "best" and experiment.config.generated_share > 0)


def uses_views(experiment: Experiment, arm: Arm) -> bool:
    """Whether its altered images are drawn ahead, for the encoder to see."""
    return experiment.is_frozen or (arm == "best" and experiment.has_pretrained_teacher)


def teacher_epochs(experiment: Experiment) -> int:
    return math.ceil(experiment.schedule.epochs * (_TOP_TEACHER_SHARE if experiment.is_frozen else 1))


def epochs_of(experiment: Experiment, arm: Arm) -> int:
    """At equal time, a recipe trains until it has had as long as the improved one, or without that the dearest."""
    config, usual = experiment.config, experiment.schedule.epochs
    if config.equal == "steps" and arm != "cutmix-long":
        return usual
    measured_by: tuple[Arm, ...] = ("best",) if "best" in config.arms or arm == "cutmix-long" else config.arms
    allowed = max(_ahead(experiment, other) + student_seconds(experiment, other, usual) for other in measured_by)
    left = allowed - _ahead(experiment, arm) - student_seconds(experiment, arm, 0)
    return max(usual, math.ceil(left / _epoch_seconds(experiment, arm) - 1e-6))


def student_seconds(experiment: Experiment, arm: Arm, epochs: int) -> float:
    """With the passes of its altered images through the encoder."""
    views = experiment.view_count * _encoder_pass(experiment) if uses_views(experiment, arm) else 0.0
    return epochs * _epoch_seconds(experiment, arm) + views


def encoder_seconds(experiment: Experiment) -> float:
    return len(experiment.images) * _encoder_pass(experiment)


def teachers_seconds(experiment: Experiment) -> float:
    """Without the encoder and the senior."""
    config, size = experiment.config, len(experiment.training)
    if experiment.has_pretrained_teacher:
        assert experiment.pretrained
        block = size / math.ceil(size / _HEADS_TOGETHER)
        return size * block * (block + experiment.pretrained.features[0]) * _HEAD_SECONDS
    training = (config.folds - 1) * teacher_epochs(experiment) * _pass_over(experiment, size)
    return config.teachers * (training + config.folds * experiment.own * experiment.learner.step_seconds / 3)


def senior_seconds(experiment: Experiment) -> float:
    if not experiment.has_senior:
        return 0.0
    return experiment.schedule.epochs * _pass_over(experiment.widened(), len(experiment.training))


def _ahead(experiment: Experiment, arm: Arm) -> float:
    """All that a recipe needs before its student's first step, but for what every recipe needs."""
    seconds = generator_seconds(experiment) if uses_generator(experiment, arm) else 0.0
    if arm in USES_TEACHERS:
        seconds += teachers_seconds(experiment)
        if not experiment.is_frozen:
            seconds += experiment.own * _encoder_pass(experiment)
    if arm == "best":
        seconds += senior_seconds(experiment)
    return seconds


def _encoder_pass(experiment: Experiment) -> float:
    return experiment.pretrained.pass_seconds if experiment.pretrained else 0.0


def _epoch_seconds(experiment: Experiment, arm: Arm) -> float:
    views = experiment.view_count if uses_views(experiment, arm) else 0
    return _pass_over(experiment, len(experiment.training) + views)


def _pass_over(experiment: Experiment, size: int) -> float:
    return size * experiment.learner.step_seconds + math.ceil(size / experiment.schedule.batch_size) * STEP_SECONDS
