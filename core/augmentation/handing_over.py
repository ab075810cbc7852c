"""The model that a run hands over: hardened if that was asked for, calibrated, and tested as it is saved."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from core.augmentation import measures
from core.augmentation.config import Arm
from core.augmentation.experiment import Experiment, load_weights
from core.augmentation.hardening import Hardened, HardeningTask, changes_under_stress, harden
from core.augmentation.labels import one_hot
from core.augmentation.learners import FineTuned
from core.augmentation.result import Change, Condition, Exported
from core.augmentation.students import tested
from core.augmentation.training import Training
from core.base.progress import Progress
from core.base.result import timed
from core.models.classifier import Classifier
from core.runs.spread import Spread
from core.training.calibration import Divided, divide_last_layer, fit_temperature

_CLOSE_CALL = 0.5
"""A gap between the first two logits. bfloat16 moves it by far less."""


@dataclass(frozen=True)
class HandOver:
    model: Classifier
    exported: Exported
    changes: dict[Condition, Change]


def hand_over(training: Training, arm: Arm | None, progress: Progress) -> HandOver:
    """`arm` is the recipe whose first student is taken. Without one, it is the model that the run started from.

    That model is also handed back if training has only made it worse.
    """
    experiment, config = training.experiment, training.experiment.config
    learner = experiment.learner
    trained: nn.Module = learner.model
    if arm:
        trained = experiment.restored(training.students[arm, experiment.mask_size][0].weights)
    model = learner.finished(trained)
    if experiment.segments:
        return HandOver(model, Exported(arm=arm, scores=tested(experiment, trained)[1]), {})

    truth, logits = experiment.labels[experiment.testing], held_out_logits(experiment, trained)
    before = (learner.model, held_out_logits(experiment, learner.model)) if isinstance(learner, FineTuned) else None
    changes: dict[Condition, Change] = {}
    if config.hardens:
        before = before or (model, logits)
        model = _hardened(training, model, progress.part(0, 0.6, "Hardening the model"))
        with timed(training.seconds, "testing"):
            parts = [model.logits(experiment.tensor(at)) for at in experiment.chunks(experiment.testing)]
            logits = torch.cat(parts).cpu().numpy()
            changes = changes_under_stress(experiment, before[0], model, progress.part(0.6, 1))
    if before:
        changes = {"clean": measures.change(before[1].argmax(1) == truth, logits.argmax(1) == truth), **changes}
        if not config.hardens and changes["clean"].after < changes["clean"].before:
            arm, (model, logits) = None, before
    temperature = fit_temperature(logits, one_hot(truth, experiment.classes))
    exported = Exported(
        arm=arm,
        scores={"top1_error": 100 * float(np.mean(logits.argmax(1) != truth))},
        temperature=temperature,
        confidence=100 * float(torch.tensor(logits / temperature).softmax(1).amax(1).mean()),
    )
    return HandOver(calibrated(model, temperature, experiment), exported, changes)


def held_out_logits(experiment: Experiment, trained: nn.Module) -> np.ndarray:
    """Features may have been computed in bfloat16, so close calls pass through the model as it is exported."""
    logits = torch.cat([experiment.logits(trained, at) for at in experiment.chunks(experiment.testing)]).cpu().numpy()
    ranked = np.sort(logits, 1)
    close = np.flatnonzero(ranked[:, -1] - ranked[:, -2] < _CLOSE_CALL)
    if experiment.is_frozen and len(close):
        model = experiment.learner.finished(trained)
        logits[close] = model.logits(experiment.tensor(experiment.testing[close])).cpu().numpy()
    return logits


def calibrated(model: Classifier, temperature: float, experiment: Experiment) -> Classifier:
    """The divisor goes into the last layer where it can, so that the architecture stays what it was."""
    x = experiment.tensor(experiment.testing[:4])
    wanted = (model.logits(x) / temperature).softmax(1)
    folded = model.replace(network=divide_last_layer(model.network, temperature))
    if torch.allclose(folded.logits(x).softmax(1), wanted, atol=1e-3):
        return folded
    return model.replace(network=Divided(model.network, temperature))


def _hardened(training: Training, model: Classifier, progress: Progress) -> Classifier:
    """It learns from the corrected labels if teachers have corrected them."""
    experiment = training.experiment
    labels = training.teachings[0].corrected if training.teachings else one_hot(experiment.labels, experiment.classes)
    pieces = {f"{model.fingerprint()[:16]}-{len(training.teachings)}": HardeningTask(model, labels)}
    here = Spread(checkpoints=training.spread.checkpoints)
    (outcome,) = training.map("hardening", here, harden, pieces, Hardened, progress)
    hardened = copy.deepcopy(model)
    load_weights(hardened, outcome.weights)
    return hardened
