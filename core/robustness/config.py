"""Settings of a robustness assessment."""

import math
from typing import Any, Literal

from pydantic import Field, field_validator

from core.base.norms import Norm
from core.base.settings import Config

PRESETS = {"quick": (20, 32), "standard": (50, 128), "thorough": (100, 512), "paper": (500, 1024)}
"""Batches, and points in each."""
TARGETS = {
    "untargeted": "Any other class",
    "all": "Every other class, one by one",
    "top2": "The runner-up",
    "least": "The least likely class",
    "random": "A class at random",
}
PAPER_RADIUS = 5.0


class RobustnessConfig(Config):
    norm: Norm = Field(
        default="2",
        title="Norm",
        description="How the size of a change is measured. 1: the sum of all the values' changes. "
        "2: the straight-line distance. inf: the largest change to any one value.",
    )
    target: str = Field(
        default="untargeted",
        title="Target",
        description="Which wrong answer counts: untargeted (any), all (each one scored), top2 (the runner-up), "
        "least (the least likely), random, or a class by its name or number.",
    )
    preset: Literal["quick", "standard", "thorough", "paper"] = Field(
        default="standard",
        title="Effort",
        description="How many gradients are sampled, as batches × points: "
        + ", ".join(f"{name} {batches} × {size:,}" for name, (batches, size) in PRESETS.items())
        + ".",
    )
    batches: int | None = Field(
        default=None, ge=2, le=10_000, title="Batches", description="Each gives one maximum. Overrides the preset."
    )
    batch_size: int | None = Field(
        default=None, ge=1, le=2**20, title="Points a batch", description="Overrides the preset."
    )
    radius: float | None = Field(
        default=None,
        gt=0,
        le=1e30,
        title="Radius",
        description="How far from the input gradients are sampled, and so the highest possible score. For images the "
        "default is the paper's 5 in L2, and in L1 and L∞ the radius that gives noise of the same strength. "
        "For tables, twice the rows' spread takes the place of 5.",
    )
    compare: bool = Field(
        default=False,
        title="The paper's comparison",
        description="Also run Carlini-Wagner, I-FGSM and SLOPE. It takes several times as long.",
    )

    @field_validator("norm", "target", mode="before")
    @classmethod
    def _numbers_are_welcome(cls, value: Any) -> Any:
        return f"{value:.15g}" if isinstance(value, int | float) else value

    @property
    def budget(self) -> tuple[int, int]:
        """N_b and N_s."""
        batches, size = PRESETS[self.preset]
        return self.batches or batches, self.batch_size or size

    @property
    def targeted(self) -> bool:
        return self.target not in ("untargeted", "all")


def matching_radius(l2_radius: float, norm: Norm, dimension: int) -> float:
    """The radius of the ball whose typical point lies as far from the centre as one of the L2 ball does.

    A uniform point's squared L2 length is about 2R²/d in the L1 ball, and R²d/3 in the L∞ ball.
    """
    factor = {"1": math.sqrt(dimension / 2), "2": 1.0, "inf": math.sqrt(3 / dimension)}[norm]
    return float(f"{l2_radius * factor:.2g}")
