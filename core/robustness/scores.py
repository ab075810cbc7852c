"""The evidence for one input: a proof, CLEVER's estimate, and the closest adversarial example."""

from typing import Any, Literal

from pydantic import Field, model_validator

from core.base.records import Array, Record
from core.robustness.clever.weibull import MAX_SHAPE, Weibull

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

    @property
    def at_cap(self) -> bool:
        """Whether the limit on the shape, and not the data, placed the endpoint."""
        return self.shape >= 0.999 * MAX_SHAPE


class TargetScore(Record):
    target: int
    margin: float
    lipschitz: float
    """The fit's endpoint."""
    score: float | None
    """min(margin / L, R), with L the larger of `lipschitz` and the steepest slope seen. None if masked."""
    fit: Fit | None
    """None if the maxima were equal, and so gave the Lipschitz constant directly."""


class InputScore(Record):
    position: int
    name: str
    label: int | None
    predicted: int
    x: Array
    certified: float | None = None
    """No smaller change can reach the goal, by proof. None if there is no proof."""
    score: float | None
    """`raw_score`, lowered by any steeper slope on the way to the adversarial example. None if gradients are masked."""
    raw_score: float
    interval: tuple[float, float]
    """A 95% bootstrap interval for `raw_score`."""
    bootstrap_p: float | None
    points: int | None = None
    """How many points `raw_score` rests on. It is None in runs of the first revision, which took all that were set."""
    second_order: float | None = None
    """The second-order score, if it was asked for."""
    targets: list[TargetScore]
    """The target that decides `raw_score` first."""
    batch_maxima: Array
    """(T, N_b), in the order of `targets`."""
    dropped_targets: Array
    dropped_scores: Array
    """Rough scores of the targets that left the untargeted search early."""
    attack_distance: float
    """Infinite if no adversarial example was found."""
    adversarial: Array | None
    adversarial_class: int | None
    rounded: Array | None = None
    """For an image, an adversarial example in whole grey levels, uint8."""
    change: str | None = None
    """For a row, the adversarial example in words."""
    flags: list[Flag]
    comparison: dict[str, float] = Field(default_factory=dict)
    """Distances by Carlini-Wagner and I-FGSM, and the SLOPE score, if they were asked for."""

    @model_validator(mode="before")
    @classmethod
    def _masked_inputs_have_no_score(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """A validator, so that it also applies to older runs, which stored a score for such inputs."""
        if "masked" not in fields.get("flags", ()):
            return fields
        return fields | {"score": None, "targets": [dict(target) | {"score": None} for target in fields["targets"]]}

    @property
    def counts(self) -> bool:
        """Whether the input belongs in summaries."""
        return not {"misclassified", "already-target"} & set(self.flags)


def is_masking(inputs: list[InputScore]) -> bool:
    """A few inputs with useless gradients happen in honest models too. A quarter of them is a property of the model."""
    return bool(inputs) and 4 * sum("masked" in item.flags for item in inputs) >= len(inputs)
