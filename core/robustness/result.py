"""What a robustness assessment found."""

import math
from typing import Any, Literal

from pydantic import Field

from core.base.records import Array, Record
from core.base.result import Result
from core.data.reading import UNSETTLED, Reading
from core.robustness.config import RobustnessConfig
from core.robustness.weibull import Weibull

Flag = Literal["misclassified", "already-target", "masked", "refuted", "fit-rejected", "capped"]


class Fit(Record):
    """A reverse Weibull law fitted to batch maxima."""

    location: float
    scale: float
    shape: float
    ks_d: float
    ks_p: float

    @property
    def law(self) -> Weibull:
        return Weibull(self.location, self.scale, self.shape)  # type: ignore[arg-type]


class TargetScore(Record):
    target: int
    margin: float
    lipschitz: float
    score: float
    """min(margin / lipschitz, R), lowered to the attack's distance if its example crosses this target's boundary."""
    fit: Fit | None
    """None if the maxima were equal, and so gave the Lipschitz constant directly."""


class InputScore(Record):
    position: int
    name: str
    label: int | None
    predicted: int
    x: Array
    score: float
    """`raw_score`, but never more than `attack_distance`."""
    raw_score: float
    interval: tuple[float, float]
    """A 95% bootstrap interval for `raw_score`."""
    bootstrap_p: float | None
    targets: list[TargetScore]
    """The deciding target first."""
    batch_maxima: Array
    """(T, N_b), in the order of `targets`."""
    dropped_targets: Array
    dropped_scores: Array
    """Rough scores of the targets that left the untargeted search early."""
    attack_distance: float
    """Infinite if no adversarial example was found."""
    adversarial: Array | None
    adversarial_class: int | None
    flags: list[Flag]
    comparison: dict[str, float] = Field(default_factory=dict)
    """Distances by Carlini-Wagner and I-FGSM, and the SLOPE score, if they were asked for."""

    @property
    def counts(self) -> bool:
        """Whether the input belongs in summaries."""
        return not {"misclassified", "already-target"} & set(self.flags)


class RobustnessResult(Result):
    config: RobustnessConfig
    reading: Reading = UNSETTLED
    model: str
    data: str
    class_names: list[str]
    columns: list[str]
    radius: float
    inputs: list[InputScore]

    @property
    def counted(self) -> list[InputScore]:
        return [item for item in self.inputs if item.counts]

    @property
    def masked(self) -> bool:
        return is_masking(self.counted or self.inputs)

    def summary(self) -> dict[str, Any]:
        heavy = {"x", "batch_maxima", "dropped_targets", "dropped_scores", "adversarial", "targets"}
        no_fit = dict.fromkeys(Fit.model_fields)
        inputs = [
            item.model_dump(exclude=heavy)
            | {
                "targets": [
                    target.model_dump(exclude={"fit"}) | (target.fit.model_dump() if target.fit else no_fit)
                    for target in item.targets
                ]
            }
            for item in self.inputs
        ]
        return super().summary() | {"radius": self.radius, "class_names": self.class_names, "inputs": inputs}

    def details(self) -> list[dict[str, Any]]:
        def named(index: int | None) -> str | None:
            return None if index is None else self.class_names[index]

        return [
            {
                "input": item.name,
                "label": named(item.label),
                "predicted": named(item.predicted),
                "score": item.score,
                "raw score": item.raw_score,
                "attack distance": item.attack_distance if math.isfinite(item.attack_distance) else None,
                "fooled into": named(item.adversarial_class),
                "K-S p": item.targets[0].fit.ks_p if item.targets and item.targets[0].fit else None,
                **item.comparison,
                "flags": ", ".join(item.flags),
            }
            for item in self.inputs
        ]


def is_masking(inputs: list[InputScore]) -> bool:
    """A few inputs with useless gradients happen in honest models too. A quarter of them is a property of the model."""
    return 4 * sum("masked" in item.flags for item in inputs) >= len(inputs)
