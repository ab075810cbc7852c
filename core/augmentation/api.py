"""How can this model, or a model of this data, be made better? A run from start to end."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from core.augmentation import evidence, exports, measures, wording
from core.augmentation.arms import transform_of
from core.augmentation.config import Arm, AugmentConfig
from core.augmentation.handing_over import calibrated, hand_over, held_out_logits
from core.augmentation.labels import Teaching, one_hot
from core.augmentation.learners import FineTuned
from core.augmentation.result import ArmResult, AugmentResult, Exported
from core.augmentation.setting_up import SetUp, set_up
from core.augmentation.standings import Standings
from core.augmentation.students import sum_up
from core.augmentation.teachers import pooled
from core.augmentation.training import Training
from core.base.devices import device_name, falling_back_to_cpu
from core.base.progress import SILENT, Progress
from core.data.options import AS_FOUND, AS_THE_FIRST, DataOptions, SourceOptions
from core.data.sources import Source
from core.data.together import Input
from core.models.load import ModelSource
from core.models.options import AS_SAVED, ModelOptions
from core.runs.spread import LOCAL, Spread
from core.training.calibration import fit_temperature

_DEFAULTS = AugmentConfig()
_EXPORTED: tuple[Arm, ...] = ("best", "paper", "labels", "patches")


@falling_back_to_cpu
def compare_augmentations(
    data: Source,
    test: "Source | None" = None,
    config: AugmentConfig = _DEFAULTS,
    progress: Progress = SILENT,
    *,
    data_options: DataOptions = AS_FOUND,
    model_options: ModelOptions = AS_SAVED,
    output: str | Path | None = None,
    spread: Spread = LOCAL,
    test_options: SourceOptions = AS_THE_FIRST,
    limit: int | None = None,
    model: ModelSource | None = None,
) -> AugmentResult:
    """Train a student for each arm and repeat, test them all on the same held-out images, and hand over the best.

    Without `test`, that is the data's own test part or else a fifth of its images, with copies and groups together.
    `model` is where every student starts: a file, a module or a timm name. It is never changed.
    `output` is a folder for the best student, the soft labels, the doubtful labels and the batch transform.
    """
    testing = None if test is None else Input(test, data_options.overridden(test_options), "test", limit)
    found = set_up(
        Input(data, data_options, "train", limit), testing, config, model, model_options, progress.part(0, 0.03)
    )
    config, own, separate = found.experiment.config, found.own, found.separate
    trained_by = 0.95
    if config.hardens:
        trained_by = 0.4 if config.arms else 0.03
    training = Training(found.experiment, spread, found.encoder)
    if config.arms:
        training.run(progress.part(0.03, trained_by))
    experiment = training.experiment

    students = {arm: training.students[arm, experiment.mask_size] for arm in config.arms}
    arms = {arm: sum_up(students[arm], training.shared_seconds(arm)) for arm in config.arms}
    standings = _standings(training, arms) if arms else None
    handed = hand_over(training, standings.overall[0] if standings else None, progress.part(trained_by, 0.97))
    progress(0.97, "Gathering the evidence")
    teaching = pooled(training.teachings) if training.teachings else None
    labels = evidence.label_evidence(experiment, teaching, own) if teaching else None
    folder = None if output is None else Path(output)
    if folder:
        exports.write_student(folder, handed.model, experiment)
        _write_teaching(folder, training, teaching, found)
    firsts = {arm: experiment.restored(repeats[0].weights) for arm, repeats in students.items()}

    learner = experiment.learner
    sentences = [
        learner.model.opening,
        standings.sentence(learner.title) if standings and len(arms) > 1 else "",
        wording.about_model(experiment, handed.exported, handed.changes, compared=len(arms) > 1),
        wording.about_labels(labels),
    ]
    notes = [
        *found.notes,
        *(standings.notes() if standings else ()),
        *_about_teacher(training, handed.exported, folder),
        *wording.method_notes(experiment, handed.exported, arms, own.name, separate is not None),
        *own.notes,
        *(separate.notes if separate else ()),
    ]
    fingerprints = {"data": own.fingerprint()} | ({"test": separate.fingerprint()} if separate else {})
    if isinstance(learner, FineTuned):
        fingerprints["model"] = learner.model.fingerprint()
    return AugmentResult(
        finding=" ".join(filter(None, sentences)),
        notes=list(dict.fromkeys(notes)),
        fingerprints=fingerprints,
        seconds=training.seconds,
        device=device_name(experiment.device),
        config=config,
        reading=own.reading,
        class_names=list(experiment.class_names),
        measure=experiment.measure,
        network=learner.title,
        arms=arms,
        sweep={
            size: measures.score([student.scores[experiment.measure] for student in training.students["paper", size]])
            for size in sorted(config.sweep)
        },
        leader=standings.ranked[0] if standings else None,
        winner=standings.winner if standings else None,
        noise=standings.noise if standings else None,
        exported=handed.exported,
        before_after=handed.changes,
        patches=evidence.patch_evidence(experiment, training.generators) if training.generators else None,
        labels=labels,
        predictions=evidence.predictions(experiment, firsts) if firsts else None,
    )


def _standings(training: Training, arms: dict[Arm, ArmResult]) -> Standings:
    experiment = training.experiment
    tallies = np.array([[student.tally for student in training.students[arm, experiment.mask_size]] for arm in arms])
    groups = None if experiment.groups is None else experiment.groups[experiment.testing]
    return Standings(
        {arm: found.scores[experiment.measure].mean for arm, found in arms.items()},
        measures.noise_margins(tallies, groups, experiment.config.seed),
        experiment.segments,
        {arm: sum(found.seconds.values()) for arm, found in arms.items()}
        if experiment.config.equal == "time"
        else None,
    )


def _write_teaching(folder: Path, training: Training, teaching: Teaching | None, found: SetUp) -> None:
    experiment = training.experiment
    if teaching:
        exports.write_labels(folder, experiment, teaching, found.own)
    if recipe := next((arm for arm in _EXPORTED if arm in experiment.config.arms), None):
        trial = replace(training.trial(recipe, experiment.mask_size, 0), teaching=teaching)
        exports.write_augmented(folder, experiment, transform_of(experiment, trial))


def _about_teacher(training: Training, exported: Exported, folder: Path | None) -> list[str]:
    """Test the teacher of all training images, if there is one, and write it to the folder."""
    if not (strongest := training.strongest_teacher()):
        return []
    experiment, weights = strongest
    trained, truth = experiment.restored(weights), experiment.labels[experiment.testing]
    logits = held_out_logits(experiment, trained)
    if folder:
        temperature = fit_temperature(logits, one_hot(truth, experiment.classes))
        model = calibrated(experiment.learner.finished(trained), temperature, experiment)
        exports.write_model(folder, "teacher", model, experiment.learner)
    return [wording.about_teacher(experiment, float(np.mean(logits.argmax(1) != truth)), exported)]
