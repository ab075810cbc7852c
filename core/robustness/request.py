"""netassay robustness."""

from typing import Annotated

from pydantic import Field

from core.base.norms import NORM_NAMES
from core.base.settings import POSITIONAL
from core.base.source_names import short_name, told_apart
from core.data.options import DataOptions
from core.models.options import HUB_PREFIX, ModelOptions
from core.robustness.config import RobustnessConfig
from core.robustness.result import RobustnessResult
from core.runs.request import Job, Request


class RobustnessRequest(Request):
    command = "robustness"
    result_type = RobustnessResult

    model: Annotated[str, POSITIONAL] = Field(
        description="A model's file or folder, its name on the hub, or sample:cnn."
    )
    data: Annotated[str, POSITIONAL] = Field(description="Images or a table, or sample:fashion-mnist.")
    limit: int | None = Field(
        default=None,
        ge=1,
        title="Inputs to score",
        description="How many inputs to score. By default, all. "
        "Where distances are measured, misclassified inputs are passed over and do not count.",
    )
    skip: int = Field(default=0, ge=0, title="Starting at", description="The position of the first input, from 0.")
    versus: tuple[str, ...] = Field(
        default=(),
        title="Other models",
        description="Models to rank against MODEL, on the same inputs. Each model's examples are tried on the others.",
    )
    config: RobustnessConfig = RobustnessConfig()
    model_options: ModelOptions = ModelOptions()
    data_options: DataOptions = DataOptions()

    def title(self) -> str:
        sources = (self.model, *self.versus)
        data, models = short_name(self.data), told_apart([_model_name(source) for source in sources], sources)
        tests = [NORM_NAMES[self.config.norm]] if self.config.measures_distances else []
        if self.config.eps:
            tests.append(f"{NORM_NAMES[self.config.norm]} budgets")
        if self.config.damage:
            tests.append("everyday damage")
        return f"{' vs '.join(models)} on {data}, {', '.join(tests)}"

    def run(self, job: Job) -> RobustnessResult:
        from core.robustness.api import assess_robustness

        return assess_robustness(
            self.model,
            self.data,
            self.config,
            job.progress,
            data_options=self.data_options,
            model_options=self.model_options,
            output=job.files,
            spread=job.spread,
            limit=self.limit,
            skip=self.skip,
            versus=self.versus,
        )


def _model_name(source: str) -> str:
    """What follows the point in a name on the hub is no suffix."""
    return source.removeprefix(HUB_PREFIX) if source.startswith(HUB_PREFIX) else short_name(source)
