"""Settings of a robustness assessment."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from core.base.norms import Norm, read_budget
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
        "2: the straight-line distance. inf: the largest change to any one value. "
        "With a budget written in grey levels, such as 8/255, the default is inf.",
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
        + ". More effort also allows more time for a proof.",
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
        "For tables, it amounts to two spreads in every column.",
    )
    compare: bool = Field(
        default=False,
        title="The paper's comparison",
        description="Also run Carlini-Wagner, I-FGSM and SLOPE. It takes several times as long.",
    )
    second_order: bool = Field(
        default=False,
        title="Second order",
        description="Also give the second-order score, which allows for curvature. It needs L2 and a smooth network.",
    )
    proof: Literal["auto", "always", "never"] = Field(
        default="auto",
        title="Proof",
        description="Whether to prove that no smaller change fools the model. auto does where that fits the effort.",
    )
    eps: tuple[Annotated[float, Field(ge=0, le=1e30)], ...] = Field(
        default=(),
        max_length=32,
        title="Budgets",
        description="Measure accuracy under attack with changes of at most these sizes, such as 1/255,8/255, in place "
        "of each input's distance. For images, black to white is 1.",
    )
    damage: bool = Field(
        default=False,
        title="Everyday damage",
        description="Measure accuracy under noise, blur, JPEG, changed light and small turns, in place of each "
        "input's distance.",
    )
    units: Literal["spread", "raw"] = Field(
        default="spread",
        title="A table's units",
        description="spread measures a change against each column's standard deviation, and keeps to the column's "
        "range, whole numbers and categories. raw takes the numbers as they stand, with no such limits.",
    )
    fixed: tuple[str, ...] = Field(
        default=(), title="Fixed columns", description="A table's columns that may not change, such as age."
    )

    @model_validator(mode="before")
    @classmethod
    def _read_budgets(cls, given: Any) -> Any:
        if not isinstance(given, dict) or "eps" not in given:
            return given
        budgets = given["eps"].split(",") if isinstance(given["eps"], str) else given["eps"]
        budgets = [budgets] if isinstance(budgets, int | float) else list(budgets)
        if any(str(budget).replace(" ", "").endswith("/255") for budget in budgets):
            given = {"norm": "inf"} | given
        return given | {"eps": [read_budget(budget) if isinstance(budget, str) else budget for budget in budgets]}

    @model_validator(mode="after")
    def _settings_go_together(self) -> Self:
        if not self.measures_distances and (self.target != "untargeted" or self.compare or self.second_order):
            raise ValueError(
                "--target, --compare and --second-order concern each input's distance, which is not measured "
                "with --eps or --damage. Leave out one or the other."
            )
        if self.second_order and self.norm != "2":
            raise ValueError("The second-order score exists only in L2. Use --norm 2.")
        return self

    @field_validator("norm", "target", mode="before")
    @classmethod
    def _numbers_are_welcome(cls, value: Any) -> Any:
        return f"{value:.15g}" if isinstance(value, int | float) else value

    @property
    def measures_distances(self) -> bool:
        return not (self.eps or self.damage)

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
