"""netassay robustness."""

from pathlib import PurePath
from typing import Annotated

from pydantic import Field

from core.base.files import SAMPLE_PREFIX
from core.base.norms import NORM_NAMES
from core.base.settings import POSITIONAL
from core.data.options import DataOptions
from core.models.options import ModelOptions
from core.robustness.config import RobustnessConfig
from core.robustness.result import RobustnessResult
from core.runs.request import Job, Request


class RobustnessRequest(Request):
    command = "robustness"
    result_type = RobustnessResult

    model: Annotated[str, POSITIONAL] = Field(description="A model file, timm/NAME, or a sample such as sample:cnn.")
    data: Annotated[str, POSITIONAL] = Field(description="Images or a table, or sample:fashion-mnist.")
    limit: int | None = Field(
        default=None, ge=1, title="Inputs to score", description="How many inputs to score. By default, all."
    )
    skip: int = Field(default=0, ge=0, title="Starting at", description="The position of the first input, from 0.")
    config: RobustnessConfig = RobustnessConfig()
    model_options: ModelOptions = ModelOptions()
    data_options: DataOptions = DataOptions()

    def title(self) -> str:
        model, data = (PurePath(source.removeprefix(SAMPLE_PREFIX)).name for source in (self.model, self.data))
        return f"{model} on {data}, {NORM_NAMES[self.config.norm]}"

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
        )
