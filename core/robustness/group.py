"""Scoring and attacking one group of inputs: the piece of work that is spread, saved and resumed."""

import math
from typing import Any

import numpy as np

from core.base.errors import InputError
from core.base.progress import Progress
from core.base.records import Record
from core.base.result import timed
from core.data.dataset import Dataset
from core.robustness.clever import clever
from core.robustness.context import ScoringContext
from core.robustness.refutation import Attack, attack
from core.robustness.result import InputScore
from core.robustness.score import Estimate, doubts
from core.robustness.targets import choose_targets


class GroupScores(Record):
    inputs: list[InputScore]
    seconds: dict[str, float]


def score_group(context: ScoringContext, data: Dataset, progress: Progress) -> GroupScores:
    assert data.positions is not None
    seconds = {"clever": 0.0, "attack": 0.0}
    with timed(seconds, "clever"):
        model = context.gradients.model
        inputs = data.tensor(model.mean.device)
        logits = model.logits(inputs)
    if not logits.isfinite().all():
        raise InputError(f"{model.name} gives NaN or infinite outputs on {data.name}.")
    predicted = logits.argmax(1)
    targets = [
        choose_targets(own, position, context.config, model.class_names)
        for own, position in zip(logits.cpu().numpy(), data.positions.tolist(), strict=True)
    ]
    live = [row for row, aims in enumerate(targets) if aims]
    evidence: dict[int, dict[str, Any]] = {}
    if live:
        # An attack costs about as much as a thousand sampled gradients, and the comparison ten times that.
        samples = math.prod(context.config.budget)
        share = samples / (samples + (10_000 if context.config.compare else 1_000))
        with timed(seconds, "clever"):
            sampling = progress.part(0, share, "Sampling gradients")
            estimates = clever(context, inputs[live], logits[live], [targets[row] for row in live], sampling)
        with timed(seconds, "attack"):
            attacks = attack(context, inputs[live], predicted[live], estimates, progress.part(share, 1, "Attacking"))
        for row, found, attacked in zip(live, estimates, attacks, strict=True):
            evidence[row] = _evidence(int(predicted[row]), found, attacked, context.radius)
    scores = [_input_score(data, row, own, evidence.get(row, _NOTHING)) for row, own in enumerate(predicted.tolist())]
    return GroupScores(inputs=scores, seconds=seconds)


def _input_score(data: Dataset, row: int, predicted: int, evidence: dict[str, Any]) -> InputScore:
    assert data.positions is not None
    position = int(data.positions[row])
    label = None if data.y is None else int(data.y[row])
    flags = ["misclassified"] * (label not in (None, predicted)) + evidence["flags"]
    name = data.names[row] if data.names else f"#{position}"
    return InputScore(
        position=position, name=name, label=label, predicted=predicted, x=data.x[row], **evidence | {"flags": flags}
    )


def _evidence(predicted: int, found: Estimate, attacked: Attack, radius: float) -> dict[str, Any]:
    distance, raw_score = attacked.distance, found.targets[0].score
    succeeded = math.isfinite(distance)
    crossed = attacked.logits > attacked.logits[predicted]
    return {
        "score": min(raw_score, distance),
        "raw_score": raw_score,
        "interval": found.interval,
        "bootstrap_p": found.bootstrap_p,
        "targets": [
            target.model_copy(update={"score": min(target.score, distance)}) if crossed[target.target] else target
            for target in found.targets
        ],
        "batch_maxima": found.batch_maxima,
        "dropped_targets": np.array(list(found.dropped), np.int32),
        "dropped_scores": np.array(list(found.dropped.values()), np.float32),
        "attack_distance": distance,
        "adversarial": attacked.example if succeeded else None,
        "adversarial_class": int(attacked.logits.argmax()) if succeeded else None,
        "flags": doubts(found, distance, attacked.distance_with_gradients, radius),
        "comparison": attacked.comparison,
    }


_NOTHING: dict[str, Any] = {
    **dict.fromkeys(["score", "raw_score", "attack_distance"], 0.0),
    **dict.fromkeys(["bootstrap_p", "adversarial", "adversarial_class"]),
    **dict.fromkeys(["batch_maxima", "dropped_targets", "dropped_scores"], np.empty(0)),
    "interval": (0.0, 0.0),
    "targets": [],
    "flags": ["already-target"],
}
