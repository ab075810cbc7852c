"""What a robustness assessment found."""

import math
from typing import Any

from pydantic import Field

from core.base.records import Array
from core.base.result import Result
from core.data.reading import UNSETTLED, Reading
from core.robustness.accuracies import BudgetScore, DamageScore, Example
from core.robustness.config import RobustnessConfig
from core.robustness.scores import Fit, InputScore, is_masking
from core.robustness.tables.columns import Columns

REVISION = 2
"""The version of the scoring rule. In version 1, a score ignored the slopes on the way to the adversarial example."""


class RobustnessResult(Result):
    """It holds `inputs`, or else `budgets` and `damage`, as the config asks."""

    revision: int = 1
    config: RobustnessConfig
    model: str
    data: str
    class_names: list[str]
    columns: list[str]
    reading: Reading = UNSETTLED
    table: Columns | None = None
    """How changes to a table's rows were measured and limited."""
    radius: float
    inputs: list[InputScore]
    passed_over: int = 0
    """Misclassified inputs that did not use up the limit, and are not among `inputs`."""
    has_gradients: bool = True
    """False for trees and other models that give only predictions."""
    no_proof: str = ""
    """Why nothing was proved."""

    image_shape: tuple[int, ...] = ()
    positions: Array | None = None
    """(N,) of the inputs that `budgets` and `damage` were measured on."""
    clean_accuracy: float | None = None
    """None without labels. The other accuracies are then the shares of answers that stay as they were."""
    budgets: list[BudgetScore] = Field(default_factory=list)
    examples: list[Example] = Field(default_factory=list)
    """A few of the inputs that were fooled within the last budget."""
    misleading_gradients: bool = False
    """Whether the attack at a budget mostly had to do without the model's own gradients."""
    damage: list[DamageScore] = Field(default_factory=list)

    versus: list["RobustnessResult"] = Field(default_factory=list)
    """The results of the other models in a comparison. `finding` is then the ranking."""
    own_finding: str = ""
    """In a comparison, the finding on the first model alone."""

    @property
    def each(self) -> list["RobustnessResult"]:
        """A result for each model, in the order given."""
        if not self.versus:
            return [self]
        return [self.model_copy(update={"finding": self.own_finding, "versus": []}), *self.versus]

    @property
    def counted(self) -> list[InputScore]:
        return [item for item in self.inputs if item.counts]

    @property
    def masked(self) -> bool:
        return self.misleading_gradients or is_masking(self.counted or self.inputs)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one input."""
        if self.inputs:
            return self.inputs[0].x.shape
        return (len(self.table.names),) if self.table else self.image_shape

    def summary(self) -> dict[str, Any]:
        figures: dict[str, Any] = {
            "model": self.model,
            "class_names": self.class_names,
            "no_proof": self.no_proof or None,
        }
        if self.positions is None:
            inputs = [_input_summary(item) for item in self.inputs]
            figures |= {"radius": self.radius, "passed_over": self.passed_over, "inputs": inputs}
        else:
            figures |= {
                "tested": len(self.positions),
                "clean_accuracy": self.clean_accuracy,
                "budgets": [score.model_dump(exclude={"held"}) for score in self.budgets],
                "damage": [score.model_dump(exclude={"held", "example"}) for score in self.damage],
            }
        if self.table:
            figures["columns"] = self.table.described()
        if self.versus:
            figures["versus"] = [other.summary() for other in self.versus]
        return super().summary() | figures

    def details(self) -> list[dict[str, Any]]:
        if self.versus:
            return [{"model": result.model} | row for result in self.each for row in result.details()]
        return [*map(self._input_row, self.inputs), *self.budget_rows(), *self.damage_rows()]

    def budget_rows(self) -> list[dict[str, Any]]:
        return [
            {
                "budget": score.eps,
                "accuracy": score.robust_accuracy,
                "95% from": score.interval[0],
                "95% to": score.interval[1],
                "certified accuracy": score.certified_accuracy,
            }
            for score in self.budgets
        ]

    def damage_rows(self) -> list[dict[str, Any]]:
        return [
            {
                "damage": score.kind,
                "strength": score.strength,
                "accuracy": score.accuracy,
                "95% from": score.interval[0],
                "95% to": score.interval[1],
                "worst class": self.class_names[score.worst_class],
                "its accuracy": score.worst_accuracy,
            }
            for score in self.damage
        ]

    def _input_row(self, item: InputScore) -> dict[str, Any]:
        def named(index: int | None) -> str | None:
            return None if index is None else self.class_names[index]

        row = {
            "input": item.name,
            "label": named(item.label),
            "predicted": named(item.predicted),
            "score": item.score,
            "raw score": None if item.score is None else item.raw_score,
            "attack distance": item.attack_distance if math.isfinite(item.attack_distance) else None,
            "certified": item.certified,
            "fooled into": named(item.adversarial_class),
            "K-S p": item.targets[0].fit.ks_p if item.targets and item.targets[0].fit else None,
            **item.comparison,
        }
        if self.config.second_order:
            row["second order"] = item.second_order
        row["flags"] = ", ".join(item.flags)
        if self.table:
            row["change"] = item.change
        return row


def _input_summary(item: InputScore) -> dict[str, Any]:
    heavy = {"x", "batch_maxima", "dropped_targets", "dropped_scores", "adversarial", "rounded", "targets"}
    no_fit = dict.fromkeys(Fit.model_fields)
    targets = [
        target.model_dump(exclude={"fit"}) | (target.fit.model_dump() if target.fit else no_fit)
        for target in item.targets
    ]
    return item.model_dump(exclude=heavy) | {"targets": targets}
