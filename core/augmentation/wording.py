"""The sentences of a finding about the model that is handed over, and the notes under it."""

from collections.abc import Mapping

from core.augmentation.config import Arm
from core.augmentation.experiment import Experiment
from core.augmentation.learners import FineTuned
from core.augmentation.result import ArmResult, Change, Condition, Exported, LabelEvidence, spell_budget
from core.augmentation.standings import IN_A_SENTENCE
from core.models.pretrained.names import is_photographs


def about_model(experiment: Experiment, exported: Exported, changes: Mapping[Condition, Change], compared: bool) -> str:
    """`compared`: an earlier sentence has named the network and the recipes."""
    title = experiment.learner.title
    if experiment.config.hardens:
        return _about_hardening(experiment, changes)
    if exported.arm is None:
        return _about_no_gain(experiment, changes["clean"])
    subject = "The model to download"
    if not compared:
        subject += f", {title} trained with {IN_A_SENTENCE[exported.arm]},"
    if experiment.segments:
        return f"{subject} {_overlap(experiment, exported)}."
    said = f"{subject} gets {exported.scores['top1_error']:.1f}% of test images wrong"
    if not changes:
        return f"{said}."
    said += f", against {_before(experiment, changes['clean'])}"
    return f"{said}." if changes["clean"].is_clear else f"{said}. That is within noise: try more images or --epochs."


def _before(experiment: Experiment, clean: Change) -> str:
    assert isinstance(experiment.learner, FineTuned)
    return f"{100 - clean.before:.1f}% {'with only a new last layer' if experiment.learner.has_new_head else 'before'}"


def _about_no_gain(experiment: Experiment, clean: Change) -> str:
    return (
        f"Fine-tuning did not help {experiment.learner.title}: it then gets {100 - clean.after:.1f}% of test images "
        f"wrong, against {_before(experiment, clean)}. So the model to download is the one without fine-tuning, with "
        "calibrated probabilities. To gain, it needs more images that it has not learnt from."
    )


def _overlap(experiment: Experiment, exported: Exported) -> str:
    scores, (_, *names) = exported.scores, experiment.class_names
    if "region_iou" not in scores:
        return "could not be tested on regions, since the test masks hold none"
    regions = f"the true {names[0]} regions" if len(names) == 1 and not names[0].isdigit() else "the true regions"
    average = ", averaged over their classes," if len(names) > 1 else ""
    return (
        f"overlaps {regions} by {scores['region_iou']:.1f}%{average} and touches {scores['regions_found']:.0f}% of them"
    )


def _about_hardening(experiment: Experiment, changes: Mapping[Condition, Change]) -> str:
    conditions: dict[Condition, str] = {
        "attacked": f"under attack at {spell_budget(experiment.config.harden or 0)}",
        "damaged": "under everyday damage",
        "clean": "on clean images",
    }
    moves = [
        f"{where} from {changes[name].before:.1f}% to {changes[name].after:.1f}%"
        for name, where in conditions.items()
        if name in changes
    ]
    said = f"Hardening takes the accuracy of {experiment.learner.title} {', '.join(moves[:-1])}, and {moves[-1]}."
    if all(change.is_clear and change.after > change.before for name, change in changes.items() if name != "clean"):
        return f"{said} Use the model to download if that is worth its accuracy on clean images."
    remedy = "a smaller budget, more images or more --epochs" if experiment.config.harden else "more images or --epochs"
    return f"{said} That is no clear gain: try {remedy}."


def about_labels(labels: LabelEvidence | None) -> str:
    if labels is None or not (labels.suspects or labels.planted_total):
        return ""
    found = f", among them {labels.planted_found:,} of the {labels.planted_total:,} made wrong on purpose"
    verb = "looks" if labels.suspects == 1 else "look"
    doubted = f"{labels.suspects:,} of {labels.checked:,} labels {verb} wrong"
    return f"{doubted}{found if labels.planted_total else ''}."


def about_teacher(teacher: Experiment, error: float, exported: Exported) -> str:
    who = f"The teacher, {teacher.learner.title}," if teacher.is_frozen else "The improved recipe's senior teacher"
    said = f"{who} itself gets {error:.1%} of test images wrong."
    if 100 * error < exported.scores["top1_error"] and not teacher.config.hardens:
        return f"{said} If its size is no obstacle, take teacher.onnx instead."
    return said


def method_notes(
    experiment: Experiment, exported: Exported, arms: Mapping[Arm, ArmResult], name: str, has_separate_test: bool
) -> list[str]:
    config, learner, notes = experiment.config, experiment.learner, []
    if exported.arm and experiment.repeats > 1:
        notes.append(
            f"The model to download is the first of the {experiment.repeats} trained with "
            f"{IN_A_SENTENCE[exported.arm]}, so its score differs from their mean."
        )
    if isinstance(learner, FineTuned) and not learner.has_new_head and not has_separate_test:
        notes.append(
            "The test images were held out of these. If your model was trained on them, its scores are too good: "
            "give images that it never saw with --test."
        )
    if config.network == "auto" and not isinstance(learner, FineTuned) and not is_photographs(experiment.shape):
        notes.append("If the model may be large, try --network pretrained, which is often far more accurate.")
    source = "held-out images" if experiment.groups is None else "images of held-out groups"
    if has_separate_test:
        source = "separate images"
    who = "The model was hardened"
    if arms:
        fewest, most = (pick(len(arm.losses) for arm in arms.values()) for pick in (min, max))
        times = "once" if experiment.repeats == 1 else f"{experiment.repeats} times"
        epochs = f"{fewest} to {most}" if fewest < most else str(most)
        who = f"Each recipe trained {times} for {epochs} {'epoch' if most == 1 else 'epochs'}"
    wrong = f", {config.label_noise:.0%} of them mislabelled on purpose," if config.label_noise else ""
    notes.append(
        f"{who} on {len(experiment.training):,} images of {name}{wrong} "
        f"and was tested on {len(experiment.testing):,} {source}."
    )
    return notes
