"""Proving, estimating and attacking one group of inputs: the piece of work that is spread, saved and resumed."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from core.attacks.goal import Found
from core.base.devices import true_float32
from core.base.progress import Progress
from core.base.records import Record
from core.base.result import timed
from core.data.dataset import Dataset
from core.data.images.levels import as_bytes
from core.robustness.clever.estimate import clever
from core.robustness.clever.second_order import second_order_score
from core.robustness.clever.slope import slope_score
from core.robustness.context import ScoringContext
from core.robustness.pieces import Models, input_name
from core.robustness.proof import proved_radii
from core.robustness.refutation import Attack, attack, shared_rows, within_rules
from core.robustness.rounding import in_whole_levels
from core.robustness.scores import InputScore
from core.robustness.tables.changes import changes, in_words
from core.robustness.targets import choose_targets
from core.robustness.verdict import Refuter, judge, offsets_on_the_way

_SECOND_ORDER_TARGETS = 2


class ModelScores(Record):
    inputs: list[InputScore]
    seconds: dict[str, float]


class GroupScores(Record):
    models: list[ModelScores]


@true_float32()
def score_group(models: Models, group: Sequence[Dataset], progress: Progress) -> GroupScores:
    scorings = [_Scoring(context, data) for context, data in zip(models.contexts, group, strict=True)]
    share = 0.8 if any(models.proves) else 0.97
    for index, scoring in enumerate(scorings):
        scoring.search(progress.part(0, share).part(index / len(scorings), (index + 1) / len(scorings)))
    for one, other in models.exchanges():
        scorings[one].try_examples_of(scorings[other])
    progress(share, "Proving" if any(models.proves) else "Checking the scores")
    return GroupScores(models=[scoring.scores(proves) for scoring, proves in zip(scorings, models.proves, strict=True)])


class _Scoring:
    """One model on one group. An input is live unless it is in the target class already."""

    attacked: Attack

    def __init__(self, context: ScoringContext, data: Dataset) -> None:
        assert data.positions is not None
        self.context, self.data, self.positions = context, data, data.positions.tolist()
        self.seconds = {"clever": 0.0, "attack": 0.0, "certify": 0.0}
        with timed(self.seconds, "clever"):
            points = context.points(data)
            logits = context.logits(points)
        self.predicted = logits.argmax(1).tolist()
        targets = [
            choose_targets(own, position, context.config, context.model.class_names)
            for own, position in zip(logits.cpu().numpy(), self.positions, strict=True)
        ]
        self.live = [row for row, aims in enumerate(targets) if aims]
        self.points, self.logits, self.targets = (
            points[self.live],
            logits[self.live],
            [aims for aims in targets if aims],
        )

    def search(self, progress: Progress) -> None:
        if not self.live:
            return
        context = self.context
        # An attack costs about as much as two hundred sampled gradients, and the comparison as ten thousand.
        samples = math.prod(context.config.budget)
        share = samples / (samples + (10_000 if context.config.compare else 200))
        with timed(self.seconds, "clever"):
            sampling = progress.part(0, share, "Sampling gradients")
            self.estimates = clever(context, self.points, self.logits, self.targets, sampling)
        with timed(self.seconds, "attack"):
            order = [[score.target for score in found.targets] + list(found.dropped) for found in self.estimates]
            ranked = torch.tensor(order, device=context.device)
            goal = context.goal(self.points, ranked[:, 0] if context.config.targeted else self.logits.argmax(1))
            self.attacked = attack(context, goal, ranked, progress.part(share, 1, "Attacking"))

    def try_examples_of(self, other: "_Scoring") -> None:
        here, there = shared_rows(self.live, other.live, self.context.device)
        if len(here):
            with timed(self.seconds, "attack"):
                self.attacked = self.attacked.helped_by(here, other.attacked.found.examples[there])

    def scores(self, proves: bool) -> ModelScores:
        evidence: dict[int, dict[str, Any]] = {}
        if self.live:
            parts = zip(self.live, self._judged(), self._examples(), self._proofs(proves), strict=True)
            evidence = {row: judged | example | {"certified": radius} for row, judged, example, radius in parts}
        inputs = [self._input_score(row, evidence.get(row, _NOTHING)) for row in range(len(self.data))]
        return ModelScores(inputs=inputs, seconds=self.seconds)

    def _judged(self) -> list[dict[str, Any]]:
        context, goal, found = self.context, self.attacked.goal, self.attacked.found
        distances, with_gradients = found.distances.tolist(), self.attacked.with_gradients.tolist()
        reached = goal.logits(found.examples)
        judged = []
        for row, (point, logits, estimate) in enumerate(zip(self.points, self.logits, self.estimates, strict=True)):
            refuter = Refuter(found.examples[row] - point, distances[row], reached[row], with_gradients[row])
            with timed(self.seconds, "clever"):
                verdict = judge(context, point, logits, estimate, refuter)
            fields: dict[str, Any] = {
                "score": verdict.score,
                "targets": verdict.targets,
                "flags": verdict.flags,
                "raw_score": estimate.score,
                "interval": estimate.interval,
                "bootstrap_p": estimate.bootstrap_p,
                "points": estimate.points,
                "batch_maxima": estimate.batch_maxima,
                "dropped_targets": np.array(list(estimate.dropped), np.int32),
                "dropped_scores": np.array(list(estimate.dropped.values()), np.float32),
                "comparison": {name: values[row] for name, values in self.attacked.comparison.items()},
            }
            if context.config.compare:
                with timed(self.seconds, "attack"):
                    fields["comparison"]["SLOPE"] = slope_score(context, point, int(logits.argmax()), self.targets[row])
            if context.config.second_order and "masked" not in verdict.flags:
                aims = [target.target for target in estimate.targets[:_SECOND_ORDER_TARGETS]]
                if math.isfinite(refuter.distance):
                    aims = list(dict.fromkeys([*aims, int(refuter.logits.argmax())]))
                with timed(self.seconds, "second order"):
                    score = second_order_score(
                        context, point, logits, aims, offsets_on_the_way(refuter, context.radius)
                    )
                fields["second_order"] = min(score, refuter.distance)
            judged.append(fields)
        return judged

    def _examples(self) -> list[dict[str, Any]]:
        context, goal, data = self.context, self.attacked.goal, self.data.take(np.array(self.live))
        with timed(self.seconds, "attack"):
            found = within_rules(context, goal, self.attacked.found)
            rounded = in_whole_levels(goal, found) if data.is_images else Found.nothing(goal)
            classes = goal.logits(found.examples).argmax(1).tolist()
        examples = context.in_users_units(found.examples, data).cpu().numpy()
        described = []
        for row, distance in enumerate(found.distances.tolist()):
            fields: dict[str, Any] = {"attack_distance": distance, "adversarial": None, "adversarial_class": None}
            if math.isfinite(distance):
                fields |= {"adversarial": examples[row], "adversarial_class": classes[row]}
                if context.columns:
                    fields["change"] = in_words(changes(context.columns, data.x[row], examples[row]))
            if rounded.distances[row].isfinite():
                fields["rounded"] = as_bytes(rounded.examples[row])
            described.append(fields)
        return described

    def _proofs(self, proves: bool) -> Sequence[float | None]:
        if not proves:
            return [None] * len(self.live)
        context, goal = self.context, self.attacked.goal
        with timed(self.seconds, "certify"):
            inputs = self.data.tensor(context.device)[self.live]
            targets = goal.classes if goal.targeted else None
            return proved_radii(context, inputs, self.logits.argmax(1), targets, self.attacked.found.distances)

    def _input_score(self, row: int, evidence: dict[str, Any]) -> InputScore:
        data, position, predicted = self.data, self.positions[row], self.predicted[row]
        label = None if data.y is None else int(data.y[row])
        if label not in (None, predicted):
            evidence = evidence | {"flags": ["misclassified", *evidence["flags"]]}
        name = input_name(data, row)
        return InputScore(position=position, name=name, label=label, predicted=predicted, x=data.x[row], **evidence)


_NOTHING: dict[str, Any] = {
    **dict.fromkeys(["score", "raw_score", "attack_distance"], 0.0),
    **dict.fromkeys(["bootstrap_p", "adversarial", "adversarial_class"]),
    **dict.fromkeys(["batch_maxima", "dropped_targets", "dropped_scores"], np.empty(0)),
    "interval": (0.0, 0.0),
    "targets": [],
    "flags": ["already-target"],
}
