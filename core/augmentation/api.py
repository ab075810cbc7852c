"""Can generated patches and distilled labels train a better model? The comparison from start to end."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from core.augmentation import evidence, exports, measures
from core.augmentation.arms import transform_of
from core.augmentation.config import Arm, AugmentConfig
from core.augmentation.experiment import Experiment
from core.augmentation.preparation import prepare, read
from core.augmentation.result import AugmentResult
from core.augmentation.students import sum_up
from core.augmentation.teachers import pooled
from core.augmentation.training import Training
from core.augmentation.wording import Standings, about_labels
from core.base.devices import device_name, falling_back_to_cpu
from core.base.progress import SILENT, Progress
from core.data.dataset import Dataset
from core.data.options import AS_FOUND, AS_THE_FIRST, DataOptions, SourceOptions
from core.data.sources import Source
from core.data.together import Input
from core.models.classifier import Classifier
from core.models.options import AS_SAVED, ModelOptions, require_no_model
from core.runs.spread import LOCAL, Spread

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
) -> AugmentResult:
    """Train a student for each arm and repeat, and test them all on the same held-out images.

    Without `test`, that is the data's own test part or else a fifth of its images, with copies and groups together.
    `output` is a folder for the best student, the soft labels, the doubtful labels and the batch transform.
    """
    require_no_model(model_options, "Augmentation")
    testing = None if test is None else Input(test, data_options.overridden(test_options), "test", limit)
    own, separate = read(Input(data, data_options, "train", limit), testing, config)
    experiment = prepare(own, separate, config)
    trained = Training(experiment, spread).run(progress.part(0, 0.97))
    progress(0.97, "Gathering the evidence")

    students = {arm: trained.students[arm, experiment.mask_size] for arm in config.arms}
    arms = {arm: sum_up(students[arm]) for arm in config.arms}
    tallies = np.array([[student.tally for student in repeats] for repeats in students.values()])
    groups = None if experiment.groups is None else experiment.groups[experiment.testing]
    standings = Standings(
        {arm: found.scores[experiment.measure].mean for arm, found in arms.items()},
        measures.noise_margins(tallies, groups, config.seed),
        experiment.segments,
    )
    teaching = pooled(trained.teachings) if trained.teachings else None
    labels = evidence.label_evidence(experiment, teaching, own) if teaching else None
    models = {arm: experiment.model(weights=repeats[0].weights) for arm, repeats in students.items()}
    seniors = [experiment.widened().model(weights=senior.weights) for senior in trained.seniors]

    if output is not None:
        folder, name = Path(output), "segmenter" if experiment.segments else "student"
        exports.write_model(folder, name, experiment, models[standings.overall[0]])
        if seniors:
            exports.write_model(folder, "teacher", experiment.widened(), seniors[0])
        if teaching:
            exports.write_labels(folder, experiment, teaching, own)
        if recipe := next((arm for arm in _EXPORTED if arm in arms), None):
            trial = replace(trained.trial(recipe, experiment.mask_size, 0), teaching=teaching)
            exports.write_augmented(folder, experiment, transform_of(experiment, trial))

    return AugmentResult(
        finding=standings.sentence() + about_labels(labels),
        notes=[
            *standings.notes(),
            *_about_seniors(experiment, seniors),
            _describe(experiment, own, separate),
            *dict.fromkeys([*own.notes, *(separate.notes if separate else ())]),
        ],
        fingerprints={"data": own.fingerprint()} | ({"test": separate.fingerprint()} if separate else {}),
        seconds=trained.seconds,
        device=device_name(experiment.device),
        config=config,
        reading=own.reading,
        class_names=list(experiment.class_names),
        measure=experiment.measure,
        arms=arms,
        sweep={
            size: measures.score([student.scores[experiment.measure] for student in trained.students["paper", size]])
            for size in sorted(config.sweep)
        },
        leader=standings.ranked[0],
        winner=standings.winner,
        noise=standings.noise,
        patches=evidence.patch_evidence(experiment, trained.generators) if trained.generators else None,
        labels=labels,
        predictions=evidence.predictions(experiment, models),
    )


def _about_seniors(experiment: Experiment, seniors: list[Classifier]) -> list[str]:
    if not seniors:
        return []
    truth = experiment.labels[experiment.testing]
    tallies = [measures.tally(experiment.predict(senior, experiment.testing), truth) for senior in seniors]
    error = measures.percent(np.sum(tallies, (0, 1)))
    size = ", a network twice as wide," if experiment.config.network == "small" else ""
    return [f"The improved recipe's senior teacher{size} itself gets {error:.1f}% of test images wrong."]


def _describe(experiment: Experiment, own: Dataset, separate: Dataset | None) -> str:
    source = "held-out images" if own.groups is None else "images of held-out groups"
    if separate:
        source = "separate images"
    repeats, noise = experiment.config.repeats, experiment.config.label_noise
    wrong = f", {noise:.0%} of them mislabelled on purpose," if noise else ""
    return (
        f"Each recipe trained {'once' if repeats == 1 else f'{repeats} times'} for {experiment.schedule.epochs} epochs "
        f"on {len(experiment.training):,} images of {own.name}{wrong} "
        f"and was tested on {len(experiment.testing):,} {source}."
    )
