"""Fine-tuning a model on attacked or damaged images, and testing it before and after."""

import copy
import itertools
from dataclasses import dataclass
from time import perf_counter

import numpy as np
import torch
from torch import Tensor

from core.attacks.budget import attack_within
from core.attacks.goal import Goal
from core.augmentation import measures
from core.augmentation.experiment import Experiment, unit, weights_of
from core.augmentation.learners import FINE_TUNING_RATE
from core.augmentation.regions import Batch, jitter
from core.augmentation.result import Change, Condition
from core.base.errors import InputError
from core.base.progress import Progress
from core.base.records import Array, Record
from core.base.seeds import derive, make_generator
from core.models.classifier import Classifier
from core.training.fine_tuning import tunable_weights
from core.training.hardening import attacked, damaged
from core.training.loop import Schedule, train

# Chosen on sample:cnn, with a sixth of the sample's training images held out.
ATTACK_STEPS, MOST_EPOCHS = 1, 12
# Round numbers, with no recorded tuning.
FEWEST_EPOCHS, TRAINING_SECONDS = 2, 150
RISING_SHARE = 0.25
"""Of the steps, over which the budget rises from nothing. Attacked in full at once, a model may give up and guess."""
DAMAGED_SHARE = 0.7
TESTING_SECONDS, FEWEST_TESTED, MOST_TESTED = 15, 50, 1000
PASSES_AN_ATTACK = 400
DAMAGES_AN_IMAGE = 4


@dataclass(frozen=True)
class HardeningTask:
    model: Classifier
    soft_labels: np.ndarray


class Hardened(Record):
    weights: dict[str, Array]
    losses: list[float]
    seconds: float


def harden(experiment: Experiment, task: HardeningTask, progress: Progress) -> Hardened:
    start, config, size = perf_counter(), experiment.config, len(experiment.training)
    model, seed = copy.deepcopy(task.model).to(experiment.device), derive(config.seed, 6)
    images, targets = (
        torch.as_tensor(array[experiment.training], device=experiment.device)
        for array in (experiment.images, task.soft_labels)
    )
    passes = 3 + 2 * ATTACK_STEPS if config.harden else 3
    affordable = round(TRAINING_SECONDS / (size * passes * experiment.learner.pass_seconds))
    epochs = config.epochs or min(MOST_EPOCHS, max(FEWEST_EPOCHS, affordable))
    schedule = Schedule(epochs=epochs, batch_size=min(64, max(16, size // 64)), learning_rate=FINE_TUNING_RATE)
    rising, steps = RISING_SHARE * epochs * size / schedule.batch_size, itertools.count(1)
    generator = make_generator(seed)

    def batches(drawn: Tensor) -> Batch:
        x, y = unit(images[drawn]), targets[drawn]
        if config.flip:
            x, y = jitter(x, y, flip=True)
        if config.damage:
            x = damaged(x, generator, DAMAGED_SHARE)
        x = x.contiguous(memory_format=torch.channels_last)
        if config.harden:
            x = attacked(model, x, y, config.harden * min(1, next(steps) / rising), ATTACK_STEPS)
        return x, y

    losses = train(
        model, size, batches, schedule, seed, tuned=tunable_weights(model), progress=progress, curve="Hardening"
    )
    if not np.isfinite(losses[-1]):
        raise InputError("Hardening diverged. Try a smaller budget, or another seed.")
    return Hardened(weights=weights_of(model), losses=losses, seconds=perf_counter() - start)


def changes_under_stress(
    experiment: Experiment, before: Classifier, after: Classifier, progress: Progress
) -> dict[Condition, Change]:
    """Under attack and under damage, as far as they were trained against. Both models meet the same test images."""
    config, changes = experiment.config, dict[Condition, Change]()
    if config.harden:
        x, y = _some_test_images(experiment, PASSES_AN_ATTACK)
        held = []
        for model, start, end in ((before, 0, 0.3), (after, 0.3, 0.9)):
            stage = progress.part(start, end, "Attacking the model, before and after")
            found = attack_within(Goal(model, x, y, "inf"), config.harden, seed=derive(config.seed, 7), progress=stage)
            held.append((found.distances.isinf() & (model.logits(x).argmax(1) == y)).cpu().numpy())
        changes["attacked"] = measures.change(*held)
    if config.damage:
        progress(0.9, "Damaging the test images")
        x, y = _some_test_images(experiment, DAMAGES_AN_IMAGE)
        generator, right = make_generator(config.seed, 8), []
        for _ in range(DAMAGES_AN_IMAGE):
            spoilt = damaged(x, generator)
            right.append([(model.logits(spoilt).argmax(1) == y).cpu().numpy() for model in (before, after)])
        changes["damaged"] = measures.change(*np.mean(right, 0))
    return changes


def _some_test_images(experiment: Experiment, passes: int) -> tuple[Tensor, Tensor]:
    """As many as can be afforded at this many passes each, drawn at random."""
    affordable = round(TESTING_SECONDS / (passes * experiment.learner.pass_seconds))
    count = min(MOST_TESTED, max(FEWEST_TESTED, affordable))
    chosen = np.random.default_rng(experiment.config.seed).permutation(experiment.testing)[:count]
    return experiment.tensor(chosen), torch.as_tensor(experiment.labels[chosen], device=experiment.device)
