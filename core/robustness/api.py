"""The public function: how large a change fools a model, or how accurate it stays under attack and damage."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from core.base.devices import device_name, falling_back_to_cpu, true_float32
from core.base.errors import InputError
from core.base.progress import SILENT, Progress
from core.base.result import fingerprint, timed
from core.data.dataset import Dataset
from core.data.options import AS_FOUND, DataOptions
from core.data.sources import Source, find, is_table
from core.models.load import ModelSource
from core.models.options import AS_SAVED, ModelOptions
from core.models.pairing import load_pair
from core.robustness.budgets import Attacked, AttackedGroup, attack_group, budget_scores, examples_to_show, joined
from core.robustness.clever.second_order import require_smooth
from core.robustness.config import RobustnessConfig
from core.robustness.context import ScoringContext
from core.robustness.damage import DamagedGroup, damage_group, damage_scores
from core.robustness.distances import GroupScores, score_group
from core.robustness.exports import write_files
from core.robustness.pieces import Models
from core.robustness.proof import why_no_proof
from core.robustness.result import REVISION, RobustnessResult
from core.robustness.selection import Subject, choose_inputs
from core.robustness.wording.findings import finding_of, notes_on
from core.robustness.wording.ranking import ranking
from core.runs.spread import LOCAL, Spread


@falling_back_to_cpu
@true_float32()
def assess_robustness(
    model: ModelSource,
    data: Source,
    config: RobustnessConfig = RobustnessConfig(),
    progress: Progress = SILENT,
    *,
    data_options: DataOptions = AS_FOUND,
    model_options: ModelOptions = AS_SAVED,
    output: str | Path | None = None,
    spread: Spread = LOCAL,
    limit: int | None = None,
    skip: int = 0,
    versus: Sequence[ModelSource] = (),
) -> RobustnessResult:
    """Test `limit` inputs of `data`, or of its test part, from position `skip` on.

    The models in `versus` are tested on the same inputs, each also with the others' examples, and all are ranked.
    `output` is a folder for CSV files and the adversarial examples.
    """
    model_options.require_among([model, *versus])
    found = find(data, data_options)
    loaders = [
        partial(load_pair, source, found, model_options, data_options, part="test") for source in (model, *versus)
    ]
    subjects = choose_inputs((model, *versus), loaders, config, limit, skip, read_whole=is_table(found))
    assessment = _Assessment(subjects, config, spread)
    if config.measures_distances:
        assessment.measure_distances(progress)
    share = 0.8 if config.eps and config.damage else float(bool(config.eps))
    if config.eps:
        assessment.measure_at_budgets(progress.part(0, share))
    if config.damage:
        assessment.measure_under_damage(progress.part(share, 1))
    first, *others = [
        tested.result(output, "" if number == 1 else f"-{number}") for number, tested in enumerate(assessment.tested, 1)
    ]
    if not others:
        return first
    warnings = [f"{subject.name}: {subject.model.opening}" for subject in subjects if subject.model.opening]
    finding = " ".join([*warnings, ranking([first, *others])])
    return first.model_copy(update={"finding": finding, "own_finding": first.finding, "versus": others})


class _Tested:
    """One model, and the fields of its result as they are gathered."""

    def __init__(self, subject: Subject, config: RobustnessConfig) -> None:
        self.subject = subject
        self.fingerprints = {"model": subject.model.fingerprint(), "data": subject.chosen.fingerprint()}
        source = subject.chosen if subject.chosen.is_images else subject.loaded
        self.context = ScoringContext.set_up(subject.model, source, config)
        self.seconds = Counter[str]()
        self.fields: dict[str, Any] = {"inputs": []}
        self.attacked: Attacked | None = None
        self.no_proof = ""
        if config.second_order and not subject.model.has_gradients:
            raise InputError(f"{subject.name} has no gradients, so it has no second-order score. Leave that out.")
        if config.second_order:
            require_smooth(self.context)
        if config.measures_distances or config.eps:
            with timed(self.seconds, "certify"):  # type: ignore[arg-type]
                self.no_proof = why_no_proof(self.context, len(subject.chosen))

    def note_answers(self, predicted: np.ndarray) -> None:
        data = self.subject.chosen
        self.fields["positions"] = data.positions
        self.fields["clean_accuracy"] = None if data.y is None else (predicted == data.y).mean()

    def result(self, output: str | Path | None, suffix: str) -> RobustnessResult:
        subject, context = self.subject, self.context
        model, data = subject.model, subject.chosen
        result = RobustnessResult(
            finding="",
            fingerprints=self.fingerprints,
            seconds=dict(self.seconds),
            device=device_name(context.device),
            revision=REVISION,
            config=context.config,
            model=subject.name,
            data=data.name,
            class_names=list(model.class_names),
            columns=list(data.columns),
            reading=data.reading,
            table=context.columns,
            image_shape=data.shape if data.is_images else (),
            radius=context.radius,
            passed_over=subject.passed_over,
            no_proof=self.no_proof,
            has_gradients=model.has_gradients,
            **self.fields,
        )
        notes = [*model.notes, *data.notes, *notes_on(result, subject, self.attacked)]
        result = result.model_copy(update={"finding": f"{model.opening} {finding_of(result)}".strip(), "notes": notes})
        if output is not None:
            write_files(Path(output), suffix, result, data, self.attacked)
        return result


class _Assessment:
    """Cuts the inputs into groups, has each group worked on for all the models, and gathers what comes back."""

    def __init__(self, subjects: list[Subject], config: RobustnessConfig, spread: Spread) -> None:
        self.config, self.spread = config, spread
        self.tested = [_Tested(subject, config) for subject in subjects]
        self.models = Models([each.context for each in self.tested], [not each.no_proof for each in self.tested])
        chosen = [subject.chosen for subject in subjects]
        size = _group_size(max(data.x[0].size for data in chosen), config, self.tested[0].context.device.type)
        facts = [str((REVISION, size, self.models.proves)), config.model_dump_json()]
        for each in self.tested:
            facts += [*each.fingerprints.values(), each.subject.loaded.fingerprint()]
        stamp = fingerprint(np.array(facts), chosen[0].positions)[:16]
        self.groups = {
            f"{stamp}-{first}": [data.take(slice(first, first + size)) for data in chosen]
            for first in range(0, len(chosen[0]), size)
        }

    def measure_distances(self, progress: Progress) -> None:
        for each, parts in self._by_model("scores", score_group, GroupScores, progress):
            each.fields["inputs"] = [item for part in parts for item in part.inputs]

    def measure_at_budgets(self, progress: Progress) -> None:
        for each, parts in self._by_model("budgets", attack_group, AttackedGroup, progress):
            each.attacked = attacked = joined(parts)
            each.note_answers(attacked.predicted)
            each.fields["budgets"] = budget_scores(attacked, self.config.eps)
            each.fields["examples"] = examples_to_show(attacked, each.subject.chosen)
            each.fields["misleading_gradients"] = attacked.suspect.mean() > 0.5

    def measure_under_damage(self, progress: Progress) -> None:
        for index, (each, parts) in enumerate(self._by_model("damage", damage_group, DamagedGroup, progress)):
            each.note_answers(np.concatenate([part.predicted for part in parts]))
            each.fields["damage"] = damage_scores(each.context, [group[index] for group in self.groups.values()], parts)

    def _by_model(
        self, kind: str, work: Callable[[Models, list[Dataset], Progress], Any], outcome: type[Any], progress: Progress
    ) -> list[tuple[_Tested, list[Any]]]:
        """Each model with its part of every group's outcome. Their seconds are added up on the way."""
        pieces = {f"{kind}-{name}": group for name, group in self.groups.items()}
        done = self.spread.map(work, self.models, pieces, outcome, progress).values()
        gathered = [(each, [group.models[index] for group in done]) for index, each in enumerate(self.tested)]
        for each, parts in gathered:
            for part in parts:
                each.seconds.update(part.seconds)
        return gathered


def _group_size(values: int, config: RobustnessConfig, device: str) -> int:
    """Large groups fill the attack's batches. Small ones lose less work when a long run is interrupted."""
    room = 16 if device == "cuda" else 1
    if not config.measures_distances:
        return max(1, min(512 * room, 2**21 * room // values))
    return max(1, min(32 * room, 2**17 * room // values, 2**21 * room // math.prod(config.budget)))
